"""Any scikit-learn classifier or pipeline as a learner."""

import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, as_matrix
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.both_classes import has_both_classes, kept

_LEAST_PROBABILITY = 1e-15
_WARNINGS = threading.Lock()  # Warning filters belong to the whole process.


@dataclass(frozen=True, eq=False)
class EstimatorModel:
    """A fitted `classifier`: its log-odds less `threshold`, or else its decision function as it is."""

    classifier: Any
    threshold: float

    def decision_function(self, x: Any) -> Floats:
        x = as_matrix(x)
        if not hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.decision_function(x), np.float64)
        bad, good = np.asarray(self.classifier.predict_proba(x), np.float64).clip(_LEAST_PROBABILITY).T
        return np.log(good / bad) - self.threshold


@dataclass(frozen=True)
class Estimator(Learner):
    """Refits a clone of `classifier` on the remembered rows, with the memory as sample weights.

    The classifier sees good users as class 1 and bad ones as class 0. Every `random_state` in it is
    set from the run's seed. With only one class remembered, the service keeps its model.
    """

    classifier: Any
    scaled: bool = True

    def check(self, population: Population, start: Model | None) -> None:
        from sklearn.utils.validation import has_fit_parameter

        _, final = _last_step(self.classifier)
        scores = hasattr(final, "predict_proba") or hasattr(final, "decision_function")
        if isinstance(final, type) or not (scores and hasattr(final, "fit") and hasattr(final, "get_params")):
            raise InputError(
                f"{final!r} is not an instance of a classifier with predict_proba or decision_function."
            )
        if not has_fit_parameter(final, "sample_weight"):
            raise InputError(
                f"{type(final).__name__} takes no sample weights, which a service's memory needs."
            )

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning

        rows = held.seen.nonzero()[0]
        if not has_both_classes(context.y, rows):
            return kept(last)
        assert held.weights is not None
        signs, weights = context.y[rows], held.weights[rows]
        classifier = clone(self.classifier)
        seeded = [name for name in classifier.get_params() if name.split("__")[-1] == "random_state"]
        classifier.set_params(**dict.fromkeys(seeded, context.seed))
        prefix, _ = _last_step(classifier)
        with _WARNINGS, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            classifier.fit(context.x[rows], (signs > 0).astype(int), **{f"{prefix}sample_weight": weights})
        others = [warning for warning in caught if not issubclass(warning.category, ConvergenceWarning)]
        for warning in others:
            if context.cache.setdefault(("warned", str(warning.message)), warning) is warning:
                warnings.warn(warning.message, stacklevel=2)
        model = EstimatorModel(classifier, context.stakes.log_odds)
        return Fit(model, model.decision_function(context.x), converged=len(others) == len(caught))


def _last_step(classifier: Any) -> tuple[str, Any]:
    """The classifier at the end of any pipelines, and the prefix that its parameters take."""
    prefix = ""
    while hasattr(classifier, "steps"):
        name, classifier = classifier.steps[-1]
        prefix += f"{name}__"
    return prefix, classifier
