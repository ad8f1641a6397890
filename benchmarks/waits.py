"""Markets that are slow for their size."""

from dataclasses import replace

import baseline
import numpy as np
import polars as pl
from studies import DATA
from timing import COMMAND, clock, command_seconds, heading, seconds, show, target

import strategic_usage as su


def _played(market, rounds):
    su.simulate(market, 2)
    return seconds(lambda: su.simulate(market, rounds, stop_early=False), 1, warm=False)


def one_hot(seed):
    rng, users = np.random.default_rng(seed), 20_000
    codes, effects = rng.integers(100, size=(users, 10)), rng.normal(0, 0.6, (10, 100))
    table = {f"c{k}": [f"v{code}" for code in codes[:, k]] for k in range(10)}
    table["good"] = effects[np.arange(10), codes].sum(axis=1) + rng.logistic(size=users) > 0
    people = su.read_population(pl.DataFrame(table), label="good", good=True)
    time = _played(su.build_market(people), 20)
    show("1,000 one-hot columns × 20,000 rows, 20 rounds", clock(time), target(time, 10.5, " s"))


def pools_and_gaming(seed):
    work = baseline.noisy(100_000, 20, seed)
    market = su.Market(su.Population(work.x, work.y), [su.Service(su.Logistic())] * 5)
    plain = _played(market, 50)
    for name, changes, most in [
        ("a pool of all five", {"pools": [range(5)]}, 0.5),
        ("gaming", {"gaming": su.Gaming(1.0)}, 3),
    ]:
        time = _played(replace(market, **changes), 50)
        measured = f"{clock(time)}: {time / plain:.2f}× the time without"
        show(f"{name}, 100,000 users × 20 features, 50 rounds", measured, target(time / plain, most, "×"))


def one_user_a_round(seed):
    for learner, draw in (su.HardMargin(), baseline.separable), (su.Logistic(), baseline.noisy):
        work = draw(38_000, 20, seed)
        people = su.Population(work.x, work.y, periods=np.random.default_rng(seed).permutation(38_000))
        for arrivals in su.Replay(), su.Arrivals(1 / 38_000, 1):
            markets = (
                su.Market(people, [su.Service(learner)] * count, arrivals=arrivals) for count in (1, 5)
            )
            one, five = (_played(market, 2000) for market in markets)
            parts = f"`{type(arrivals).__name__}`, `{type(learner).__name__}`"
            what = f"2,000 rounds of one user among 38,000 ({parts}): one service, and five"
            show(what, f"{clock(one)}, {clock(five)}", target(five, 0.52, " s"))


def trees():
    if (taiwan := DATA / "taiwan_default.csv").exists():
        time = command_seconds([*COMMAND, "run", taiwan, "--label", "Y", "--good", 0, "--model", "trees"], 1)
        show("`run --model trees` on Taiwan", clock(time), target(time, 14.3, " s"))


def main(data_seed=0):
    heading("market", "measured", "target")
    one_hot(data_seed)
    pools_and_gaming(data_seed)
    one_user_a_round(data_seed)
    trees()
