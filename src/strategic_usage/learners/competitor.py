"""A learner that sets its cut-off against its rivals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.answers import Fit, Held, Model, checked_scores
from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.context import Context
from strategic_usage.core.errors import check_type
from strategic_usage.core.parts import Learner, check_part
from strategic_usage.core.population import Population
from strategic_usage.learners.contest import Contest, check_users, values_of
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.gathering import packed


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
    def linear(self) -> bool | None:
        return self.learner.linear

    @property
    def fits_nobody(self) -> bool:
        return self.learner.fits_nobody

    @property
    def thread_safe(self) -> bool:
        return type(self).fit is Competitor.fit and self.learner.thread_safe

    def check(self, population: Population, start: Model | None) -> None:
        self.learner.check(population, start)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        check_users(context.setup)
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
    models[context.service], x = model, packed(context.x, rows)
    scores = np.array([checked_scores(each.decision_function(x), len(x)) for each in models]).T
    values = values_of(context.setup, context.stakes, context.person[rows])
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
