"""What each feature costs on a real table, through the library and as a whole command."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from studies import DATA
from timing import COMMAND, clock, command_seconds, heading, seconds, show

import strategic_usage as su

READING = {
    "label": "default_12m",
    "good": 0,
    "drop": ["loan_status", "total_pymnt", "recoveries", "last_pymnt_d"],
}
UNDATED, MONTHLY, PLAIN = {}, {"date": "issue_d"}, {"prepare": "standard"}
SHORT, MOVABLE = {"rounds": 20}, ["annual_inc", "dti"]
FEATURES = {  # How to read the table, and the settings.
    "undated": (UNDATED, SHORT),
    "undated, gaming": (UNDATED | PLAIN, SHORT | {"gaming_cost": 1, "movable": MOVABLE}),
    "undated, mimicry": (UNDATED, SHORT | {"mimicry": 3, "movable": MOVABLE}),
    "undated, a register": (UNDATED, SHORT | {"register": "all", "new_identity": 0.2}),
    "a replay": (MONTHLY, {}),
    "by the day": (MONTHLY | {"period": "day"}, {}),
    "a window and a delay": (MONTHLY, {"memory": "window:12", "delay": 12}),
    "a pool of all": (MONTHLY, {"pool": "all", "memory": "everything"}),
    "an approval rate, and audits": (MONTHLY, {"approval_rate": 0.7, "audit": 0.05}),
    "groups, amounts and weights": (
        MONTHLY | {"group": "purpose", "amount": "loan_amnt", "weight": "installment"},
        {},
    ),
    "comebacks and a register": (MONTHLY, {"comeback": 0.5, "new_identity": 0.2, "register": "all"}),
    "gaming": (MONTHLY | PLAIN, {"gaming_cost": 1, "movable": MOVABLE}),
    "mimicry": (MONTHLY, {"mimicry": 3, "movable": MOVABLE}),
    "trees": (MONTHLY, {"model": "trees"}),
}


def resized(table, factor, seed):
    """A sample of the rows. Incomes are jittered, as a table of exact copies would be refused."""
    rows = table.sample(fraction=factor, with_replacement=factor > 1, seed=seed)
    jitter = np.random.default_rng(seed).uniform(0.95, 1.05, len(rows))
    return rows.with_columns((pl.col("annual_inc") * jitter).round(2)) if factor > 1 else rows


def through_library(path, reading, settings):
    """From the population that has been read, to the summary."""
    people, settings = su.read_population(path, **READING, **reading), su.Settings(**settings)

    def play():
        return su.simulate(su.build_market(people, settings), settings.rounds).summary.services

    return seconds(play, 1, warm=False)


def as_command(path, reading, settings):
    flags = [
        f"--{name.replace('_', '-')}={','.join(value) if isinstance(value, list) else value}"
        for name, value in (READING | reading | settings).items()
    ]
    return command_seconds([*COMMAND, "run", path, *flags], 1, warm=False)


def dated_rows(rows, seed):
    """Five years of applications, of which a quarter were declined, with a column of later dates."""
    rng = np.random.default_rng(seed)
    scores, opened = (
        rng.standard_normal((rows, 8)),
        np.datetime64("2018-01-01") + rng.integers(1826, size=rows),
    )
    status = np.where(scores[:, 0] + rng.logistic(size=rows) > -2, "repaid", "default")
    return pl.DataFrame(scores.round(3)).with_columns(
        loan_id=np.arange(rows),
        opened=opened,
        closed=opened + rng.integers(30, 400, rows),
        principal=100 * rng.integers(5, 60, rows),
        channel=rng.choice(["branch", "broker", "online"], rows),
        status=np.where(rng.random(rows) < 0.25, "declined", status),
    )


def time_reading(data_seed):
    roles = {"label": "status", "good": "repaid", "bad": "default", "amount": "principal", "date": "opened"}
    with tempfile.TemporaryDirectory() as folder:
        dated_rows(1_000_000, data_seed).write_csv(path := Path(folder, "loans.csv"))
        show("reading a million dated rows", clock(seconds(lambda: su.read_population(path, **roles))))


def main(data_seed=0):
    time_reading(data_seed)
    if not (loans := DATA / "lending_club.csv").exists():
        show("tables", "skipped: lending_club.csv is not beside the Banknote file")
        return
    table, factors = pl.read_csv(loans, infer_schema_length=None), (0.1, 1, 10)
    heading("Lending Club: library / command", *(f"{round(f * len(table)):,} rows" for f in factors))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{factor}.csv") for factor in factors]
        for factor, path in zip(factors, paths, strict=True):
            resized(table, factor, data_seed).write_csv(path)
        for name, how in FEATURES.items():
            through_library(paths[0], *how)  # Pays for imports and compilation.
            times = ((through_library(path, *how), as_command(path, *how)) for path in paths)
            show(name, *(f"{clock(library)} / {clock(command)}" for library, command in times))
