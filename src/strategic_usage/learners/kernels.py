"""The classes of model that a hard-margin learner can choose from."""

from collections.abc import Callable
from dataclasses import dataclass

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.solvers import kernels
from strategic_usage.solvers.kernels import Formula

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
