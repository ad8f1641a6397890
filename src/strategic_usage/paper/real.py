"""The experiments on Banknote."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from strategic_usage.core.parts import Memory
from strategic_usage.engine.outcomes import Cycle, Outcome, ZeroLoss
from strategic_usage.paper import markets
from strategic_usage.paper.claims import Claim, Experiment, Runs, ends, lasts
from strategic_usage.rules.memory import Discount, SupportOnly, Window
from strategic_usage.run.run import Run

_AUTHORS_OBJECTIVE = [-211.84, -369.83, -306.74, -305.02, -305.00]
_EXACT_OBJECTIVE = [-211.84, -369.66, -306.74, -305.02, -305.00]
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


def _ablation(figure: str, setting: str, expected: dict[int, tuple[Outcome, Outcome]]) -> Experiment:
    cases = {f"{setting} = {value}, p = {p}": (value, p) for value in expected for p in (0, 0.5)}
    panels = [(case, "usage") for case in cases]
    return Experiment(
        lambda people: {
            case: markets.banknote(people, Discount(p), **{setting: value})  # type: ignore[arg-type]
            for case, (value, p) in cases.items()
        },
        rounds=20,
        claims=[ends(case, expected[value][p > 0]) for case, (value, p) in cases.items()],
        needs_banknote=True,
        figures={figure: [panels[k : k + 2] for k in range(0, len(panels), 2)]},
    )


def _under(memory: Memory, runs: Runs) -> list[Run]:
    return [runs[f"{memory}, seed {seed}"] for seed in range(20)]


def _memory_claims(memory: Memory, converged: int, span: list[int]) -> list[Claim]:
    def needed(runs: Runs) -> list[int]:
        return sorted(run.outcome.round for run in _under(memory, runs) if isinstance(run.outcome, ZeroLoss))

    return [
        Claim(f"{memory}: runs of 20 that reach zero loss", converged, lambda runs: len(needed(runs))),
        Claim(
            f"{memory}: fewest and most rounds needed",
            span,
            lambda runs: needed(runs)[:1] + needed(runs)[-1:],
        ),
    ]


def _most_records(memory: Memory, expected: int) -> Claim:
    def measure(runs: Runs) -> int:
        return max(run.history["records"].to_numpy().max() for run in _under(memory, runs))

    return Claim(f"{memory}: most records kept by a service", expected, measure)


EXPERIMENTS = {
    "banknote": Experiment(
        lambda people: {f"p = {p}": markets.banknote(people, Discount(p)) for p in (0, 0.5)},
        rounds=15,
        claims=[
            ends("p = 0", Cycle(10, 2)),
            Claim("p = 0: the services that bad users keep visiting", [2, 3], _oscillating),
            ends("p = 0.5", ZeroLoss(5)),
            Claim(
                "p = 0.5: −½ Σ (total usage)² in rounds 0 to 4",
                _EXACT_OBJECTIVE,
                _objective("p = 0.5"),
                _ROUNDED,
            ),
            Claim(
                "p = 0.5: bad usage in rounds 0 to 5",
                [271.53, 262.93, 9.18, 0.46, 0.04, 0],
                lambda runs: runs["p = 0.5"].totals["bad_usage"][:6].to_list(),
                _ROUNDED,
            ),
        ],
        needs_banknote=True,
        figures={"figure-3": [[("p = 0", "usage")], [("p = 0.5", "usage")]]},
    ),
    "banknote-services": _ablation("figure-5", "services", _BY_SERVICES),
    "banknote-seeds": _ablation("figure-6", "seed", _BY_SEED),
    "banknote-gamma-1": Experiment(
        lambda people: {
            f"γ = 1, p = {p}": markets.banknote(people, Discount(p), gamma=1, scaled_start=False)
            for p in (0, 0.5)
        },
        rounds=15,
        claims=[ends("γ = 1, p = 0", ZeroLoss(8)), ends("γ = 1, p = 0.5", ZeroLoss(2))],
        needs_banknote=True,
        figures={"gamma-1": [[("γ = 1, p = 0", "usage")], [("γ = 1, p = 0.5", "usage")]]},
    ),
    "banknote-round-robin": Experiment(
        lambda people: {"Banknote in turn": markets.round_robin(markets.banknote(people, Discount(0.5)))},
        rounds=60,
        claims=[lasts("Banknote in turn")],
        needs_banknote=True,
    ),
    "as-published": Experiment(
        lambda people: {f"SVC, p = {p}": markets.as_published(people, p) for p in (0.5, 0.1)},
        rounds=24,
        claims=[
            Claim(
                "SVC, p = 0.5: the authors' −½ Σ (total usage)² in rounds 0 to 4",
                _AUTHORS_OBJECTIVE,
                _objective("SVC, p = 0.5"),
                0.02,
            ),
            Claim("SVC, p = 0.5: first, last and number of zero-loss rounds", [5, 20, 16], _zero_loss_span),
            Claim("SVC, p = 0.5: first relapse", 21, _first_relapse("SVC, p = 0.5")),
            Claim(
                "SVC, p = 0.5: bad usage in round 21",
                129,
                lambda runs: runs["SVC, p = 0.5"].totals["bad_usage"][21],
                1,
            ),
            Claim(
                "SVC, p = 0.5: outcome after 24 rounds",
                "unsettled",
                lambda runs: runs["SVC, p = 0.5"].outcome.kind,
            ),
            Claim("SVC, p = 0.1: first relapse", 10, _first_relapse("SVC, p = 0.1")),
        ],
        needs_banknote=True,
        figures={"relapse": [[("SVC, p = 0.5", "usage")], [("SVC, p = 0.1", "usage")]]},
    ),
    "no-relapse": Experiment(
        lambda people: {f"exact, p = {p}": markets.banknote(people, Discount(p)) for p in (0.5, 0.1)},
        rounds=200,
        claims=[lasts("exact, p = 0.5"), lasts("exact, p = 0.1")],
        needs_banknote=True,
    ),
    "memory-rules": Experiment(
        lambda people: {
            f"{memory}, seed {seed}": markets.banknote(people, memory, seed=seed, scaled_start=False)
            for memory in _BY_MEMORY
            for seed in range(20)
        },
        rounds=60,
        claims=[
            *(
                claim
                for memory, expected in _BY_MEMORY.items()
                for claim in _memory_claims(memory, *expected)
            ),
            _most_records(Discount(0.5), 1372),
            _most_records(SupportOnly(), 28),
        ],
        needs_banknote=True,
    ),
}
