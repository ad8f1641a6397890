"""Any scikit-learn classifier or pipeline as a learner."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn import clone, config_context, get_config
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import Context, Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.models import LEAST_PROBABILITY, EstimatorModel, kept
from strategic_usage.solvers.threads import alone

_WEIGHT = "sample_weight"
# From scikit-learn 1.10, a scaler would ask for the weights by itself.
_NO_AUTO_REQUESTS = dict.fromkeys(get_config().keys() & {"enable_metadata_auto_requests"}, False)
_AMPLE = 50  # Records of a class that are enough for any split into folds.
_WARNINGS = threading.Lock()  # Warning filters belong to the whole process.


@dataclass(frozen=True)
class Estimator(Learner):
    """Refits a clone of `classifier` on the remembered rows, with the memory as sample weights.

    The classifier sees good users as class 1 and bad ones as class 0, and an inferred decline as a row of
    each, which share its weight. Every `random_state` in it is set from the run's seed.

    The stakes set the cut-off of a model with probabilities, and weigh the classes of any other. A threshold
    given to `FixedThresholdClassifier`, or found by `TunedThresholdClassifierCV`, is the cut-off instead.

    With one class remembered, or too few of one to fit, the service keeps its model. With fewer records than
    `n_neighbors`, they are all the neighbours.

    Args:
        classifier: A classifier, or a pipeline, search or ensemble of them. One that takes no sample
            weights, such as nearest neighbours, needs equal weights or `weighted=False`.
        scaled: False passes the memory's weights as they are, where they would add up to its effective
            number of records. Their scale then changes the regularisation.
        weighted: False ignores the weights, so that each remembered row counts once.

    >>> import strategic_usage as su
    >>> from sklearn.svm import LinearSVC
    >>> market = su.Market(su.noisy(200), [su.Service(Estimator(LinearSVC()))])
    >>> next(su.play(market)).models[0].classifier.coef_.shape
    (1, 4)
    """

    classifier: Any
    scaled: bool = True
    weighted: bool = True

    first_sample = 50  # Even without weights: few classifiers learn from two rows.

    def __post_init__(self) -> None:
        check_type("`scaled`", self.scaled, bool)
        check_type("`weighted`", self.weighted, bool)

    @property
    def probabilistic(self) -> bool:
        """True if it has probabilities and no threshold of its own, and `fit` is not a subclass's."""
        plain = type(self).fit is Estimator.fit and not _sets_threshold(_last_step(self.classifier)[1])
        return plain and hasattr(self.classifier, "predict_proba")

    @property
    def soft_labels(self) -> bool:
        return self.probabilistic and self.weighted and _deaf_to_weights(self.classifier) is None

    def check(self, population: Population, start: Model | None) -> None:
        _, final = _last_step(self.classifier)
        if not _is_estimator(final) or not _classifies(final):
            raise InputError(f"{final!r} is not an instance of a classifier, such as LogisticRegression().")

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        rows = held.seen.nonzero()[0]
        y = context.y[rows]
        if not ((y > -1).any() and (y < 1).any()):  # A soft label is both classes.
            return kept(last)
        x, labels, weights = self._table(rows, held, context)
        classifier = _fresh(self.classifier, context.seed, len(x))
        deaf = _deaf_to_weights(classifier)
        # At the start, weights only make up for a sample that has as many of each class.
        if deaf is not None and last is not None and np.ptp(weights) > 1e-9 * weights.max():
            raise InputError(
                f"The weights differ, and {type(deaf).__name__} takes no sample weights. To ignore them, "
                "make the learner `su.Estimator(classifier, weighted=False)`; a factory may return that."
                + ("" if hasattr(classifier, "predict_proba") else " The gain and cost must be equal too.")
            )
        try:
            with _WARNINGS, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                if deaf is None and (self.weighted or np.ptp(weights)):
                    _fit_weighted(classifier, x, labels, weights)
                else:
                    classifier.fit(x, labels)
        except ValueError as error:
            # scikit-learn's error for an invalid setting is a TypeError too.
            if isinstance(error, TypeError) or np.bincount(labels).min() >= _AMPLE:
                raise
            if last is None:
                raise InputError(
                    f"The classifier needs more users to start from: raise `start` ({error})."
                ) from None
            _warn_once({"kept": f"With few records of a class, a model was kept: {error}"}, last, context)
            return last
        others = [one.message for one in caught if not issubclass(one.category, ConvergenceWarning)]
        told = _warn_once({str(message): message for message in others}, last, context)
        model = EstimatorModel(classifier, *_cut_off(classifier, context.stakes.log_odds))
        return Fit(model, warm=told, converged=len(others) == len(caught), x=context.x)

    def _table(self, rows: Indices, held: Held, context: Context) -> tuple[Floats, Indices, Floats]:
        """The features, labels and weights to train on. A soft label makes two rows, side by side."""
        y = context.y[rows]
        shares = np.column_stack([1 - y, 1 + y]) / 2
        places, labels = shares.nonzero()
        rows, weights = rows[places], shares[places, labels]
        if self.weighted:
            assert held.weights is not None
            weights *= held.weights[rows]
        if not hasattr(self.classifier, "predict_proba"):
            gain, cost = context.stakes.gain, context.stakes.cost
            weights *= np.where(labels, gain, cost) / ((gain + cost) / 2)
            people, person = context.population, context.person[rows]
            for label, own, typical in zip(
                (1, 0), (people.gain, people.cost), people.typical_stakes, strict=True
            ):
                if own is not None:
                    weights *= np.where(labels == label, own[person] / typical, 1.0)
        return context.x[rows], labels, weights


