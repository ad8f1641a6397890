"""Whom a service remembers, and with what weight.

Who is remembered is tracked apart from the weights, which are floored: decay forgets nobody.
A rule that takes over midway treats what the last one held as a single past round.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.core.parts import FLOOR, Context, Fit, Held, Learner, Memory
from strategic_usage.solvers.jit import jit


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
        return Held(frozen(seen), _mixed_in(held, observed, 1 / (1 + self.p), seen, context))

    def still_used(self, held: Held, fit: Fit) -> Any:
        return (held.seen, held.weights) if self.p else None


class _Rounds(NamedTuple):
    so_far: int


@dataclass(frozen=True)
class Everything(Memory):
    """Nobody is forgotten, and a user's weight is their mean usage over all rounds so far."""

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        rounds = 1 + (held.carry.so_far if isinstance(held.carry, _Rounds) else int(held.seen.any()))
        seen = frozen(held.seen | (observed > 0))
        weights = _mixed_in(held, observed, 1 / rounds, seen, context)
        return Held(seen, weights, _Rounds(rounds) if context.weighted else None)


class _Ages(NamedTuple):
    """For each row, 1 if it was seen in the last round, 2 if in the one before, …; 0 if not in the window."""

    rounds: NDArray[np.int32]


class _Recent(NamedTuple):
    """For each round in the window, oldest first: the rows that were seen, and their usage."""

    rounds: tuple[tuple[Indices, Floats], ...]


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
            return Held(frozen(ages > 0), None, _Ages(frozen(ages)))
        recent = (*_recent(held), _sparse(observed))[-self.k :]
        seen, weights = np.zeros(len(observed), bool), np.zeros(len(observed))
        for rows, usage in recent:
            _add(rows, usage, 1 / len(recent), seen, weights)
        return Held(frozen(seen), frozen(weights), _Recent(recent))

    def still_used(self, held: Held, fit: Fit) -> Any:
        if held.weights is None:
            ages = _ages(held) % min(self.k, _LONGEST)  # Rows of age k are about to be forgotten.
            return np.pad(ages, (0, len(held.seen) - len(ages)))
        recent = _recent(held)
        return recent[max(0, len(recent) - self.k + 1) :]


def _ages(held: Held) -> NDArray[np.int32]:
    return held.carry.rounds if isinstance(held.carry, _Ages) else frozen(held.seen.astype(np.int32))


def _recent(held: Held) -> tuple[tuple[Indices, Floats], ...]:
    if isinstance(held.carry, _Recent):
        return held.carry.rounds
    return (_sparse(_weights(held)),) if held.seen.any() else ()


def _sparse(usage: Floats) -> tuple[Indices, Floats]:
    rows = (usage > 0).nonzero()[0]
    return rows, usage[rows]


class _Waiting(NamedTuple):
    rows: Indices


@dataclass(frozen=True)
class SupportOnly(Memory):
    """Keeps the support of the last refit, and the users since the last chance to retrain.

    For the least-norm hard margin. Each refit adds a violated constraint to the old optimum's
    support, so the norm rises, no support comes twice, and the market still reaches zero loss.
    """

    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        fresh = observed > 0
        if isinstance(held.carry, _Waiting):
            fresh[held.carry.rows] = True
        waiting = None if context.retrains or not fresh.any() else _Waiting(fresh.nonzero()[0])
        return Held(frozen(fresh | self.stored(held, fit)), None, waiting)

    def still_used(self, held: Held, fit: Fit) -> Any:
        return held.carry, None if fit.support is None else np.sort(fit.support)

    def stored(self, held: Held, fit: Fit) -> Mask:
        stored = np.zeros(len(held.seen), bool)
        if isinstance(held.carry, _Waiting):
            stored[held.carry.rows] = True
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
    if not context.weighted:
        return None
    weights = np.empty(len(seen))
    _mix(_weights(held), 1 - share, observed, share, seen, weights)
    return frozen(weights)


@jit
def _mix(old: Floats, kept: float, observed: Floats, share: float, seen: Mask, weights: Floats) -> None:
    for i in range(len(seen)):
        weight = max(kept * old[i] + share * observed[i], FLOOR)
        weights[i] = weight if seen[i] else 0.0


@jit
def _add(rows: Indices, usage: Floats, share: float, seen: Mask, weights: Floats) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        seen[row] = True
        weights[row] += max(share * usage[i], FLOOR)


@jit
def _grow_older(before: NDArray[np.int32], observed: Floats, k: int) -> NDArray[np.int32]:
    """The next `_Ages`. Rows that were filed since `before` have none yet."""
    after = (observed > 0).astype(np.int32)
    for i in range(len(before)):
        after[i] = 1 if after[i] else before[i] + 1 if 0 < before[i] < k else 0
    return after
