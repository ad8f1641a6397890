"""The experiments on the paper's small markets."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Cycle, ZeroLoss
from strategic_usage.engine.state import State
from strategic_usage.paper import markets
from strategic_usage.paper.claims import (
    CORRECTED,
    OURS,
    PAPER,
    Claim,
    Experiment,
    Panel,
    Runs,
    at,
    coefficients,
    ends,
    lasts,
    settles,
    usage,
    zero_loss,
)
from strategic_usage.rules.memory import Discount

_FIRST_USAGE = [[0.5, 0.5, 0, 1, 0], [0.5, 0.5, 1, 0, 0]]
_SIZES = (1, 2, 5, 12)


def _five_points(*memories: float) -> dict[str, Any]:
    return {f"p = {p}": markets.five_points(Discount(p)) for p in memories}


def _converges(case: str) -> list[Claim]:
    def fifth_user(runs: Runs) -> float:
        return sum(state.usage[4].sum() for state in runs[case].states())

    return [
        ends(case, ZeroLoss(2), PAPER),
        at(case, 0, "usage", _FIRST_USAGE, PAPER, usage),
        at(case, 1, "usage", _FIRST_USAGE[::-1], PAPER, usage),
        at(case, 2, "usage", [[0.5, 0.5, 0, 0, 0]] * 2, PAPER, usage),
        Claim(f"{case}: the fifth user's total usage", 0, PAPER, fifth_user),
    ]


def _last_models(case: str) -> Claim:
    return at(case, 2, "models", [[1, 1, -1]] * 2, OURS, coefficients)


def _loss_and_usage(*cases: str) -> list[Panel]:
    return [Panel(case, kind) for case in cases for kind in ("loss", "users")]


def _in_turn(_: object) -> dict[str, Market]:
    market = markets.five_points(Discount(0.5))
    users_in_turn = replace(market, choice=markets.InTurn(len(market.population)))
    return {
        "five points in turn": markets.round_robin(market),
        "users in turn": users_in_turn,
        "both in turn": markets.round_robin(users_in_turn),
    }


def _counts(case: str, count: Callable[[State], Any], rounds: int) -> Callable[[Runs], list[int]]:
    return lambda runs: [count(state) for state in islice(runs[case].states(), rounds)]


def _example_5(n: int) -> list[Claim]:
    case = f"n = {n}"
    joined = _counts(case, lambda state: np.count_nonzero(state.usage), n)
    return [
        ends(case, ZeroLoss(n), PAPER),
        Claim(f"{case}: users in each round", list(range(1, n + 1)), PAPER, joined),
    ]


def _example_6(m: int) -> list[Claim]:
    case = f"m = {m}"
    moved = _counts(case, lambda state: np.isclose(state.scores, -1).sum(), m + 1)
    return [
        ends(case, ZeroLoss(m), PAPER),
        Claim(f"{case}: services at θ = −1 in each round", list(range(m + 1)), PAPER, moved),
    ]


EXPERIMENTS = {
    "five-points": Experiment(
        lambda _: _five_points(0, 0.1, 0.5, 1),
        rounds=8,
        claims={
            "figure-1": [ends("p = 0", Cycle(0, 2), PAPER), _last_models("p = 0.5")],
            "figure-2": [at("p = 0", 7, "usage", _FIRST_USAGE[::-1], PAPER, usage), *_converges("p = 0.5")],
            "figure-4": [c for case in ("p = 0.1", "p = 1") for c in (*_converges(case), _last_models(case))],
        },
        figures={
            "figure-1": [
                Panel("p = 0", "boundaries", 0),
                Panel("p = 0", "boundaries", 1),
                Panel("p = 0.5", "boundaries", 2),
            ],
            "figure-2": _loss_and_usage("p = 0", "p = 0.5"),
            "figure-4": _loss_and_usage("p = 0.1", "p = 1"),
        },
    ),
    "proposition-1": Experiment(
        lambda _: _five_points(0),
        rounds=8,
        claims={
            "proposition-1": [
                ends("p = 0", Cycle(0, 2), PAPER),
                at("p = 0", 0, "usage", _FIRST_USAGE, CORRECTED, usage),
                at("p = 0", 1, "models", [[0, 1, 0], [1, 0, 0]], PAPER, coefficients),
                at("p = 0", 2, "models", [[1, 0, 0], [0, 1, 0]], PAPER, coefficients),
            ]
        },
        figures={"proposition-1": [Panel("p = 0", "users")]},
    ),
    "proposition-6": Experiment(
        lambda _: {"not sticky": markets.proposition_6(False), "sticky": markets.proposition_6(True)},
        rounds=4,
        claims={
            "proposition-6": [
                at("not sticky", 0, "zero loss", True, PAPER, zero_loss),
                at("not sticky", 1, "the model", [[1, 0.5]], CORRECTED, coefficients),
                at("not sticky", 1, "usage", [[1, 0, 0.5]], PAPER, usage),
                at("not sticky", 1, "zero loss", False, PAPER, zero_loss),
                ends("sticky", ZeroLoss(0), PAPER),
                at("sticky", 3, "the model", [[1, -1]], PAPER, coefficients),
            ]
        },
        figures={"proposition-6": _loss_and_usage("not sticky", "sticky")},
    ),
    "proposition-9": Experiment(
        _in_turn,
        rounds=30,
        claims={
            "proposition-9": [lasts("five points in turn"), settles("users in turn"), settles("both in turn")]
        },
        figures={"proposition-9": [Panel("five points in turn", "loss"), Panel("users in turn", "loss")]},
    ),
    "example-5": Experiment(
        lambda _: {f"n = {n}": markets.example_5(n) for n in _SIZES},
        rounds=15,
        claims={"example-5": [claim for n in _SIZES for claim in _example_5(n)]},
        figures={"example-5": _loss_and_usage("n = 5")},
    ),
    "example-6": Experiment(
        lambda _: {f"m = {m}": markets.example_6(m) for m in _SIZES},
        rounds=15,
        claims={"example-6": [claim for m in _SIZES for claim in _example_6(m)]},
        figures={"example-6": [Panel("m = 5", "loss")]},
    ),
    "shut-out": Experiment(
        lambda _: {"s = x": markets.shut_out()},
        rounds=4,
        claims={
            "shut-out": [
                ends("s = x", ZeroLoss(0), OURS),
                at("s = x", 3, "usage", [[1, 0, 0]], OURS, usage),
                Claim(
                    "s = x: share of good users shut out",
                    0.5,
                    OURS,
                    lambda runs: runs["s = x"].summary["good_shut_out"],
                ),
            ]
        },
        figures={"shut-out": _loss_and_usage("s = x")},
    ),
}
