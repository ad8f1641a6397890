"""Experiments for our own results, which are not in the paper. docs/model.md has the proofs."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.origin import Origin
from strategic_usage.core.parts import Choice, Context, Memory, Users
from strategic_usage.core.population import Population
from strategic_usage.data.generated import noisy
from strategic_usage.engine.market import Market, Rows, Service
from strategic_usage.engine.outcomes import Cycle, ZeroLoss
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.logistic import Logistic
from strategic_usage.paper import markets
from strategic_usage.paper.claims import (
    OURS,
    PROVED,
    Claim,
    Course,
    Experiment,
    Panel,
    Runs,
    course,
    ends,
    everywhere,
    of_run,
)
from strategic_usage.rules.memory import Discount, SupportOnly, Window
from strategic_usage.rules.users import BestResponse
from strategic_usage.run.run import Run

_MARKETS = 20


def _within_tighter_bound(run: Course) -> Any:
    """Check the bound, and both steps of its proof: the rounds in which each user causes a loss."""
    allowed = np.where(run.y[:, 0] > 0, 1, len(run.market.services))
    caused = (run.has_loss & (run.usage > 0)).any(axis=2).sum(axis=0)
    return (caused <= allowed).all() and (~run.zero_loss).sum() <= allowed.sum()


def _attaining(_: Population) -> dict[str, Market]:
    good = markets.example_5(users=5)
    return {
        "5 good users, 3 services": replace(good, services=[*good.services] * 3),
        "1 bad user, 3 services": markets.example_6(services=3),
    }


@dataclass(frozen=True, eq=False)
class _Planned(Users):
    """Bad users keep to a `plan` of usage, which is rounds × users × services. Good ones respond best."""

    plan: Floats

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        step = 0 if last is None else last.carry + 1
        best = BestResponse().choose(scores, None, context).usage
        return Choice(np.where(context.y[:, None] > 0, best, self.plan[step % len(self.plan)]), carry=step)


def _one_bad_user(_: Population) -> dict[str, Market]:
    market = markets.example_6(services=5)
    return {
        "best response": replace(market, choice=BestResponse()),
        "one service at a time": replace(market, choice=_Planned(np.eye(7, 5)[:, None])),
    }


def _joint_plans(_: Population) -> dict[str, Market]:
    """The five points under every plan of period 3 in which users 2 and 3 each pick one service a round."""
    market, plans = markets.five_points(Discount(0.5)), np.zeros((64, 3, 5, 2))
    plans[:, :, 2:4] = np.eye(2)[np.reshape(list(product([0, 1], repeat=6)), (64, 3, 2))]
    return {f"plan {k}": replace(market, choice=_Planned(plan)) for k, plan in enumerate(plans)}


def _with_random_plans(seed: int, rounds: int) -> Market:
    market = markets.random_market(seed)
    draws = np.random.default_rng(seed).random((rounds, len(market.population), len(market.services)))
    return replace(market, choice=_Planned(np.where(draws < 0.2, 1.0, 0.0)))


def _most_admissions(run: Course) -> int:
    """The most rounds in which any one bad user uses a service that approves them."""
    return int((run.approved & (run.usage > 0) & (run.y < 0)).any(axis=2).sum(axis=0).max())


def _admissions(case: str, expected: int) -> Claim:
    name = f"5 services, {case}: rounds in which the bad user gets in"
    return Claim(name, expected, PROVED, lambda runs: _most_admissions(course(runs[case])))


def _memory_wins(run: Course) -> bool:
    return _most_admissions(run) <= len(run.market.services)


_WINDOWS = (1, 2, 3, 10)


def _outlasting(k: int, memory: Memory) -> Market:
    """A market whose k + 1 bad users get in by turns, each just as `Window(k)` has forgotten them."""
    bad = 1.1 * np.eye(k + 1) - 0.2 * np.eye(k + 1, k=-1)
    bad[:, 0] = np.r_[2, 0.9, [1.1] * (k - 1)] / (4 * np.sqrt(k))
    people = Population(np.vstack([bad, np.zeros(k + 1)]), [-1] * (k + 1) + [1], origin=Origin(public=True))
    return Market(people, [Service(HardMargin(), memory, Rows(range(1, k + 2)))])


def _window_claims(k: int) -> list[Claim]:
    def period(run: Run) -> int | None:
        return run.outcome.period if isinstance(run.outcome, Cycle) and run.outcome.proved else None

    return [
        of_run(f"k = {k}, {Window(k)}", "the period of a proved cycle", k + 1, PROVED, period),
        ends(f"k = {k}, {Window(k + 1)}", ZeroLoss(k + 1), PROVED),
        ends(f"k = {k}, {SupportOnly()}", ZeroLoss(k + 1), PROVED),
    ]


_REMEDIES = {"no memory": (0, 0), "no memory, infer = 1": (0, 1), "p = 0.5": (0.5, 0)}
_SEEDS = range(4)


def _inferring(people: Population) -> dict[str, Market]:
    def market(p: float, infer: float, seed: int) -> Market:
        starts = markets.start_rows(people, 5, seed)
        return Market(people, [Service(Logistic(), Discount(p), Rows(rows), infer=infer) for rows in starts])

    return {
        f"{remedy}, seed {seed}": market(*values, seed)
        for remedy, values in _REMEDIES.items()
        for seed in _SEEDS
    }


def _inferring_claims(name: str, inferring: float, remembering: float) -> list[Claim]:
    def get_in(runs: Runs) -> Floats:
        """For each remedy, the percentage of bad users who get in, over the later half of the rounds."""
        late = [run.totals["bad_in"].to_numpy()[run.rounds // 2 :] for run in runs.values()]
        return np.reshape(late, (len(_REMEDIES), -1)).mean(axis=1).round(3) * 100

    return [
        Claim(
            f"{name}: % of bad users who get in with infer = 1, and with memory, to 2 points",
            [inferring, remembering],
            OURS,
            lambda runs: get_in(runs)[1:],
            within=2,
        ),
        Claim(
            f"{name}: with neither, over 8 points more get in",
            True,
            OURS,
            lambda runs: bool(get_in(runs)[0] > get_in(runs)[1:].max() + 8),
        ),
    ]


# Runs of 20 that reach zero loss, and the fewest and most rounds that they need.
_BY_MEMORY: dict[Memory, tuple[int, list[int]]] = {
    Discount(0): (4, [3, 11]),
    Window(2): (17, [2, 11]),
    Window(3): (20, [2, 9]),
    Discount(0.5): (20, [2, 5]),
    SupportOnly(): (20, [2, 5]),
}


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


EXPERIMENTS = {
    "attained-bound": Experiment(
        _attaining,
        rounds=8,
        claims={
            "tighter-bound": [
                ends("5 good users, 3 services", ZeroLoss(5), PROVED),
                ends("1 bad user, 3 services", ZeroLoss(3), PROVED),
            ]
        },
    ),
    "random-bound": Experiment(
        lambda _: {f"seed {seed}": markets.random_market(seed) for seed in range(40, 40 + _MARKETS)},
        rounds=markets.MOST_RANDOM_USERS * markets.MOST_RANDOM_SERVICES + 2,
        claims={"tighter-bound": [everywhere("the bound", _within_tighter_bound, _MARKETS, PROVED)]},
    ),
    "plans": Experiment(
        _one_bad_user,
        rounds=7,
        claims={"planning": [_admissions("best response", 1), _admissions("one service at a time", 5)]},
        figures={
            "planning": [Panel("best response", "bad-usage"), Panel("one service at a time", "bad-usage")]
        },
    ),
    "joint-plans": Experiment(
        _joint_plans,
        rounds=9,
        claims={"planning": [everywhere("five points, at most m rounds", _memory_wins, 64, PROVED)]},
    ),
    "random-plans": Experiment(
        lambda _: {f"seed {seed}": _with_random_plans(seed, 20) for seed in range(_MARKETS)},
        rounds=20,
        claims={"planning": [everywhere("random plans, at most m rounds", _memory_wins, _MARKETS, PROVED)]},
    ),
    "windows": Experiment(
        lambda _: {
            f"k = {k}, {memory}": _outlasting(k, memory)
            for k in _WINDOWS
            for memory in (Window(k), Window(k + 1), SupportOnly())
        },
        rounds=35,
        claims={"windows": [claim for k in _WINDOWS for claim in _window_claims(k)]},
        figures={"windows": [Panel(f"k = 3, {Window(k)}", "bad-usage") for k in (3, 4)]},
    ),
    "noisy-inferring": Experiment(
        lambda _: _inferring(noisy(2000)),
        rounds=40,
        claims={"inferring": _inferring_claims("noisy", 39, 40)},
    ),
    "banknote-inferring": Experiment(
        _inferring,
        rounds=40,
        claims={"inferring": _inferring_claims("Banknote", 6, 8)},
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
