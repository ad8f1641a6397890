"""The experiments on Banknote."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from strategic_usage.core.parts import Memory
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Cycle, Outcome, ZeroLoss
from strategic_usage.paper import markets
from strategic_usage.paper.claims import (
    AUTHORS,
    OURS,
    PAPER,
    Claim,
    Experiment,
    Panel,
    Runs,
    at,
    ends,
    lasts,
    settles,
    zero_loss,
)
from strategic_usage.rules.memory import Discount, SupportOnly, Window
from strategic_usage.run.run import Run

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
# Runs of 20 that reach zero loss, and the fewest and most rounds that they need.
_BY_MEMORY: dict[Memory, tuple[int, list[int]]] = {
    Discount(0): (4, [3, 11]),
    Window(2): (17, [2, 11]),
    Window(3): (20, [2, 9]),
    Discount(0.5): (20, [2, 5]),
    SupportOnly(): (20, [2, 5]),
}


def _objective(case: str) -> Callable[[Runs], list[float]]:
    return lambda runs: [
        -0.5 * (state.usage.sum(axis=1) ** 2).sum() for state in islice(runs[case].states(), 5)
    ]


def _oscillating(runs: Runs) -> list[int]:
    """The services that still see bad users from round 10 on."""
    late = runs["p = 0"].history["bad_usage"].to_numpy().reshape(-1, 5)[10:]
    return np.flatnonzero(late.any(axis=0)).tolist()


def _first_relapse(case: str) -> Callable[[Runs], int | None]:
    return lambda runs: min(runs[case].relapses, default=None)


def _zero_loss_span(runs: Runs) -> list[int]:
    flags = np.flatnonzero(runs["SVC, p = 0.5"].totals["zero_loss"][:22]).tolist()
    return [flags[0], flags[-1], len(flags)] if flags else []


def _usage(*cases: str) -> list[Panel]:
    return [Panel(case, "both-sides") for case in cases]


def _bad_usage(case: str, rounds: int | slice) -> Callable[[Runs], Any]:
    return lambda runs: runs[case].totals["bad_usage"].to_numpy()[rounds]


def _in_turn(people: Population) -> dict[str, Market]:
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
        figures={figure: _usage(*cases)},
    )


def _under(memory: Memory, runs: Runs) -> list[Run]:
    return [runs[f"{memory}, seed {seed}"] for seed in range(20)]


def _memory_claims(memory: Memory, converged: int, span: list[int]) -> list[Claim]:
    def needed(runs: Runs) -> list[int]:
        return sorted(run.outcome.round for run in _under(memory, runs) if isinstance(run.outcome, ZeroLoss))

    return [
        Claim(f"{memory}: runs of 20 that reach zero loss", converged, OURS, lambda runs: len(needed(runs))),
        Claim(
            f"{memory}: fewest and most rounds needed",
            span,
            OURS,
            lambda runs: needed(runs)[:1] + needed(runs)[-1:],
        ),
    ]


def _most_records(memory: Memory, expected: int) -> Claim:
    def measure(runs: Runs) -> int:
        return max(run.history["records"].to_numpy().max() for run in _under(memory, runs))

    return Claim(f"{memory}: most records kept by a service", expected, OURS, measure)


_OBJECTIVE = "−½ Σ (total usage)² in rounds 0 to 4"
_SVC = "SVC, p = 0.5"

EXPERIMENTS = {
    "banknote": Experiment(
        lambda people: {f"p = {p}": markets.banknote(people, Discount(p)) for p in (0, 0.5)},
        rounds=15,
        claims={
            "figure-3": [
                ends("p = 0", Cycle(10, 2), PAPER),
                Claim("p = 0: the services that bad users keep visiting", [2, 3], PAPER, _oscillating),
                ends("p = 0.5", ZeroLoss(5), OURS),
                Claim(f"p = 0.5: {_OBJECTIVE}", _EXACT_OBJECTIVE, OURS, _objective("p = 0.5"), _ROUNDED),
            ],
            "four-timesteps": [
                Claim(
                    "p = 0.5: bad usage in rounds 0 to 5",
                    _BAD_USAGE,
                    OURS,
                    _bad_usage("p = 0.5", slice(6)),
                    _ROUNDED,
                ),
                at("p = 0.5", 4, "zero loss", False, OURS, zero_loss),
                at("p = 0.5", 5, "zero loss", True, OURS, zero_loss),
            ],
        },
        figures={"figure-3": _usage("p = 0", "p = 0.5"), "four-timesteps": [Panel("p = 0.5", "vanishing")]},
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
        figures={"gamma-1": _usage("γ = 1, p = 0", "γ = 1, p = 0.5")},
        needs_banknote=True,
    ),
    "banknote-round-robin": Experiment(
        _in_turn,
        rounds=60,
        claims={"proposition-9": [lasts("Banknote in turn"), settles("Banknote's users in turn")]},
        needs_banknote=True,
    ),
    "as-published": Experiment(
        lambda people: {f"SVC, p = {p}": markets.as_published(people, p) for p in (0.5, 0.1)},
        rounds=24,
        claims={
            "relapse": [
                Claim(
                    f"{_SVC}: the authors' {_OBJECTIVE}", _AUTHORS_OBJECTIVE, AUTHORS, _objective(_SVC), 0.02
                ),
                Claim(
                    f"{_SVC}: first, last and number of zero-loss rounds", [5, 20, 16], OURS, _zero_loss_span
                ),
                Claim(f"{_SVC}: first relapse", 21, OURS, _first_relapse(_SVC)),
                Claim(f"{_SVC}: bad usage in round 21", 129, OURS, _bad_usage(_SVC, 21), 1),
                Claim(
                    f"{_SVC}: outcome after 24 rounds",
                    "unsettled",
                    OURS,
                    lambda runs: runs[_SVC].outcome.kind,
                ),
                Claim("SVC, p = 0.1: first relapse", 10, OURS, _first_relapse("SVC, p = 0.1")),
            ]
        },
        figures={"relapse": _usage(_SVC, "SVC, p = 0.1")},
        needs_banknote=True,
    ),
    "no-relapse": Experiment(
        lambda people: {f"exact, p = {p}": markets.banknote(people, Discount(p)) for p in (0.5, 0.1)},
        rounds=200,
        claims={"relapse": [lasts("exact, p = 0.5"), lasts("exact, p = 0.1")]},
        needs_banknote=True,
    ),
    "memory-rules": Experiment(
        lambda people: {
            f"{memory}, seed {seed}": markets.banknote(people, memory, seed=seed, scaled_start=False)
            for memory in _BY_MEMORY
            for seed in range(20)
        },
        rounds=60,
        claims={
            "memory-rules": [
                *(c for memory, expected in _BY_MEMORY.items() for c in _memory_claims(memory, *expected)),
                _most_records(Discount(0.5), 1372),
                _most_records(SupportOnly(), 28),
            ]
        },
        needs_banknote=True,
    ),
}
