"""The default learner for data that cannot be separated."""

from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import check_number
from strategic_usage.core.limits import check_free_memory
from strategic_usage.core.parts import Context, Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.models import LinearModel, kept, rows_that_count
from strategic_usage.solvers.logistic import fit_logistic, pose

_ACCURACY, _NEAR = 7e-8, 10.0  # In w, if no user is farther than this from 0. Scores are then within 1e-6.
_FINEST = 1e-10
_HESSIAN_COPIES = 5


@dataclass(frozen=True)
class Logistic(Learner):
    """Logistic regression, in which a small `C` gives a smoother model.

    As in scikit-learn, it minimises ½‖w‖² + C·Σ M·log(1 + e^(−y(w·x + b))), with the memory's weights as M.
    The score is the log-odds of being good, less log(cost / gain), so a service approves where it
    expects a profit. With only one class remembered, it keeps its model.

    >>> import strategic_usage as su
    >>> people = su.Population([-2, -1, 1, 2], [-1, -1, 1, 1])
    >>> service = su.Service(Logistic(C=1), start=su.Rows([0, 1, 2, 3]))
    >>> next(su.play(su.Market(people, [service]))).models[0].weights.round(2)
    array([1.01])
    """

    C: float = 1.0

    def __post_init__(self) -> None:
        check_number("C", self.C, 0, above=True)

    @property
    def linear(self) -> bool:
        return True

    @property
    def self_contained(self) -> bool:
        """Nothing is promised for a subclass's own `fit`."""
        return type(self).fit is Logistic.fit

    probabilistic = soft_labels = self_contained

    def check(self, population: Population, start: Model | None) -> None:
        features = population.x.shape[1]
        check_free_memory(f"A logistic fit on {features:,} features", _HESSIAN_COPIES * 8 * features**2)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        if not len(rows := rows_that_count(held, context.y, 1 / self.C)):
            return kept(last)
        assert held.weights is not None
        problem = pose(context.x, context.y, rows, held.weights, float(self.C))
        warm = last.warm if last and isinstance(last.warm, LinearModel) else None
        start = (warm.weights, warm.bias) if warm else (np.zeros(context.x.shape[1]), 0.0)
        # Far users magnify an error in w. They are also few, so the solver's sample judges it worst there.
        accuracy = max(_ACCURACY * (_NEAR / max(context.population.radius, _NEAR)) ** 2, _FINEST)
        weights, bias, converged = fit_logistic(problem, *start, accuracy)
        shifted = bias - context.stakes.log_odds
        if last and weights is start[0] and _is_same(last.model, weights, shifted):
            return Fit(last.model, last.known_scores, warm=warm, converged=converged, x=context.x)
        model = LinearModel(weights, shifted)
        warm = model if shifted == bias else LinearModel(weights, bias)
        return Fit(model, warm=warm, converged=converged, x=context.x)


def _is_same(model: Model, weights: Floats, bias: float) -> bool:
    if not isinstance(model, LinearModel) or model.feature_map is not None:
        return False
    return model.bias == bias and np.array_equal(model.weights, weights)
