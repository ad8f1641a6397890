"""Sweeps, and whole commands on the public data."""

from pathlib import Path

import baseline
from timing import COMMAND, alone, clock, command_seconds, heading, seconds, show, target

import strategic_usage as su

DATA = Path(baseline.BANKNOTE).resolve().parent
FILES = {  # The flags that read each, and the seconds that advice may take.
    "german.data": ("--label 21 --good 1", 5),
    "lending_club.csv": (
        "--label default_12m --good 0 --delay 12 --date issue_d --drop loan_status,total_pymnt,recoveries "
        "--amount loan_amnt --gain 0.04 --cost 0.8",
        22.5,
    ),
    "cs-training.csv.zip": ("--label SeriousDlqin2yrs --good 0", 22.5),
}

SWEEP = """
import strategic_usage as su
results = su.sweep(su.marketplace(20), su.Settings(model="hard-rbf", services=2), seeds={})
print(sum(table.estimated_size() for table in results.tables.values()))
"""


def sweeps():
    tiny = su.marketplace(20), su.Settings(model="hard-rbf", services=2)
    show("10,000 tiny runs", clock(seconds(lambda: su.sweep(*tiny, seeds=10_000), 1)), "")
    few, many = (alone(SWEEP.format(seeds)) for seeds in (1000, 10_000))
    tables, peak = ((more - fewer) / 1e6 for more, fewer in zip(many, few, strict=True))
    show("peak memory, 10,000 runs less 1,000", f"{peak:.1f} MB; their tables, {tables:.1f} MB", "")


def traces():
    def make_market(seed, users):
        return su.Market(su.noisy(users, seed=seed), [su.Service(su.Logistic())] * 3)

    def cost(trace, users, seeds, rounds):
        options = {"vary": {"users": [users]}, "seeds": seeds, "rounds": rounds, "jobs": 1}
        return seconds(lambda: su.sweep(make_market, trace=trace, **options), 1)

    for size in (300, 20, 50), (3000, 20, 500):
        none = cost(None, *size)
        for name, trace in {
            "two figures": ["bad_in", "profit"],
            "a function": {"t": lambda s: s.round},
        }.items():
            title = "tracing {}: {:,} users, {} seeds, {} rounds".format(name, *size)
            show(title, f"{cost(trace, *size) / none:.2f}× the {clock(none)} of none", "")


def on_banknote():
    people, settings = su.paper.read_banknote(baseline.BANKNOTE), su.Settings(model="hard-rbf")
    one, two = (
        seconds(lambda jobs=jobs: su.sweep(people, settings, seeds=1000, jobs=jobs)) for jobs in (1, 2)
    )
    show(
        "1,000 Banknote runs",
        f"{clock(two)} on two cores: {one / two:.2f}× one",
        target(one / two, 1.7, "×", least=True),
    )
    reproduce = [*COMMAND, "reproduce", "--banknote", Path(baseline.BANKNOTE).resolve()]
    time = command_seconds([*reproduce, "--json"])
    show("`reproduce --json`", clock(time), target(time, 10, " s"))
    show("`reproduce`, with its figures", clock(command_seconds(reproduce, 1)), "")


def main(data_seed=0):
    heading("study", "measured", "target")
    sweeps()
    traces()
    if Path(baseline.BANKNOTE).exists():
        on_banknote()
    for name, (flags, most) in FILES.items():
        if not (DATA / name).exists():
            show(name, "skipped: not beside the Banknote file", "")
            continue
        table = [DATA / name, *flags.split(), "--seed", data_seed]
        show(f"`run {name}`", clock(command_seconds([*COMMAND, "run", *table])), "")
        time = command_seconds([*COMMAND, "advise", *table, "--out", "advice"], 1, warm=False)
        show(f"`advise {name}`", clock(time), target(time, most, " s"))
