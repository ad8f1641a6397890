"""Reaching the pieces of a scikit-learn model, however they are nested: seeds, weights and thresholds."""

from collections.abc import Iterator
from typing import Any

from scipy.special import logit
from sklearn import clone, config_context
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError
from strategic_usage.learners.models import LEAST_PROBABILITY
from strategic_usage.solvers.threads import alone

_WEIGHT = "sample_weight"


def check_classifier(classifier: Any) -> None:
    """Raise an `InputError` unless it can be cloned, fitted with weights, and asked for scores."""
    _, final = _last_step(classifier)
    if not _is_estimator(final) or not _classifies(final):
        raise InputError(f"{final!r} is not an instance of a classifier, such as LogisticRegression().")
    if (deaf := _deaf_to_weights(final)) is not None:
        raise InputError(f"{type(deaf).__name__} takes no sample weights, which a service's memory needs.")


def fresh(classifier: Any, seed: int) -> Any:
    """An unfitted copy whose models and splitters all have this seed, and in a worker, one thread each."""
    copy = clone(classifier)
    for piece in _pieces(copy):
        if not _is_estimator(piece):
            piece.random_state = seed
            continue
        settings = piece.get_params(deep=False)
        if "random_state" in settings:
            piece.set_params(random_state=seed)
        # To scikit-learn, None means one thread; to LightGBM and XGBoost, every core.
        default_is_one = type(piece).__module__.startswith("sklearn.")
        if alone() and "n_jobs" in settings and not (settings["n_jobs"] is None and default_is_one):
            piece.set_params(n_jobs=1)
        if isinstance(piece, StackingClassifier) and piece.final_estimator is None:
            piece.set_params(final_estimator=LogisticRegression())  # Its default, where weights can reach it.
    return copy


def fit_weighted(classifier: Any, x: Floats, labels: Indices, weights: Floats) -> None:
    """Fit a fresh copy. Its predictors and scorers get the weights; a transformer does only if it asks."""
    prefix, final = _last_step(classifier)
    direct = all(has_fit_parameter(piece, _WEIGHT) for piece in _pieces(final) if _is_wrapper(piece))
    # Not every model supports metadata routing, so it is used only where it is needed or was asked for.
    if direct and not (prefix and any(map(_is_transformer_that_asks, _pieces(classifier)))):
        with config_context(enable_metadata_routing=False):
            classifier.fit(x, labels, **{prefix + _WEIGHT: weights})
        return
    with config_context(enable_metadata_routing=True):
        for piece in filter(_is_estimator, _pieces(classifier)):
            _request_weights(piece)
        classifier.fit(x, labels, **{_WEIGHT: weights})


def cut_off(classifier: Any, log_odds: float) -> tuple[float, bool]:
    """Where a fitted classifier approves, and whether that is on its log-odds or its decision function.

    The stakes' `log_odds` apply to probabilities, unless the classifier is there to set a threshold.
    """
    _, final = _last_step(classifier)
    by_odds = hasattr(classifier, "predict_proba")
    if isinstance(final, TunedThresholdClassifierCV):
        threshold = final.best_threshold_
    elif isinstance(final, FixedThresholdClassifier) and final.threshold != "auto":
        threshold = final.threshold
    else:
        return log_odds if by_odds else 0.0, by_odds
    by_odds = by_odds and final.response_method != "decision_function"
    score = float(
        logit(min(max(threshold, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)) if by_odds else threshold
    )
    return -score if getattr(final, "pos_label", None) == 0 else score, by_odds


def _request_weights(piece: Any) -> None:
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
    return list(
        _among(
            [
                value
                for name, value in estimator.get_params(deep=False).items()
                if not name.startswith("param_")
            ]
        )
    )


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
