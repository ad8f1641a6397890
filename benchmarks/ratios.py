"""The library against the baseline script, on the same data and start rows."""

from dataclasses import replace
from pathlib import Path

import baseline
from timing import clock, heading, seconds, show, target

import strategic_usage as su

TARGETS = {
    "banknote-memory": 10,
    "banknote-memoryless": 10,
    "linear-100k": 200,
    "rbf-20k": 10,
    "logistic-200k": 5,
}


def prepared(work):
    """A function that plays all of a workload's seeds, from building the market on."""
    kernel = su.RBF(work.gamma) if work.learner == "rbf" else su.Linear()
    learner = su.Logistic() if work.learner == "logistic" else su.HardMargin(kernel)
    people, starts = su.Population(work.x, work.y), [work.start_rows(seed) for seed in work.seeds]

    def play():
        for seed, start in zip(work.seeds, starts, strict=True):
            services = [su.Service(learner, su.Discount(work.p), su.Rows(rows)) for rows in start]
            run = su.simulate(su.Market(people, services), work.rounds, seed)
        return run

    return play


def main(data_seed=0):
    heading("workload", "baseline", "strategic-usage", "ratio", "target")
    for name, least in TARGETS.items():
        small = name.startswith("banknote")
        if small and not Path(baseline.BANKNOTE).exists():
            show(name, "skipped: set STRATEGIC_USAGE_BANKNOTE", "", "", "")
            continue
        work = baseline.WORKLOADS[name](data_seed)
        if small:
            work = replace(work, seeds=range(20 * data_seed, 20 * data_seed + 20))
        theirs = sorted(baseline.seconds(work) for _ in range(3))[1] if small else baseline.seconds(work)
        ours = seconds(prepared(work), 9 if small else 3)
        show(
            name,
            clock(theirs),
            clock(ours),
            f"{theirs / ours:.1f}×",
            target(theirs / ours, least, "×", least=True),
        )
