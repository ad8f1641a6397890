"""What one service earns from some users against fixed rivals, as a number is added to all its scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.context import Setup, Valuation
from strategic_usage.core.errors import InputError
from strategic_usage.core.stakes import Stakes

_PIECES = 32  # Straight pieces that stand for usage below full utility, unless q = 2 makes it one.
_ROUNDING = 1e-10


def check_users(setup: Setup) -> Valuation:
    """What approval is worth to the market's users, if there is a best cut-off for them."""
    if setup.valuation is None or setup.valuation.utility == "linear":
        raise InputError(
            "A best cut-off needs users who take whole loans, or who respond with capped or binary utility."
        )
    return setup.valuation


def values_of(setup: Setup, stakes: Stakes, person: Indices) -> Floats:
    """What a unit of usage earns, for these rows of the population."""
    people = setup.population
    values = np.where(people.y[person] > 0, stakes.gain, -stakes.cost).astype(np.float64)
    for factor in people.amount, people.weights:
        if factor is not None:
            values *= factor[person]
    return values


@dataclass(frozen=True, eq=False)
class Contest:
    """Usage is what users give on average, where their rule draws lots.

    Attributes:
        setup: The market's.
        service: The one whose scores are shifted.
        scores: Users × services.
        values: What a unit of each user's usage earns it.
    """

    setup: Setup
    service: int
    scores: Floats
    values: Floats

    def profit(self, shift: float) -> float:
        ours = self._utility(self.scores[:, self.service] + shift)
        return float((self.values * self._usage(ours)).sum())

    def best_shift(self) -> float:
        """The shift that earns most; 0 unless another earns more, and mid-way between users if it can be."""
        if not len(self.values):
            return 0.0
        turns, intercepts, slopes = self._lines()
        # Capped utilities this close to a rival's count as ties, which the lines know nothing of.
        inset = 2 * self.setup.tolerance
        apart = np.diff(turns) > (_ROUNDING if self._binary else 2 * inset)
        low, high, lines = turns[:-1][apart], turns[1:][apart], np.flatnonzero(apart)
        inside = [(low + high) / 2] if self._binary else [(low + high) / 2, low + inset, high - inset]
        shifts = np.concatenate([*inside, [turns[-1] + inset]])
        lines = np.concatenate([*[lines] * len(inside), [len(turns) - 1]])
        profits = np.append(intercepts[lines] + slopes[lines] * shifts, 0.0)
        shifts = np.append(shifts, turns[0] - inset)  # Which serves nobody.
        noise = _ROUNDING * np.abs(self.values).sum()
        best = float(shifts[np.argmax(profits >= profits.max() - noise)])
        return best if self.profit(best) > self.profit(0.0) + noise else 0.0

    def _lines(self) -> tuple[Floats, Floats, Floats]:
        """The shifts at which profit jumps or bends, in order, and its line from each to the next."""
        ours, users, tolerance = self.scores[:, self.service], len(self.values), self.setup.tolerance
        full = tolerance if self._binary else 1 - tolerance
        # Between full utility and the best rival's, a user is all ours, and usage is utility ** power.
        pieces = 0 if self._binary else 1 if self._power == 1 else _PIECES
        knots = np.linspace(0, 1, pieces + 1) ** 2
        rises = np.diff(knots**self._power) / np.diff(knots)
        levels = knots[:-1] ** self._power - rises * knots[:-1]
        # A row for each knot, with what changes there. At the last, usage stops at our share of one unit.
        slopes = np.diff(rises, prepend=0, append=0)[:, None] * self.values
        intercepts = np.diff(levels, prepend=0, append=0)[:, None] * self.values + slopes * ours
        intercepts[-1] += self.values * self._usage(np.ones(users))
        to_beat = np.maximum(self._rivals.max(axis=1), tolerance)
        turns = (np.minimum(np.maximum(knots[:, None], to_beat), full) - ours).ravel()
        order = turns.argsort()
        return turns[order], intercepts.ravel()[order].cumsum(), slopes.ravel()[order].cumsum()

    def _usage(self, ours: Floats) -> Floats:
        """Of this service, given each user's utility for it."""
        top = np.maximum(self._rivals.max(axis=1), ours)
        least = (1 - self.setup.tolerance) * top
        tied = (self._rivals > 0) & (self._rivals >= least[:, None])
        # Users come first to each service by its size. Those whom it loses are split evenly among the best.
        sizes = np.where(check_users(self.setup).by_size, self.setup.sizes, 1.0)
        first = sizes / sizes.sum()
        passed_on = 1 - first[self.service] - (tied * first).sum(axis=1)
        share = first[self.service] + passed_on / (1 + tied.sum(axis=1))
        return np.where((ours > 0) & (ours >= least), share * top**self._power, 0.0)

    @cached_property
    def _rivals(self) -> Floats:
        """Users' utilities, with 0 in this service's column."""
        utilities = self._utility(self.scores)
        utilities[:, self.service] = 0
        return utilities

    def _utility(self, scores: Floats) -> Floats:
        full = self._binary | (scores >= 1 - self.setup.tolerance)
        return np.where(self.setup.approves(scores), np.where(full, 1.0, scores), 0.0)

    @property
    def _binary(self) -> bool:
        return check_users(self.setup).utility == "binary"

    @property
    def _power(self) -> float:
        return 1 / (check_users(self.setup).q - 1)