def _warn_once(messages: Mapping[str, Warning | str], last: Fit | None, context: Context) -> frozenset[str]:
    """Give the warnings whose keys are new. Returns all keys so far, for a fit to keep beyond the cache."""
    told: set[str] = context.cache.setdefault("warnings told", set())
    told.update(last.warm if last and isinstance(last.warm, frozenset) else ())
    for key, message in messages.items():
        if key not in told:
            told.add(key)
            warnings.warn(message, stacklevel=3)
    return frozenset(told)


def _fresh(classifier: Any, seed: int, rows: int) -> Any:
    """An unfitted copy for so many rows, seeded throughout, and in a worker with one thread."""
    copy = clone(classifier)
    for piece in _pieces(copy):
        if not _is_estimator(piece):
            piece.random_state = seed
            continue
        settings = piece.get_params(deep=False)
        if "random_state" in settings:
            piece.set_params(random_state=seed)
        if (settings.get("n_neighbors") or 0) > rows:
            piece.set_params(n_neighbors=rows)
        # To scikit-learn, None means one thread; to LightGBM and XGBoost, every core.
        default_is_one = type(piece).__module__.startswith("sklearn.")
        if alone() and "n_jobs" in settings and not (settings["n_jobs"] is None and default_is_one):
            piece.set_params(n_jobs=1)
        if isinstance(piece, StackingClassifier) and piece.final_estimator is None:
            piece.set_params(final_estimator=LogisticRegression())  # Its default, where weights can reach it.
    return copy


def _fit_weighted(classifier: Any, x: Floats, labels: Indices, weights: Floats) -> None:
    """Fit a fresh copy. Its predictors and scorers get the weights; a transformer does only if it asks."""
    prefix, final = _last_step(classifier)
    direct = all(has_fit_parameter(piece, _WEIGHT) for piece in _pieces(final) if _is_wrapper(piece))
    with config_context(**_NO_AUTO_REQUESTS):
        # Not every model supports metadata routing, so it is used only where it is needed or was asked for.
        routed = not direct or (bool(prefix) and any(map(_is_transformer_that_asks, _pieces(classifier))))
        with config_context(enable_metadata_routing=routed):
            for piece in filter(_is_estimator, _pieces(classifier)) if routed else ():
                _request_weights(piece)
            classifier.fit(x, labels, **{_WEIGHT if routed else prefix + _WEIGHT: weights})


