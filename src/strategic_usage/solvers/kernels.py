"""Kernel values and kernel expansions, a block of points at a time.

Points are stored as columns, so that the innermost loop runs over points and vectorises however
few the features are. A value then costs about as much to compute as to fetch, so none is cached.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.jit import jit, span

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

Formula: TypeAlias = tuple[int, float, float, int]
"""A kernel as compiled code takes it: kind, γ, constant and degree."""

LINEAR, RBF, POLYNOMIAL = range(3)
WORK_PER_CALL = 500_000_000
"""Multiplications after which compiled code returns to Python, where Ctrl-C is noticed."""

_BLOCK = 256


@jit
def similarities(formula: Formula, points: Floats, p: int, others: Floats, count: int, out: Floats) -> None:
    """out[i] = K(points[:, p], others[:, i]) for i < count."""
    kind, gamma, constant, degree = formula
    for i in span(0, count):
        out[i] = 0.0
    for feature in span(0, len(points)):
        value = points[feature, p]
        if kind == RBF:
            for i in span(0, count):
                out[i] += (others[feature, i] - value) * (others[feature, i] - value)
        else:
            for i in span(0, count):
                out[i] += others[feature, i] * value
    if kind == RBF:
        for i in span(0, count):
            out[i] = exp_negative(gamma * out[i])
    elif kind == POLYNOMIAL:
        for i in span(0, count):
            out[i] = (gamma * out[i] + constant) ** degree


@jit
def expand(
    formula: Formula, centres: Floats, coefficients: Floats, bias: float, points: Floats, out: Floats
) -> None:
    """out[i] = bias + Σₖ coefficients[k]·K(centres[:, k], points[:, i])."""
    values = np.empty(len(out))
    for i in range(len(out)):
        out[i] = bias
    for k in range(len(coefficients)):
        similarities(formula, centres, k, points, len(out), values)
        coefficient = coefficients[k]
        for i in range(len(out)):
            out[i] += coefficient * values[i]


@jit
def _expand_rows(
    formula: Formula, centres: Floats, coefficients: Floats, bias: float, x: Floats, out: Floats
) -> None:
    block = np.empty((x.shape[1], _BLOCK))
    for start in range(0, len(x), _BLOCK):
        rows = x[start : start + _BLOCK]
        for feature in range(x.shape[1]):
            for i in range(len(rows)):
                block[feature, i] = rows[i, feature]
        expand(formula, centres, coefficients, bias, block, out[start : start + _BLOCK])


def expansion(formula: Formula, centres: Floats, coefficients: Floats, bias: float, x: Floats) -> Floats:
    """The scores of the rows of `x`, which is read-only, under a kernel expansion."""
    scores = np.empty(len(x))
    size = _BLOCK * (1 + WORK_PER_CALL // (_BLOCK * (len(coefficients) + 1) * (x.shape[1] + 20)))
    for start in range(0, len(x), size):
        _expand_rows(
            formula, centres, coefficients, bias, x[start : start + size], scores[start : start + size]
        )
    return scores
