"""What learners share: kernels, fitted models that turn features into scores, and the rows to train on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, all_finite, as_floats, as_matrix, brief
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.core.parts import Fit, Held
from strategic_usage.solvers import kernels
from strategic_usage.solvers.gathering import linear_scores
from strategic_usage.solvers.jit import jit
from strategic_usage.solvers.kernels import Formula, expansion

FeatureMap = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Linear:
    """Straight boundaries: the score is w·φ(x) + b, where φ is `feature_map` (rows to rows), if given."""

    feature_map: FeatureMap | None = None

    def __post_init__(self) -> None:
        if self.feature_map is not None and not callable(self.feature_map):
            raise InputError(f"A feature map must be a function, not {self.feature_map!r}.")

    @property
    def formula(self) -> Formula:
        return kernels.LINEAR, 0.0, 0.0, 1


@dataclass(frozen=True)
class Threshold:
    """A threshold on one feature: the score is x + θ. A model is `LinearModel([1], θ)`, of norm |θ|."""

    @property
    def formula(self) -> Formula:
        return Linear().formula


@dataclass(frozen=True)
class RBF:
    """The Gaussian kernel, K(a, b) = exp(−γ‖a − b‖²). A larger γ lets a boundary bend more tightly."""

    gamma: float

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, 0, above=True)

    @property
    def formula(self) -> Formula:
        return kernels.RBF, float(self.gamma), 0.0, 1


@dataclass(frozen=True)
class Polynomial:
    """The polynomial kernel, K(a, b) = (γ·a·b + constant)^degree."""

    degree: int = 2
    gamma: float = 1.0
    constant: float = 1.0

    def __post_init__(self) -> None:
        check_count("The degree", self.degree, 1)
        check_number("gamma", self.gamma, 0, above=True)
        check_number("The constant", self.constant, 0)

    @property
    def formula(self) -> Formula:
        return kernels.POLYNOMIAL, float(self.gamma), float(self.constant), int(self.degree)


Kernel = Linear | Threshold | RBF | Polynomial


LEAST_PROBABILITY = 1e-15
_ROUNDING = 1e-16


def mapped(x: Floats, feature_map: FeatureMap | None) -> Floats:
    """The rows under a feature map, if there is one."""
    if feature_map is None:
        return x
    features = as_matrix(feature_map(x))
    if len(features) != len(x):
        raise InputError(f"The feature map turned {len(x)} rows into {len(features)}.")
    return features


def check_width(x: Floats, width: int) -> None:
    """Require as many features as a model takes."""
    if x.shape[1] != width:
        raise InputError(f"The model takes {width} features, but the rows have {x.shape[1]}.")


@dataclass(frozen=True, eq=False, init=False)
class LinearModel:
    """A model whose score is weights·φ(x) + bias, where φ is `feature_map`, if given."""

    weights: Floats
    bias: float
    feature_map: FeatureMap | None

    __repr__ = brief

    def __init__(self, weights: Any, bias: float = 0.0, feature_map: FeatureMap | None = None) -> None:
        numbers = as_floats("A model's weights and bias", np.concatenate((weights, bias), axis=None))
        if not np.isfinite(numbers).all():
            raise InputError("A model's weights and bias must be finite.")
        vars(self).update(weights=numbers[:-1], bias=float(numbers[-1]), feature_map=feature_map)

    def decision_function(self, x: Any) -> Floats:
        """The score of each row of `x`. One above the market's tolerance is an approval."""
        features = as_floats("Features", x)
        if features.ndim != 2 or not features.size or self.feature_map is not None:
            features = mapped(as_matrix(features), self.feature_map)
        check_width(features, len(self.weights))
        scores = linear_scores(features, self.weights, self.bias)
        if not all_finite(scores):  # Cheaper than reading the features twice.
            as_matrix(features)  # Names the cell that is at fault.
        return scores


@dataclass(frozen=True, eq=False)
class KernelModel:
    """A model whose score is Σₖ coefficients[k]·K(centres[k], x) + bias."""

    kernel: RBF | Polynomial
    centres: Floats
    coefficients: Floats
    bias: float

    __repr__ = brief

    def decision_function(self, x: Any) -> Floats:
        """The score of each row of `x`. One above the market's tolerance is an approval."""
        x, columns = as_matrix(x), np.array(np.transpose(self.centres), np.float64, order="C")
        check_width(x, len(columns))
        coefficients = np.array(self.coefficients, np.float64)
        if coefficients.shape != columns.shape[1:]:
            raise InputError("A kernel model needs one coefficient for each centre.")
        return expansion(self.kernel.formula, columns, coefficients, float(self.bias), x)


@dataclass(frozen=True, eq=False)
class EstimatorModel:
    """A fitted `classifier`: its log-odds or else its decision function, less `threshold`; or else ±1."""

    classifier: Any
    threshold: float
    by_odds: bool

    def decision_function(self, x: Any) -> Floats:
        x = as_matrix(x)
        if self.by_odds:
            bad, good = np.asarray(self.classifier.predict_proba(x), np.float64).clip(LEAST_PROBABILITY).T
            return np.log(good / bad) - self.threshold
        if hasattr(self.classifier, "decision_function"):
            return np.asarray(self.classifier.decision_function(x), np.float64) - self.threshold
        return np.where(self.classifier.predict(x) == 1, 1.0, -1.0)


def rows_that_count(held: Held, y: Floats, ridge: float) -> Indices:
    """The remembered rows, or none unless they hold both classes.

    Rows are left out whose weights have faded below the rounding of each class's total, and of the `ridge`.
    Under a discount, a long history is mostly such rows.
    """
    assert held.weights is not None
    return _not_faded(held.seen.nonzero()[0], held.weights, y, ridge)


@jit
def _not_faded(rows: Indices, weights: Floats, y: Floats, ridge: float) -> Indices:
    good, bad, count = 0.0, 0.0, 0
    for row in rows:
        good, bad = good + weights[row] * (1 + y[row]), bad + weights[row] * (1 - y[row])
    least = _ROUNDING * min(good, bad, ridge)
    for row in rows:
        rows[count] = row
        count += weights[row] > least
    return rows[: count if good and bad else 0]


def kept(last: Fit | None) -> Fit:
    """The answer of a learner that cannot train: the fit that it has."""
    if last is None:
        raise InputError("This learner needs both good and bad users to start from.")
    return last
