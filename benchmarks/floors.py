"""For each target that is missed, the time that would be left if its main work cost nothing."""

import itertools
from pathlib import Path
from unittest import mock

import baseline
import numpy as np
from ratios import prepared
from timing import clock, heading, seconds, show

import strategic_usage as su
from strategic_usage.solvers import hard_margin
from strategic_usage.solvers.threads import one_thread


@one_thread()  # So that the fits are asked for in the order in which they were recorded.
def without_solving(name):
    play, answers, separate = prepared(baseline.WORKLOADS[name]()), [], hard_margin.separate

    def recording(*arguments, **options):
        answers.append(separate(*arguments, **options))
        return answers[-1]

    with mock.patch.object(hard_margin, "separate", recording):
        play()
    recorded = itertools.cycle(answers)
    with mock.patch.object(hard_margin, "separate", lambda *_, **__: next(recorded)):
        without = seconds(play, 9)
    show(
        name, f"{len(answers)} fits looked up, not solved or scored", clock(without), clock(seconds(play, 9))
    )


def one_user_a_round(seed):
    work = baseline.separable(38_000, 20, seed)
    people = su.Population(work.x, work.y, periods=np.random.default_rng(seed).permutation(38_000))

    def played(first):
        services = [su.Service(su.HardMargin(), schedule=su.Schedule(first=first))] * 5
        market = su.Market(people, services, arrivals=su.Replay())
        return clock(seconds(lambda: su.simulate(market, 2000)))

    show("2,000 rounds of one user, replayed", "five services that never retrain", played(2000), played(0))


def main(data_seed=0):
    heading("workload", "with", "takes", "in full")
    if Path(baseline.BANKNOTE).exists():
        without_solving("banknote-memory")
        without_solving("banknote-memoryless")
    without_solving("linear-100k")
    one_user_a_round(data_seed)
