"""The paper's learner: a model with zero loss on everyone remembered."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError, NotSeparableError, TooCloseError, check_choice
from strategic_usage.core.parts import Context, Fit, Held, Learner, Model
from strategic_usage.core.population import Population
from strategic_usage.learners.models import Kernel, KernelModel, Linear, LinearModel, Threshold, mapped
from strategic_usage.solvers import hard_margin as solver
from strategic_usage.solvers.jit import jit

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class HardMargin(Learner):
    """The paper's learner: finds, exactly, a model with label × score ≥ 1 on every remembered user.

    Args:
        kernel: The class of models.
        bias: "free" leaves b out of the norm, as libsvm does; "penalised" is the feature map (x, 1).
        select: Which zero-loss model to take: that of "least-norm", or of "least-change" from the last.
        loss_function: "hinge", or "zero-one", under which any model on the right side is kept.
        sticky: Whether to keep a model while it has zero loss. The paper's guarantees need this.

    >>> import strategic_usage as su
    >>> service = su.Service(HardMargin(), start=su.Rows([0, 1]))
    >>> model = next(su.play(su.Market(su.Population([1, 5], [-1, 1]), [service]))).models[0]
    >>> model.decision_function([1, 3, 5]).round(6) + 0
    array([-1.,  0.,  1.])
    """

    kernel: Kernel = field(default_factory=Linear)
    bias: Literal["free", "penalised"] = "free"
    select: Literal["least-norm", "least-change"] = "least-norm"
    loss_function: Literal["hinge", "zero-one"] = "hinge"
    sticky: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise InputError(f"The kernel must be Linear, RBF, Polynomial or Threshold, not {self.kernel!r}.")
        check_choice("bias", self.bias, ("free", "penalised"))
        check_choice("selection", self.select, ("least-norm", "least-change"))
        check_choice("loss function", self.loss_function, ("hinge", "zero-one"))

    @property
    def weighted(self) -> bool:
        return False

    @property
    def finds_support(self) -> bool:
        return self.select == "least-norm"

    @property
    def exact(self) -> bool:
        return True

    @property
    def linear(self) -> bool:
        return self.kernel in (Linear(), Threshold())

    @property
    def thread_safe(self) -> bool:
        """Nothing is promised for a caller's own code: a feature map, or a subclass's `fit`."""
        return type(self).fit is HardMargin.fit and getattr(self.kernel, "feature_map", None) is None

    @property
    def self_contained(self) -> bool:
        return self.thread_safe and self.select == "least-norm"

    def check(self, population: Population, start: Model | None) -> None:
        if isinstance(self.kernel, Threshold) and population.x.shape[1] != 1:
            raise InputError(f"The threshold class needs one feature, not {population.x.shape[1]}.")
        if start is not None and self.select == "least-change":
            self._in_class(start)

    def loss(self, scores: Floats, y: Floats, tolerance: float) -> Floats:
        if self.loss_function != "hinge":
            return super().loss(scores, y, tolerance)
        loss = np.empty(len(y))
        _hinge(scores, y, tolerance, loss)
        return loss

    def keeps(self, fit: Fit, seen: Mask, context: Context) -> bool:
        return self.sticky and not _any_loss(self.loss(fit.scores, context.y, context.tolerance), seen)

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        base: LinearModel | KernelModel | None = None
        offset, warm = solver.NO_OFFSET, _NO_ROWS
        if last is not None and self.select == "least-change":
            base, offset = self._in_class(last.model), last.scores
        elif isinstance(self.kernel, Threshold):
            base, offset = LinearModel([1.0]), context.x.ravel()
        elif last is not None and last.support is not None:
            warm = last.support[held.seen[last.support]]
        try:
            found, scores = solver.separate(
                self.kernel.formula,
                self._features(context),
                context.y,
                held.seen.nonzero()[0],
                free_bias=self.bias == "free" and not isinstance(self.kernel, Threshold),
                offset=offset,
                warm=warm,
                guide=None if last is None else last.scores,
                accuracy=context.tolerance / 10,
            )
        except solver.Inseparable as failure:
            rows = _few(context.person[failure.rows])
            raise NotSeparableError(
                f"The remembered users cannot be separated, as rows {rows} conflict (counting from 0); "
                "use the logistic learner for such data."
            ) from None
        except solver.Unverified:
            otherwise = "" if _standardised(context.population.x) else ", or try standardising the features"
            raise TooCloseError(
                "The remembered users are too close to separate exactly, as they are when labels are noisy; "
                f"use the logistic learner for such data{otherwise}."
            ) from None
        except solver.SupportTooLarge:
            raise InputError(
                f"A hard margin would need more than {solver.MOST_SUPPORT:,} support rows, which is the "
                "limit; use the logistic learner for such data."
            ) from None
        return Fit(self._model(found, base), scores, frozen(found.support))

    def _features(self, context: Context) -> Floats:
        match self.kernel:
            case Threshold():  # Only the bias is learnt.
                return context.x[:, :0]
            case Linear(feature_map) if feature_map is not None:
                key = "mapped", id(feature_map)  # The map need not be hashable; holding it keeps its id.
                if key not in context.cache:
                    context.cache[key] = feature_map, mapped(context.x, feature_map)
                return context.cache[key][1]
        return context.x

    def _in_class(self, model: Model) -> LinearModel | KernelModel:
        match model:
            case KernelModel() if model.kernel == self.kernel:
                return model
            case LinearModel() if self.kernel == Linear(model.feature_map):
                return model
            case LinearModel(feature_map=None) if self.kernel == Threshold() and list(model.weights) == [1]:
                return model
        raise InputError(f"Least change needs to start from a model of the same class, {self.kernel!r}.")

    def _model(self, found: solver.Separator, base: LinearModel | KernelModel | None) -> Model:
        """The separator, added to the model that it is a change from."""
        bias = found.bias + (base.bias if base else 0.0)
        if isinstance(self.kernel, Threshold):
            return LinearModel([1.0], bias)
        if isinstance(self.kernel, Linear):
            weights = found.centres[:, 0] + (base.weights if isinstance(base, LinearModel) else 0.0)
            return LinearModel(weights, bias, self.kernel.feature_map)
        centres, coefficients = found.centres.T, found.coefficients
        if isinstance(base, KernelModel):
            centres, places = np.unique(np.vstack([base.centres, centres]), axis=0, return_inverse=True)
            coefficients = np.bincount(places, np.append(base.coefficients, coefficients)).astype(np.float64)
        return KernelModel(self.kernel, frozen(centres), frozen(coefficients), bias)


def _standardised(x: Floats) -> bool:
    """Whether the features are so near to mean 0 and spread 1 that rescaling them would not help."""
    sample = x[:: 1 + len(x) // 10_000]
    return bool(np.abs(sample.mean(axis=0)).max() < 0.5 and 0.5 < sample.std(axis=0).max() < 2)


def _few(rows: Indices) -> str:
    listed = ", ".join(map(str, rows[:6]))
    return listed if len(rows) <= 6 else f"{listed} and {len(rows) - 6} more"


@jit
def _hinge(scores: Floats, y: Floats, tolerance: float, loss: Floats) -> None:
    for i in range(len(y)):
        margin = y[i] * scores[i]
        loss[i] = 0.0 if margin >= 1 - tolerance else 1 - margin


@jit
def _any_loss(loss: Floats, seen: Mask) -> bool:
    count = 0
    for i in range(len(loss)):
        count += seen[i] & (loss[i] > 0)
    return count > 0
