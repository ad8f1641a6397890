"""A learner for patterns that no straight boundary follows."""

from dataclasses import dataclass
from typing import Any

from strategic_usage.core.arrays import Floats, as_matrix
from strategic_usage.core.errors import check_count, check_number
from strategic_usage.core.limits import check_free_memory
from strategic_usage.core.parts import Context, Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.models import check_width, kept, rows_that_count
from strategic_usage.solvers.trees import Forest, fit_forest, forest_scores

_DEEPEST = 8
_MOST_TREES = 10_000
_BYTES_A_CELL = 5
_HISTOGRAM_BYTES = 4096  # For each node and feature.


@dataclass(frozen=True, eq=False)
class ForestModel:
    """The sum of some trees, over rows with this many features."""

    forest: Forest
    features: int

    def decision_function(self, x: Any) -> Floats:
        x = as_matrix(x)
        check_width(x, self.features)
        return forest_scores(self.forest, x)


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """Gradient-boosted decision trees, fitted to the logistic loss at a learning rate of 0.1.

    Scores are as for `Logistic`: the log-odds of being good, less log(cost / gain). It draws no random
    numbers. For other settings, pass a library's trees to `Estimator`.

    Args:
        trees: How many.
        depth: The questions that each asks of a user, up to 8.

    >>> import strategic_usage as su
    >>> x = [k / 100 for k in range(-200, 200)]
    >>> service = su.Service(BoostedTrees(), start=su.Rows(range(400)))
    >>> state = next(su.play(su.Market(su.Population(x, [abs(value) < 1 for value in x]), [service])))
    >>> state.models[0].decision_function([-1.5, 0, 1.5]) > 0
    array([False,  True, False])
    """

    trees: int = 40
    depth: int = 3

    def __post_init__(self) -> None:
        check_count("The number of trees", self.trees, 1)
        check_number("The number of trees", self.trees, 1, _MOST_TREES)
        check_count("The depth", self.depth, 1)
        check_number("The depth", self.depth, 1, _DEEPEST)

    @property
    def linear(self) -> bool:
        return False

    @property
    def self_contained(self) -> bool:
        """Nothing is promised for a subclass's own `fit`."""
        return type(self).fit is BoostedTrees.fit

    probabilistic = soft_labels = self_contained

    def check(self, population: Population, start: Model | None) -> None:
        users, features = population.x.shape
        needed = features * (_HISTOGRAM_BYTES * 2**self.depth + _BYTES_A_CELL * users)
        check_free_memory(f"Growing trees on {features:,} features", needed)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        x, rows = context.x, rows_that_count(held, context.y, 1.0)
        if not len(rows):
            return kept(last)
        assert held.weights is not None
        forest = fit_forest(x, rows, context.y[rows], held.weights[rows], self.trees, self.depth)
        model = ForestModel(forest._replace(bias=forest.bias - context.stakes.log_odds), x.shape[1])
        return Fit(model, x=x)
