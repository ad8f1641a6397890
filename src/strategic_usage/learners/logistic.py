"""The default learner for data that cannot be separated."""

from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError, check_number
from strategic_usage.core.limits import check_memory
from strategic_usage.core.parts import Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.logistic import fit_logistic
from strategic_usage.solvers.rows import linear_scores

_SCORE_ERROR = 7e-7


def training_rows(held: Held, last: Fit | None, context: Context) -> tuple[Indices, Floats, Floats] | None:
    """The remembered rows with their labels and weights; None if they are all of one class."""
    assert held.weights is not None
    rows = held.seen.nonzero()[0]
    signs = context.y[rows]
    if abs(signs.sum()) < len(rows):
        return rows, signs, held.weights[rows]
    if last is None:
        raise InputError("This learner needs both good and bad users to start from.")
    return None


@dataclass(frozen=True)
class Logistic(Learner):
    """Minimises ½‖w‖² + C·Σ M·log(1 + e^(−y(w·x + b))), as scikit-learn does.

    The score is the log-odds of being good, less log(cost / gain), so a service approves where it
    expects a profit. With only one class remembered, it keeps its model.
    """

    C: float = 1.0

    def __post_init__(self) -> None:
        check_number("C", self.C, 0, above=True)

    @property
    def linear(self) -> bool:
        return True

    @property
    def thread_safe(self) -> bool:
        """Nothing is promised for a subclass's own `fit`."""
        return type(self).fit is Logistic.fit

    @property
    def self_contained(self) -> bool:
        return self.thread_safe

    def check(self, population: Population, start: Model | None) -> None:
        features = population.x.shape[1]
        check_memory(f"A logistic fit on {features:,} features", 5 * 8 * features**2)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        if (training := training_rows(held, last, context)) is None:
            assert last is not None
            return last
        rows, signs, weights = training
        warm = last.warm if last and isinstance(last.warm, LinearModel) else None
        start = (warm.weights, warm.bias) if warm else (np.zeros(context.x.shape[1]), 0.0)
        normal, bias, converged = fit_logistic(
            context.x, rows, signs, self.C * weights, *start, _accuracy(context)
        )
        model = LinearModel(normal, bias - context.stakes.log_odds)
        scores = linear_scores(context.x, model.weights, model.bias)
        return Fit(model, scores, warm=LinearModel(normal, bias), converged=converged)


def _accuracy(context: Context) -> float:
    """An error in w grows with a user's distance from 0, and the farthest score must be right too."""
    if "radius" not in context.cache:
        context.cache["radius"] = float(np.vecdot(context.x, context.x).max()) ** 0.5
    return _SCORE_ERROR / min(max(context.cache["radius"], 10), 1000)
