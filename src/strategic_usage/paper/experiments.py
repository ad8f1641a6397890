"""The paper's experiments, with what is expected of each: small markets, random ones, and Banknote."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Cycle, Outcome, ZeroLoss
from strategic_usage.engine.state import State
from strategic_usage.paper import markets
from strategic_usage.paper.claims import (
    AUTHORS,
    CORRECTED,
    OURS,
    PAPER,
    Claim,
    Course,
    Experiment,
    Panel,
    Runs,
    at,
    course,
    ends,
    everywhere,
    lasts,
    of_run,
    settles,
)
from strategic_usage.rules.memory import Discount
from strategic_usage.run.run import Run

_FIRST_USAGE = [[0.5, 0.5, 0, 1, 0], [0.5, 0.5, 1, 0, 0]]
_SIZES = (1, 2, 5, 12)

_usage, _zero_loss = attrgetter("usage.T"), attrgetter("zero_loss")


def _coefficients(state: Any) -> list[list[float]]:
    return [[*model.weights, model.bias] for model in state.models]


def _five_points(*memories: float) -> dict[str, Any]:
    return {f"p = {p}": markets.five_points(Discount(p)) for p in memories}


def _converges(case: str) -> list[Claim]:
    return [
        ends(case, ZeroLoss(2), PAPER),
        at(case, 0, "usage", _FIRST_USAGE, PAPER, _usage),
        at(case, 1, "usage", _FIRST_USAGE[::-1], PAPER, _usage),
        at(case, 2, "usage", [[0.5, 0.5, 0, 0, 0]] * 2, PAPER, _usage),
        of_run(case, "the fifth user's total usage", 0, PAPER, lambda run: course(run).usage[:, 4].sum()),
    ]


def _last_models(case: str) -> Claim:
    return at(case, 2, "models", [[1, 1, -1]] * 2, OURS, _coefficients)


def _loss_and_usage(*cases: str) -> list[Panel]:
    return [Panel(case, kind) for case in cases for kind in ("loss", "users")]


def _five_points_in_turn(_: object) -> dict[str, Market]:
    market = markets.five_points(Discount(0.5))
    users_in_turn = replace(market, choice=markets.InTurn(len(market.population)))
    return {
        "five points in turn": markets.round_robin(market),
        "users in turn": users_in_turn,
        "both in turn": markets.round_robin(users_in_turn),
    }


def _in_first(rounds: int, of: Callable[[State], Any]) -> Callable[[Run], list[Any]]:
    return lambda run: [of(state) for state in islice(run.states(), rounds)]


def _example_5(n: int) -> list[Claim]:
    case, joined = f"n = {n}", _in_first(n, lambda state: np.count_nonzero(state.usage))
    return [
        ends(case, ZeroLoss(n), PAPER),
        of_run(case, "users in each round", list(range(1, n + 1)), PAPER, joined),
    ]


def _example_6(m: int) -> list[Claim]:
    case, moved = f"m = {m}", _in_first(m + 1, lambda state: np.isclose(state.scores, -1).sum())
    return [
        ends(case, ZeroLoss(m), PAPER),
        of_run(case, "services at θ = −1 in each round", list(range(m + 1)), PAPER, moved),
    ]


_SMALL = {
    "five-points": Experiment(
        lambda _: _five_points(0, 0.1, 0.5, 1),
        rounds=8,
        claims={
            "figure-1": [ends("p = 0", Cycle(0, 2), PAPER), _last_models("p = 0.5")],
            "figure-2": [at("p = 0", 7, "usage", _FIRST_USAGE[::-1], PAPER, _usage), *_converges("p = 0.5")],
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
                at("p = 0", 0, "usage", _FIRST_USAGE, CORRECTED, _usage),
                at("p = 0", 1, "models", [[0, 1, 0], [1, 0, 0]], PAPER, _coefficients),
                at("p = 0", 2, "models", [[1, 0, 0], [0, 1, 0]], PAPER, _coefficients),
            ]
        },
        figures={"proposition-1": [Panel("p = 0", "users")]},
    ),
    "proposition-6": Experiment(
        lambda _: {"not sticky": markets.proposition_6(False), "sticky": markets.proposition_6(True)},
        rounds=4,
        claims={
            "proposition-6": [
                at("not sticky", 0, "zero loss", True, PAPER, _zero_loss),
                at("not sticky", 1, "the model", [[1, 0.5]], CORRECTED, _coefficients),
                at("not sticky", 1, "usage", [[1, 0, 0.5]], PAPER, _usage),
                at("not sticky", 1, "zero loss", False, PAPER, _zero_loss),
                ends("sticky", ZeroLoss(0), PAPER),
                at("sticky", 3, "the model", [[1, -1]], PAPER, _coefficients),
            ]
        },
        figures={"proposition-6": _loss_and_usage("not sticky", "sticky")},
    ),
    "proposition-9": Experiment(
        _five_points_in_turn,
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
                at("s = x", 3, "usage", [[1, 0, 0]], OURS, _usage),
                of_run(
                    "s = x",
                    "share of good users shut out",
                    0.5,
                    OURS,
                    lambda run: run.summary["good_shut_out"],
                ),
            ]
        },
        figures={"shut-out": _loss_and_usage("s = x")},
    ),
}


def _lemma_2(run: Course) -> Any:
    return not (run.seen_before & run.has_loss).any()


def _proposition_3(run: Course) -> Any:
    return run.zero_loss.any() and run.zero_loss[run.zero_loss.argmax() :].all()


def _lemma_4(run: Course) -> Any:
    nobody_new = ~((run.usage > 0) & ~run.seen_before).any(axis=(1, 2))
    return nobody_new.any() and run.zero_loss[nobody_new].all()


def _theorem_5(run: Course) -> Any:
    return run.zero_loss[run.pairs] and run.zero_loss[run.pairs :].all()


def _lemma_7(run: Course) -> Any:
    assert run.market.choice.valuation
    utility = np.where(run.approved, np.minimum(run.scores, 1), 0)
    top, slack = utility.max(axis=2), 3 * run.market.tolerance
    worse = utility < top[..., None] - slack
    total = top ** (1 / (run.market.choice.valuation.q - 1))
    return np.allclose(run.usage.sum(axis=2), total, 0, slack) and not run.usage[worse].any()


def _corollary_8(run: Course) -> Any:
    return not run.usage[~run.approved].any()


def rounds_needed(runs: Runs) -> list[dict[str, int | None]]:
    """For each market, n·m and its first zero-loss round."""
    courses = map(course, runs.values())
    return [
        {"pairs": c.pairs, "rounds": int(c.zero_loss.argmax()) if c.zero_loss.any() else None}
        for c in courses
    ]


_STATEMENTS = {
    "Lemma 2": _lemma_2,
    "Proposition 3": _proposition_3,
    "Lemma 4": _lemma_4,
    "Theorem 5": _theorem_5,
    "Lemma 7": _lemma_7,
    "Corollary 8": _corollary_8,
}
_RANDOM = {
    "random-markets": Experiment(
        lambda _: {f"seed {seed}": markets.random_market(seed) for seed in range(40)},
        rounds=markets.MOST_RANDOM_USERS * markets.MOST_RANDOM_SERVICES + 2,
        claims={
            name.lower().replace(" ", "-"): [everywhere(name, holds, 40, PAPER)]
            for name, holds in _STATEMENTS.items()
        },
        figures={"theorem-5": [Panel("all", "bound")]},
    )
}

_AUTHORS_OBJECTIVE = [-211.84, -369.83, -306.74, -305.02, -305.00]
_EXACT_OBJECTIVE = [-211.84, -369.66, -306.74, -305.02, -305.00]
_BAD_USAGE = [271.53, 262.93, 9.18, 0.46, 0.04, 0]
_ROUNDED = 0.005

# Outcomes without memory and with it, from an independent exact solver.
_BY_SERVICES: dict[int, tuple[Outcome, Outcome]] = {
    1: (ZeroLoss(3), ZeroLoss(2)),
    2: (ZeroLoss(4), ZeroLoss(2)),
    3: (Cycle(8, 2), ZeroLoss(3)),
    4: (Cycle(8, 2), ZeroLoss(3)),
}
_BY_SEED: dict[int, tuple[Outcome, Outcome]] = {
    0: (Cycle(14, 2), ZeroLoss(4)),
    1: (Cycle(9, 2), ZeroLoss(5)),
    2: (Cycle(13, 2), ZeroLoss(3)),
    3: (Cycle(6, 2), ZeroLoss(3)),
}


_objective = _in_first(5, lambda state: -0.5 * (state.usage.sum(axis=1) ** 2).sum())


def _oscillating(run: Run) -> list[int]:
    """The services that still see bad users from round 10 on."""
    late = run.history["bad_usage"].to_numpy().reshape(-1, 5)[10:]
    return np.flatnonzero(late.any(axis=0)).tolist()


def _first_relapse(run: Run) -> int | None:
    return min(run.relapses, default=None)


def _zero_loss_span(run: Run) -> list[int]:
    flags = np.flatnonzero(run.totals["zero_loss"][:22]).tolist()
    return [flags[0], flags[-1], len(flags)] if flags else []


def _both_sides(*cases: str) -> list[Panel]:
    return [Panel(case, "both-sides") for case in cases]


def _bad_usage(rounds: int | slice) -> Callable[[Run], Any]:
    return lambda run: run.totals["bad_usage"].to_numpy()[rounds]


def _banknote_in_turn(people: Population) -> dict[str, Market]:
    market = markets.banknote(people, Discount(0.5))
    return {
        "Banknote in turn": markets.round_robin(market),
        "Banknote's users in turn": replace(market, choice=markets.InTurn(teams=3)),
    }


def _ablation(figure: str, setting: str, expected: dict[int, tuple[Outcome, Outcome]]) -> Experiment:
    cases = {f"{setting} = {value}, p = {p}": (value, p) for value in expected for p in (0, 0.5)}
    return Experiment(
        lambda people: {
            case: markets.banknote(people, Discount(p), **{setting: value})  # type: ignore[arg-type]
            for case, (value, p) in cases.items()
        },
        rounds=20,
        claims={figure: [ends(case, expected[value][p > 0], OURS) for case, (value, p) in cases.items()]},
        needs_banknote=True,
        figures={figure: _both_sides(*cases)},
    )


_OBJECTIVE = "−½ Σ (total usage)² in rounds 0 to 4"
_SVC = "SVC, p = 0.5"

_BANKNOTE = {
    "banknote": Experiment(
        lambda people: {f"p = {p}": markets.banknote(people, Discount(p)) for p in (0, 0.5)},
        rounds=15,
        claims={
            "figure-3": [
                ends("p = 0", Cycle(10, 2), PAPER),
                of_run("p = 0", "the services that bad users keep visiting", [2, 3], PAPER, _oscillating),
                ends("p = 0.5", ZeroLoss(5), OURS),
                of_run("p = 0.5", _OBJECTIVE, _EXACT_OBJECTIVE, OURS, _objective, _ROUNDED),
            ],
            "four-timesteps": [
                of_run(
                    "p = 0.5", "bad usage in rounds 0 to 5", _BAD_USAGE, OURS, _bad_usage(slice(6)), _ROUNDED
                ),
                at("p = 0.5", 4, "zero loss", False, OURS, _zero_loss),
                at("p = 0.5", 5, "zero loss", True, OURS, _zero_loss),
            ],
        },
        figures={
            "figure-3": _both_sides("p = 0", "p = 0.5"),
            "four-timesteps": [Panel("p = 0.5", "vanishing")],
        },
        needs_banknote=True,
    ),
    "banknote-services": _ablation("figure-5", "services", _BY_SERVICES),
    "banknote-seeds": _ablation("figure-6", "seed", _BY_SEED),
    "banknote-gamma-1": Experiment(
        lambda people: {
            f"γ = 1, p = {p}": markets.banknote(people, Discount(p), gamma=1, scaled_start=False)
            for p in (0, 0.5)
        },
        rounds=15,
        claims={
            "gamma-1": [ends("γ = 1, p = 0", ZeroLoss(8), OURS), ends("γ = 1, p = 0.5", ZeroLoss(2), OURS)]
        },
        figures={"gamma-1": _both_sides("γ = 1, p = 0", "γ = 1, p = 0.5")},
        needs_banknote=True,
    ),
    "banknote-round-robin": Experiment(
        _banknote_in_turn,
        rounds=60,
        claims={"proposition-9": [lasts("Banknote in turn"), settles("Banknote's users in turn")]},
        needs_banknote=True,
    ),
    "as-published": Experiment(
        lambda people: {f"SVC, p = {p}": markets.as_published(people, p) for p in (0.5, 0.1)},
        rounds=24,
        claims={
            "relapse": [
                of_run(_SVC, f"the authors' {_OBJECTIVE}", _AUTHORS_OBJECTIVE, AUTHORS, _objective, 0.02),
                of_run(
                    _SVC, "first, last and number of zero-loss rounds", [5, 20, 16], OURS, _zero_loss_span
                ),
                of_run(_SVC, "first relapse", 21, OURS, _first_relapse),
                of_run(_SVC, "bad usage in round 21", 129, OURS, _bad_usage(21), 1),
                of_run(_SVC, "outcome after 24 rounds", "unsettled", OURS, lambda run: run.outcome.kind),
                of_run("SVC, p = 0.1", "first relapse", 10, OURS, _first_relapse),
            ]
        },
        figures={"relapse": _both_sides(_SVC, "SVC, p = 0.1")},
        needs_banknote=True,
    ),
    "no-relapse": Experiment(
        lambda people: {f"exact, p = {p}": markets.banknote(people, Discount(p)) for p in (0.5, 0.1)},
        rounds=200,
        claims={"relapse": [lasts("exact, p = 0.5"), lasts("exact, p = 0.1")]},
        needs_banknote=True,
    ),
}

EXPERIMENTS = _SMALL | _RANDOM | _BANKNOTE
