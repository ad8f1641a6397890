"""Whom a service remembers, and with what weight.

Who is remembered is tracked apart from the weights, which are floored: decay forgets nobody.
A rule that takes over midway treats what the last one held as a single past round.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.core.parts import FLOOR, Context, Fit, Held, Learner, Memory
from strategic_usage.core.sightings import Sighting, total_usage
from strategic_usage.solvers.jit import BLOCK, block_end, jit, span


@dataclass(frozen=True)
class Discount(Memory):
    """Old rounds count less and less: each user's weight becomes (usage + p·weight) / (1 + p).

    With p = 0 only this round counts. With any p above 0, nobody is ever forgotten.
    """

    p: float = 0.5

    def __post_init__(self) -> None:
        check_number("p", self.p, 0)

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        seen = observed > 0
        if self.p:
            seen |= held.seen
        return Held(seen, _mixed_in(held, observed, 1 / (1 + self.p), seen, context))

    def still_used(self, held: Held, fit: Fit) -> Any:
        return (held.seen, held.weights) if self.p else None


class _Rounds(NamedTuple):
    so_far: int


@dataclass(frozen=True)
class Everything(Memory):
    """Nobody is forgotten, and a user's weight is their mean usage over all rounds so far."""

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        rounds = 1 + (held.carry.so_far if isinstance(held.carry, _Rounds) else int(held.seen.any()))
        seen = held.seen | (observed > 0)
        weights = _mixed_in(held, observed, 1 / rounds, seen, context)
        return Held(seen, weights, _Rounds(rounds) if context.weighted else None)


class _Ages(NamedTuple):
    """For each row, 1 if it was seen in the last round, 2 if in the one before, …; 0 if not in the window."""

    rounds: NDArray[np.int32]


class _Recent(NamedTuple):
    sightings: tuple[Sighting, ...]


_LONGEST = 2**30


@dataclass(frozen=True)
class Window(Memory):
    """Only the last k rounds count, and a user's weight is their mean usage in them."""

    k: int

    def __post_init__(self) -> None:
        check_count("The window", self.k, 1)

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        if not context.weighted:
            ages = _grow_older(_ages(held), observed, min(self.k, _LONGEST))
            return Held(ages > 0, None, _Ages(frozen(ages)))
        recent = (*_sightings(held), Sighting.of(observed))[-self.k :]
        seen = np.zeros(len(observed), bool)
        for sighting in recent:
            seen[sighting.rows] = True
        return Held(seen, total_usage(recent, len(observed), 1 / len(recent)), _Recent(recent))

    def still_used(self, held: Held, fit: Fit) -> Any:
        if held.weights is None:
            return _ages(held) % min(self.k, _LONGEST)  # Rows of age k are about to be forgotten.
        recent = _sightings(held)
        return recent[max(0, len(recent) - self.k + 1) :]

    def rounds_stored(self, rounds: int) -> int:
        return min(self.k, rounds)


def _ages(held: Held) -> NDArray[np.int32]:
    return held.carry.rounds if isinstance(held.carry, _Ages) else frozen(held.seen.astype(np.int32))


def _sightings(held: Held) -> tuple[Sighting, ...]:
    if isinstance(held.carry, _Recent):
        return held.carry.sightings
    return (Sighting.of(_weights(held)),) if held.seen.any() else ()


class _Waiting(NamedTuple):
    users: Mask


@dataclass(frozen=True)
class SupportOnly(Memory):
    """Keeps the support of the last refit, and the users since the last chance to retrain.

    For the least-norm hard margin. Each refit adds a violated constraint to the old optimum's
    support, so the norm rises, no support comes twice, and the market still reaches zero loss.
    """

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        fresh = observed > 0
        if isinstance(held.carry, _Waiting):
            fresh |= held.carry.users
        waiting = None if context.retrains or not fresh.any() else _Waiting(frozen(fresh))
        return Held(fresh | self.stored(held, fit), None, waiting)

    def still_used(self, held: Held, fit: Fit) -> Any:
        return held.carry, None if fit.support is None else np.sort(fit.support)

    def stored(self, held: Held, fit: Fit) -> Mask:
        stored = held.carry.users.copy() if isinstance(held.carry, _Waiting) else np.zeros_like(held.seen)
        if fit.support is not None:
            stored[fit.support] = True
        return stored

    def check(self, learner: Learner) -> None:
        if not learner.finds_support:
            raise InputError(f"SupportOnly needs a least-norm hard-margin learner, not {learner!r}.")


def _weights(held: Held) -> Floats:
    return frozen(held.seen.astype(np.float64)) if held.weights is None else held.weights


def _mixed_in(held: Held, observed: Floats, share: float, seen: Mask, context: Context) -> Floats | None:
    """The old weights with a share of this round's usage mixed in, if the learner uses weights."""
    return blend(_weights(held), 1 - share, observed, share, frozen(seen)) if context.weighted else None


def blend(a: Floats, share_a: float, b: Floats, share_b: float, seen: Mask) -> Floats:
    """share_a·a + share_b·b, above 0 where `seen` and 0 elsewhere."""
    weights = np.zeros(len(seen))
    _blend(a, share_a, b, share_b, seen, weights)
    return weights


@jit
def _blend(a: Floats, share_a: float, b: Floats, share_b: float, seen: Mask, weights: Floats) -> None:
    for start in range(0, len(seen), BLOCK):
        for i in span(start, block_end(seen, start, BLOCK)):
            weight = max(share_a * a[i] + share_b * b[i], FLOOR)
            weights[i] = weight if seen[i] else 0.0


@jit
def _grow_older(before: NDArray[np.int32], observed: Floats, k: int) -> NDArray[np.int32]:
    after = np.empty(len(observed), np.int32)
    for i in range(len(observed)):
        after[i] = 1 if observed[i] > 0 else before[i] + 1 if 0 < before[i] < k else 0
    return after
