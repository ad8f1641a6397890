"""The library against the baseline scripts, on the same data and start rows."""

import statistics
from dataclasses import replace

import baseline
import numpy as np
import replay
from timing import clock, heading, seconds, show, target

import strategic_usage as su

TARGETS = {
    "replay-loans": 8,
    "replay-declines": 10,
    "replay-1m": 15,
    "banknote-memory": 12,
    "banknote-memoryless": 12,
    "logistic-200k": 12,
    "rbf-20k": 30,
    "linear-100k": 30,
}
GENERATED = {  # As in the baselines, but of any size. The other workloads are real tables.
    "linear-100k": lambda size, seed: baseline.separable(round(size * 100_000), seed=seed),
    "rbf-20k": lambda size, seed: baseline.waves(round(size * 20_000), seed=seed),
    "logistic-200k": lambda size, seed: baseline.noisy(round(size * 200_000), seed=seed),
    "replay-1m": lambda size, seed: replay.drifting(
        round(size * 1e6), d=30, periods=60, turn=0.02, seed=seed
    ),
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
            su.Service(learner, memory, delay=history.delay, schedule=schedule, infer=history.infer)
            for memory in memories
        ]
        choice, stakes = su.BestResponse(utility="binary"), su.Stakes(1, history.cost)
        return su.simulate(su.Market(people, services, choice, arrivals=su.Replay(), stakes=stakes))

    return play


def workload(name, data_seed, size):
    if name in GENERATED:
        return GENERATED[name](size, data_seed)
    if name in replay.WORKLOADS:
        return replay.WORKLOADS[name]()
    return replace(baseline.WORKLOADS[name](), seeds=range(20 * data_seed, 20 * data_seed + 20))


def compare(name, data_seed, size):
    work = workload(name, data_seed, size)
    script, ours = (replay, prepared_replay) if name in replay.WORKLOADS else (baseline, prepared)
    theirs = statistics.median(script.seconds(work) for _ in range(1 if name in GENERATED else 3))
    time = seconds(ours(work), 3 if name in GENERATED else 9)
    ratio = theirs / time
    show(name, clock(theirs), clock(time), f"{ratio:.1f}×", target(ratio, TARGETS[name], "×", least=True))


def one_user_a_round(data_seed, first):
    """The time of 2,000 replayed rounds, for five hard margins that retrain from round `first` on."""
    work = baseline.separable(38_000, 20, data_seed)
    people = su.Population(work.x, work.y, periods=np.random.default_rng(data_seed).permutation(38_000))
    services = [su.Service(su.HardMargin(), schedule=su.Schedule(first=first))] * 5
    market = su.Market(people, services, arrivals=su.Replay())
    return seconds(lambda: su.simulate(market, 2000))


def main(data_seed=0, size=1, only=()):
    heading("workload", "baseline", "strategic-usage", "ratio", "target")
    for name in only or TARGETS:
        if name in GENERATED or (replay.LOANS if name in replay.WORKLOADS else baseline.BANKNOTE).exists():
            compare(name, data_seed, size)
        else:
            show(name, "skipped: set STRATEGIC_USAGE_BANKNOTE", "", "", "")
    if not only:
        for name, first in ("five hard margins", 0), ("five services that never retrain", 2000):
            show(f"2,000 rounds of one user, {name}", "", clock(one_user_a_round(data_seed, first)), "", "")
