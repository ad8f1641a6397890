"""Any scikit-learn classifier or pipeline as a learner."""

import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategic_usage.core.answers import Fit, Held, Model
from strategic_usage.core.arrays import Indices
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import Learner
from strategic_usage.core.population import Population
from strategic_usage.learners.both_classes import has_both_classes, kept
from strategic_usage.learners.models import EstimatorModel

_AMPLE = 50  # Records of a class that are enough for any split into folds.
_WARNINGS = threading.Lock()  # Warning filters belong to the whole process.


@dataclass(frozen=True)
class Estimator(Learner):
    """Refits a clone of `classifier` on the remembered rows, with the memory as sample weights.

    The classifier sees good users as class 1 and bad ones as class 0. Every `random_state` in it is set from
    the run's seed. The stakes set the cut-off of a model with probabilities, and weigh the classes of any
    other. A threshold given to `FixedThresholdClassifier`, or found by `TunedThresholdClassifierCV`, is the
    cut-off instead. With one class remembered, or too few of one to fit, the service keeps its model.

    Args:
        classifier: A classifier, or a pipeline, search or ensemble of them, that takes sample weights.
        scaled: False passes the memory's weights as they are, where they would add up to its effective
            number of records. Their scale then changes the regularisation.

    >>> import strategic_usage as su
    >>> from sklearn.svm import LinearSVC
    >>> market = su.Market(su.noisy(200), [su.Service(Estimator(LinearSVC()))])
    >>> next(su.play(market)).models[0].classifier.coef_.shape
    (1, 4)
    """

    classifier: Any
    scaled: bool = True

    def __post_init__(self) -> None:
        check_type("`scaled`", self.scaled, bool)

    def check(self, population: Population, start: Model | None) -> None:
        from strategic_usage.learners.scikit import check_classifier

        check_classifier(self.classifier)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        from sklearn.exceptions import ConvergenceWarning

        from strategic_usage.learners.scikit import cut_off

        rows = held.seen.nonzero()[0]
        if not has_both_classes(context.y, rows):
            return kept(last)
        with _WARNINGS, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            try:
                classifier = self._fitted(rows, held, context)
            except ValueError as error:
                if not self._needs_more_records(rows, held, context):
                    raise
                if last is None:
                    raise InputError(f"The classifier needs more users to start from ({error}).") from None
                return last
        others = [warning for warning in caught if not issubclass(warning.category, ConvergenceWarning)]
        told = context.cache.setdefault("warnings told", set())
        told.update(last.warm if last and isinstance(last.warm, frozenset) else ())  # It outlasts the cache.
        for warning in others:
            if str(warning.message) not in told:
                told.add(str(warning.message))
                warnings.warn(warning.message, stacklevel=2)
        model = EstimatorModel(classifier, *cut_off(classifier, context.stakes.log_odds))
        return Fit(model, warm=frozenset(told), converged=len(others) == len(caught), x=context.x)

    def _fitted(self, rows: Indices, held: Held, context: Context) -> Any:
        from strategic_usage.learners.scikit import fit_weighted, fresh

        assert held.weights is not None
        classifier, good, weights = (
            fresh(self.classifier, context.seed),
            context.y[rows] > 0,
            held.weights[rows],
        )
        if not hasattr(classifier, "predict_proba"):
            gain, cost = context.stakes.gain, context.stakes.cost
            weights *= np.where(good, gain, cost) / ((gain + cost) / 2)
        fit_weighted(classifier, context.x[rows], good.astype(np.int64), weights)
        return classifier

    def _needs_more_records(self, rows: Indices, held: Held, context: Context) -> bool:
        """After a failed fit: whether it works once the records of a scarce class are repeated."""
        classes = rows[context.y[rows] > 0], rows[context.y[rows] < 0]
        if min(map(len, classes)) >= _AMPLE:
            return False
        try:
            self._fitted(np.concatenate([np.resize(c, max(len(c), _AMPLE)) for c in classes]), held, context)
        except ValueError:
            return False
        return True
