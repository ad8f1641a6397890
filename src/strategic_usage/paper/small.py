"""The experiments on the paper's small markets."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from strategic_usage.engine.outcomes import Cycle, ZeroLoss
from strategic_usage.engine.state import State
from strategic_usage.paper import markets
from strategic_usage.paper.claims import Claim, Experiment, Runs, at, coefficients, ends, lasts, usage
from strategic_usage.rules.memory import Discount

_FIRST_USAGE = [[0.5, 0.5, 0, 1, 0], [0.5, 0.5, 1, 0, 0]]
_SIZES = (1, 2, 5, 12)


def _five_points(*memories: float) -> dict[str, Any]:
    return {f"p = {p}": markets.five_points(Discount(p)) for p in memories}


def _converges(case: str) -> list[Claim]:
    return [
        ends(case, ZeroLoss(2)),
        at(case, 0, "usage", _FIRST_USAGE, usage),
        at(case, 1, "usage", _FIRST_USAGE[::-1], usage),
        at(case, 2, "usage", [[0.5, 0.5, 0, 0, 0]] * 2, usage),
        at(case, 2, "models", [[1, 1, -1]] * 2, coefficients),
        Claim(
            f"{case}: the fifth user's total usage",
            0,
            lambda runs: sum(s.usage[4].sum() for s in runs[case].states()),
        ),
    ]


def _counts(case: str, count: Callable[[State], Any], rounds: int) -> Callable[[Runs], list[int]]:
    return lambda runs: [count(state) for state in islice(runs[case].states(), rounds)]


def _example_5(n: int) -> list[Claim]:
    case = f"n = {n}"
    joined = _counts(case, lambda state: np.count_nonzero(state.usage), n)
    return [ends(case, ZeroLoss(n)), Claim(f"{case}: users in each round", list(range(1, n + 1)), joined)]


def _example_6(m: int) -> list[Claim]:
    case = f"m = {m}"
    moved = _counts(case, lambda state: np.isclose(state.scores, -1).sum(), m + 1)
    return [
        ends(case, ZeroLoss(m)),
        Claim(f"{case}: services at θ = −1 in each round", list(range(m + 1)), moved),
    ]


EXPERIMENTS = {
    "five-points": Experiment(
        lambda _: _five_points(0, 0.1, 0.5, 1),
        rounds=8,
        claims=[
            ends("p = 0", Cycle(0, 2)),
            *(claim for p in (0.1, 0.5, 1) for claim in _converges(f"p = {p}")),
        ],
        figures={
            "figure-1": [
                [("p = 0", "boundaries", 0), ("p = 0", "boundaries", 1), ("p = 0.5", "boundaries", 2)]
            ],
            "figure-2": [[(case, "loss"), (case, "users")] for case in ("p = 0", "p = 0.5")],
            "figure-4": [[(case, "loss"), (case, "users")] for case in ("p = 0.1", "p = 1")],
        },
    ),
    "proposition-1": Experiment(
        lambda _: _five_points(0),
        rounds=8,
        claims=[
            ends("p = 0", Cycle(0, 2)),
            at("p = 0", 0, "usage", _FIRST_USAGE, usage),
            at("p = 0", 1, "models", [[0, 1, 0], [1, 0, 0]], coefficients),
            at("p = 0", 2, "models", [[1, 0, 0], [0, 1, 0]], coefficients),
        ],
    ),
    "proposition-6": Experiment(
        lambda _: {"not sticky": markets.proposition_6(False), "sticky": markets.proposition_6(True)},
        rounds=4,
        claims=[
            at("not sticky", 0, "zero loss", True, lambda state: state.zero_loss),
            at("not sticky", 1, "the model", [[1, 0.5]], coefficients),
            at("not sticky", 1, "usage", [[1, 0, 0.5]], usage),
            at("not sticky", 1, "zero loss", False, lambda state: state.zero_loss),
            ends("sticky", ZeroLoss(0)),
            at("sticky", 3, "the model", [[1, -1]], coefficients),
        ],
    ),
    "proposition-9": Experiment(
        lambda _: {"five points in turn": markets.round_robin(markets.five_points(Discount(0.5)))},
        rounds=30,
        claims=[lasts("five points in turn")],
    ),
    "example-5": Experiment(
        lambda _: {f"n = {n}": markets.example_5(n) for n in _SIZES},
        rounds=15,
        claims=[claim for n in _SIZES for claim in _example_5(n)],
        figures={"example-5": [[("n = 5", "loss"), ("n = 5", "users")]]},
    ),
    "example-6": Experiment(
        lambda _: {f"m = {m}": markets.example_6(m) for m in _SIZES},
        rounds=15,
        claims=[claim for m in _SIZES for claim in _example_6(m)],
        figures={"example-6": [[("m = 5", "loss")]]},
    ),
}
