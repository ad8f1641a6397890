"""The library against the baseline scripts, on the same data and start rows."""

import statistics
from dataclasses import replace
from pathlib import Path

import baseline
import replay
from timing import clock, heading, seconds, show, target

import strategic_usage as su

TARGETS = {
    "banknote-memory": 12,
    "banknote-memoryless": 12,
    "linear-100k": 500,
    "rbf-20k": 35,
    "logistic-200k": 10,
    "replay-loans": 5,
    "replay-1m": 10,
}
NEEDS = {
    "banknote-memory": baseline.BANKNOTE,
    "banknote-memoryless": baseline.BANKNOTE,
    "replay-loans": replay.LOANS,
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


def prepared_replay(history):
    """The same for a history. Sorting its rows by period is part of the work."""
    memories = [su.Everything() if k == replay.EVERYTHING else su.Window(k) for k in history.windows]
    learner, schedule = su.Logistic(history.C), su.Schedule(first=history.first)

    def play():
        people = su.Population(history.x, history.y, periods=history.periods)
        services = [
            su.Service(learner, memory, delay=history.delay, schedule=schedule) for memory in memories
        ]
        choice, stakes = su.BestResponse(utility="binary"), su.Stakes(1, history.cost)
        return su.simulate(su.Market(people, services, choice, arrivals=su.Replay(), stakes=stakes))

    return play


GENERATED = {  # As in the baselines, but of any size.
    "linear-100k": lambda size, seed: baseline.separable(round(size * 100_000), seed=seed),
    "rbf-20k": lambda size, seed: baseline.waves(round(size * 20_000), seed=seed),
    "logistic-200k": lambda size, seed: baseline.noisy(round(size * 200_000), seed=seed),
    "replay-1m": lambda size, seed: replay.drifting(
        round(size * 1e6), d=30, periods=60, turn=0.02, seed=seed
    ),
}


def workload(name, data_seed, size):
    """A real table keeps its size."""
    if size != 1 and name in GENERATED:
        return GENERATED[name](size, data_seed)
    return (baseline.WORKLOADS | replay.WORKLOADS)[name](data_seed)


def times(name, data_seed, size):
    """The baseline's, and ours."""
    work = workload(name, data_seed, size)
    if name in replay.WORKLOADS:
        return replay.seconds(work), seconds(prepared_replay(work))
    if not name.startswith("banknote"):
        return baseline.seconds(work), seconds(prepared(work))
    work = replace(work, seeds=range(20 * data_seed, 20 * data_seed + 20))
    return statistics.median(baseline.seconds(work) for _ in range(3)), seconds(prepared(work), 9)


def main(data_seed=0, size=1):
    heading("workload", "baseline", "strategic-usage", "ratio", "target")
    for name, least in TARGETS.items():
        if name in NEEDS and not Path(NEEDS[name]).exists():
            show(name, "skipped: set STRATEGIC_USAGE_BANKNOTE", "", "", "")
            continue
        theirs, ours = times(name, data_seed, size)
        ratio = theirs / ours
        show(name, clock(theirs), clock(ours), f"{ratio:.1f}×", target(ratio, least, "×", least=True))
