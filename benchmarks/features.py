"""What each feature costs, through the library, on a small and a large population."""

import tempfile
import time
from dataclasses import replace

import baseline
from sklearn.linear_model import LogisticRegression
from timing import clock, heading, seconds, show

import strategic_usage as su

ROUNDS = 20
VARIANTS = {
    "`discount:0.5`, no newcomers": {},
    "`none`": {"memory": "none"},
    "`window:8`": {"memory": "window:8"},
    "`everything`": {"memory": "everything"},
    "a pool of all": {"pool": "all"},
    "a delay of 3": {"delay": 3},
    "audits, and keeping the start": {"audit": 0.05, "keep_start": True},
    "arrivals": {"active": 0.5},
    "newcomers": {"holdout": 0.3},
    "random ties": {"ties": "random"},
    "binary utility, q = 3": {"utility": "binary", "q": 3},
    "accuracy-seeking users": {"users": "accuracy"},
    "whole loans, five copies": {"users": "whole-loans", "copies": 5},
    "gaming": {"gaming_cost": 1.0},
    "mimicry of five features": {"mimicry": 3, "movable": [f"x{k}" for k in range(1, 6)]},
    "a register, and new identities": {"register": "all", "new_identity": 0.2},
    "trees": {"model": "trees"},
    "100 services": {"services": 100},
    "hard margin, `discount:0.5`": {"model": "hard-linear"},
    "hard margin, `none`": {"model": "hard-linear", "memory": "none"},
    "hard margin, `support`": {"model": "hard-linear", "memory": "support"},
}


class Timed(LogisticRegression):
    """Adds up the time spent inside scikit-learn's own fitting and scoring."""

    spent = 0.0

    def fit(self, x, y, sample_weight=None):
        return self._timed(super().fit, x, y, sample_weight)

    def predict_proba(self, x):
        return self._timed(super().predict_proba, x)

    def _timed(self, method, *arguments):
        start = time.perf_counter()
        result = method(*arguments)
        Timed.spent += time.perf_counter() - start
        return result


def _market(users, seed, changes):
    work = (baseline.separable if changes.get("model") == "hard-linear" else baseline.noisy)(users, 20, seed)
    return su.build_market(su.Population(work.x, work.y), su.Settings(holdout=0).changed(changes))


def _played(market):
    return clock(seconds(lambda: su.simulate(market, ROUNDS, stop_early=False), 1))


def _estimator(users, seed):
    market = _market(users, seed, {"model": Timed()})
    su.simulate(market, 1)
    Timed.spent = 0.0
    total = seconds(lambda: su.simulate(market, ROUNDS), 1, warm=False)
    return f"{clock(total)}: {total / Timed.spent:.2f}× its bare fits"


def _storing(users, seed):
    run = su.simulate(_market(users, seed, {"holdout": 0.3}), ROUNDS)
    with tempfile.TemporaryDirectory() as folder:
        steps = (
            lambda: su.save(replace(run), folder),
            lambda: su.load(folder),
            lambda: su.write_report(folder),
        )
        return ", ".join(clock(seconds(step)) for step in steps)


def main(data_seed=0):
    sizes = 1000, 100_000
    heading(f"five services, {ROUNDS} rounds, 20 features", "1,000 users", "100,000 users")
    for name, changes in VARIANTS.items():
        show(name, *(_played(_market(users, data_seed, changes)) for users in sizes))
    show("`Estimator`", *(_estimator(users, data_seed) for users in sizes))
    show("summarise and save, load, report", *(_storing(users, data_seed) for users in sizes))
