"""What each feature costs on Lending Club and on ten times as many rows, in the library and as a command."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from replay import LOANS
from timing import COMMAND, clock, command_seconds, heading, seconds, show, target

import strategic_usage as su

READING = {
    "label": "default_12m",
    "good": 0,
    "drop": ["loan_status", "total_pymnt", "recoveries", "last_pymnt_d"],
}
UNDATED, MONTHLY, PLAIN = {}, {"date": "issue_d"}, {"prepare": "standard"}
SHORT, MOVABLE = {"rounds": 20}, ["annual_inc", "dti"]
SAME_C = {"C": 0.03}  # Repeated rows would fool cross-validation into a C of 10 for the larger table.
MOST_GROWTH = 13
FEATURES = {  # How to read the table, and the settings.
    "undated": (UNDATED, SHORT),
    "undated, gaming": (UNDATED | PLAIN, SHORT | {"gaming_cost": 1, "movable": MOVABLE}),
    "undated, mimicry": (UNDATED, SHORT | {"mimicry": 3, "movable": MOVABLE}),
    "undated, a register": (UNDATED, SHORT | {"register": "all", "new_identity": 0.2}),
    "a replay": (MONTHLY, {}),
    "by the day": (MONTHLY | {"period": "day"}, {}),
    "a window and a delay": (MONTHLY, {"memory": "window:12", "delay": 12}),
    "inferred declines": (MONTHLY, {"memory": "window:12", "delay": 12, "infer": 0.3}),
    "stakes for each loan": (MONTHLY | {"gain": "int_rate"}, {"cost": 3}),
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
    "trees, inferred declines": (MONTHLY, {"model": "trees", "memory": "window:12", "infer": 0.3}),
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


def main(data_seed=0, only=()):
    if not LOANS.exists():
        show("features", "skipped: lending_club.csv is not beside the Banknote file")
        return
    table, factors = pl.read_csv(LOANS, infer_schema_length=None), (0.1, 1, 10)
    heading("library / command", f"{len(table):,} rows", f"{10 * len(table):,} rows", "growth", "target")
    with tempfile.TemporaryDirectory() as folder:
        tiny, *paths = (Path(folder, f"{factor}.csv") for factor in factors)
        for factor, path in zip(factors, (tiny, *paths), strict=True):
            resized(table, factor, data_seed).write_csv(path)
        for name in only or FEATURES:
            reading, settings = FEATURES[name]
            settings = settings if "model" in settings else settings | SAME_C
            through_library(tiny, reading, settings)  # Pays for imports and compilation.
            times = [
                (through_library(path, reading, settings), as_command(path, reading, settings))
                for path in paths
            ]
            growth = times[1][0] / times[0][0]
            cells = (f"{clock(library)} / {clock(command)}" for library, command in times)
            show(name, *cells, f"{growth:.1f}×", target(growth, MOST_GROWTH, "×"))