def _sets_threshold(final: Any) -> bool:
    fixed = isinstance(final, FixedThresholdClassifier) and final.threshold != "auto"
    return fixed or isinstance(final, TunedThresholdClassifierCV)


def _cut_off(classifier: Any, log_odds: float) -> tuple[float, bool]:
    """Where a fitted classifier approves, and whether that is on its log-odds or its decision function.

    The stakes' `log_odds` apply to probabilities, unless the classifier is there to set a threshold.
    """
    _, final = _last_step(classifier)
    by_odds = hasattr(classifier, "predict_proba")
    if not _sets_threshold(final):
        return log_odds if by_odds else 0.0, by_odds
    score = final.best_threshold_ if isinstance(final, TunedThresholdClassifierCV) else final.threshold
    if by_odds := by_odds and final.response_method != "decision_function":
        score = logit(np.clip(score, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    return float(-score if getattr(final, "pos_label", None) == 0 else score), by_odds


def _request_weights(piece: Any) -> None:
    """Route the weights to an estimator's `fit` and to its scorers."""
    if has_fit_parameter(piece, _WEIGHT) and hasattr(piece, "set_fit_request"):
        piece.set_fit_request(
            sample_weight=not hasattr(piece, "transform") or _is_transformer_that_asks(piece)
        )
    if hasattr(piece, "set_score_request"):
        piece.set_score_request(sample_weight=True)
    scoring = piece.get_params(deep=False).get("scoring")
    if isinstance(piece, RFECV) and scoring is None:
        scoring = "accuracy"  # Its default, where weights can reach it.
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        piece.set_params(scoring={name: _weighted_scorer(one) for name, one in scoring.items()})
    elif scoring is not None and _is_wrapper(piece):
        piece.set_params(scoring=_weighted_scorer(scoring))


def _is_transformer_that_asks(piece: Any) -> bool:
    could = hasattr(piece, "transform") and has_fit_parameter(piece, _WEIGHT)
    return could and bool(get_routing_for_object(piece).consumes("fit", [_WEIGHT]))


def _weighted_scorer(scoring: Any) -> Any:
    scorer = get_scorer(scoring)
    return scorer.set_score_request(sample_weight=True) if hasattr(scorer, "set_score_request") else scorer


def _deaf_to_weights(classifier: Any) -> Any:
    """The model in it that would ignore the weights, or None."""
    _, final = _last_step(classifier)
    only_passes_them_on = isinstance(final, StackingClassifier | VotingClassifier)
    if has_fit_parameter(final, _WEIGHT) and not only_passes_them_on:
        return None
    deaf = [_deaf_to_weights(member) for member in _members(final) if _is_estimator(member)]
    return next((member for member in deaf if member is not None), None) if deaf else final


def _classifies(final: Any) -> bool:
    scores = hasattr(final, "predict_proba") or hasattr(final, "decision_function")
    return scores or (
        hasattr(final, "__sklearn_tags__") and final.__sklearn_tags__().estimator_type == "classifier"
    )


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def _is_wrapper(piece: Any) -> bool:
    return _is_estimator(piece) and any(map(_is_estimator, _members(piece)))


def _pieces(estimator: Any) -> Iterator[Any]:
    """It, and every estimator and splitter within it, but for those that are frozen."""
    if not isinstance(estimator, FrozenEstimator):
        yield estimator
        if _is_estimator(estimator):
            for member in _among(estimator.get_params(deep=False)):
                yield from _pieces(member)


def _members(estimator: Any) -> list[Any]:
    """The models that it wraps. Those that a search only offers for some step, such as scalers, are not."""
    settings = estimator.get_params(deep=False)
    return list(_among([value for name, value in settings.items() if not name.startswith("param_")]))


def _among(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _among(item)
    elif _is_estimator(value) or (hasattr(value, "split") and hasattr(value, "random_state")):
        yield value


def _last_step(classifier: Any) -> tuple[str, Any]:
    """The classifier at the end of any pipelines, and the prefix that its parameters take."""
    prefix = ""
    while hasattr(classifier, "steps"):
        name, classifier = classifier.steps[-1]
        prefix += f"{name}__"
    return prefix, classifier
