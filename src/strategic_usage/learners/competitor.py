"""A learner that sets its cut-off against its rivals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, frozen
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import (
    Context,
    Fit,
    Held,
    Learner,
    Model,
    Setup,
    Valuation,
    check_part,
    checked_scores,
)
from strategic_usage.core.population import Population
from strategic_usage.learners.models import LinearModel

_PIECES = 32  # Straight pieces that stand for usage below full utility, unless q = 2 makes it one.
_ROUNDING = 1e-10


def valuation_of(setup: Setup) -> Valuation:
    """What approval is worth to the market's users, if there is a best cut-off for them."""
    if setup.valuation is None or setup.valuation.utility == "linear":
        raise InputError(
            "A best cut-off needs users who take whole loans, or who respond with capped or binary utility."
        )
    return setup.valuation


@dataclass(frozen=True, eq=False)
class Contest:
    """One service's profit for any shift of its scores, while its rivals keep theirs.

    Where users draw lots, usage is what they give on average.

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
        """What the service earns with this shift."""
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
        """The usage of this service, given each user's utility for it."""
        top = np.maximum(self._rivals.max(axis=1), ours)
        least = (1 - self.setup.tolerance) * top
        tied = (self._rivals > 0) & (self._rivals >= least[:, None])
        # Users come first to each service by its size. Those whom it loses are split evenly among the best.
        sizes = np.where(valuation_of(self.setup).by_size, self.setup.sizes, 1.0)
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
        return valuation_of(self.setup).utility == "binary"

    @property
    def _power(self) -> float:
        return 1 / (valuation_of(self.setup).q - 1)


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    """The scores of `model`, plus `shift`."""

    model: Model
    shift: float

    def decision_function(self, x: Any) -> Floats:
        return np.asarray(self.model.decision_function(x), np.float64) + self.shift


class _Carry(NamedTuple):
    shift: float
    learners_own: Any


@dataclass(frozen=True)
class Competitor(Learner):
    """Fits `learner`, then moves its cut-off to where it would earn most against the rivals' current models.

    The cut-off moves by adding one number to every score. It is judged on the users whom the service
    remembers, each counted once, with their labels and the scores that the rivals' models give them.

    >>> import strategic_usage as su
    >>> ours = su.Service(Competitor(su.Logistic()), sees_everyone=True)
    >>> rival = su.Service(su.Logistic(), schedule=su.Schedule(first=99))
    >>> run = su.simulate(su.Market(su.noisy(500), [ours, rival]), rounds=3)
    >>> su.cut_off_gains(run.state)[0].gain
    0.0
    """

    learner: Learner

    def __post_init__(self) -> None:
        check_part(self.learner, Learner)

    @property
    def weighted(self) -> bool:
        return self.learner.weighted

    @property
    def scaled(self) -> bool:
        return self.learner.scaled

    @property
    def first_sample(self) -> int:
        return self.learner.first_sample

    @property
    def linear(self) -> bool | None:
        return self.learner.linear

    @property
    def probabilistic(self) -> bool:
        """Users' own stakes move its scores as they do the learner's. Its shift rules out `infer`."""
        return self.learner.probabilistic

    @property
    def fits_nobody(self) -> bool:
        return self.learner.fits_nobody

    @property
    def thread_safe(self) -> bool:
        return type(self).fit is Competitor.fit and self.learner.thread_safe

    def check(self, population: Population, start: Model | None) -> None:
        self.learner.check(population, start)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        valuation_of(context.setup)
        if last is None:  # No rival has a model yet.
            return self.learner.fit(held, None, context)
        own = before = _unshifted(last, context)
        if not self.learner.keeps(before, held.seen, context):
            own = self.learner.fit(held, before, context)
            check_type("What a learner's `fit` returns", own, Fit)
            if own is before:
                return last
        shift = _best_shift(own.model, held.seen.nonzero()[0], context)
        carry = _Carry(shift, own.carry)
        return Fit(_shifted(own.model, shift), None, own.support, own.warm, own.converged, carry, x=context.x)


def _best_shift(model: Model, rows: Indices, context: Context) -> float:
    if not len(rows):
        return 0.0
    assert context.service is not None
    models = [fit.model for fit in context.fits]
    models[context.service], x = model, frozen(context.x[rows])
    scores = np.array([checked_scores(each.decision_function(x), len(x)) for each in models]).T
    person, population = context.person[rows], context.population
    scores += np.outer(
        population.stakes_shift[person], [learner.probabilistic for learner in context.learners]
    )
    values = context.setup.stakes[context.service].values(population, person)
    return Contest(context.setup, context.service, scores, values).best_shift()


def _shifted(model: Model, shift: float) -> Model:
    if isinstance(model, LinearModel):  # It stays plain, so that users can game it and rivals can read it.
        return LinearModel(model.weights, model.bias + shift, model.feature_map)
    return ShiftedModel(model, shift)


def _unshifted(last: Fit, context: Context) -> Fit:
    """The fit as the wrapped learner gave it."""
    if not isinstance(last.carry, _Carry):
        return last
    model = (
        last.model.model if isinstance(last.model, ShiftedModel) else _shifted(last.model, -last.carry.shift)
    )
    return Fit(model, None, last.support, last.warm, last.converged, last.carry.learners_own, x=context.x)
