"""The Cholesky factor of the logistic objective's Hessian, estimated from a sample of the rows.

Rows are drawn in proportion to their curvature, as in Xu, Yang, Roosta-Khorasani, Ré and Mahoney (2016),
"Sub-sampled Newton methods with non-uniform sampling", but at even spacing, so that nothing is random.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.blas import one_blas_thread
from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import jit, span
from strategic_usage.solvers.kernels import Floats, Indices
from strategic_usage.solvers.log_loss import Problem, whole_vectors

_LEAST_CURVATURE = 1e-305
_BLOCK_CELLS = 2**16  # Of scaled rows at a time, which then stay in the cache.
_FRACTION_BITS = 32  # Rows' chances add up in fixed point, which is exact and quick.
_SPARSE = 0.1  # Below this density, skipping zeros beats BLAS.
_SINGLE_PIVOT = 2e-5  # A pivot below this share of its diagonal entry is blurred in single precision.
_NUDGE = 1 + 1e-12  # Collinear columns of a huge scale would drown the ridge in rounding.


def hessian_factor(problem: Problem, scores: Floats, sample: int, precise: bool) -> tuple[Floats, float]:
    """R with RᵀR near the Hessian, from about `sample` rows, and the sum of all the rows' curvatures.

    Single precision is tried first, unless `precise`.
    """
    picked, scales, total = _sample(problem, scores, sample)
    with one_blas_thread(), np.errstate(all="ignore"):
        if problem.density < _SPARSE:
            return _factor(_sparse_gram(problem, picked, scales), total), total
        if not precise:
            with suppress(np.linalg.LinAlgError):
                factor = _factor(_dense_gram(problem, picked, scales, np.float32), total)
                if (factor.diagonal() ** 2 > _SINGLE_PIVOT * np.vecdot(factor.T, factor.T)).all():
                    return factor, total
        return _factor(_dense_gram(problem, picked, scales, np.float64), total), total


def _factor(gram: Floats, total: float) -> Floats:
    """Of total × gram plus the ridge. Only the upper triangle is read, and `gram` is spent."""
    gram *= total
    diagonal = gram.ravel()[:: len(gram) + 1]
    diagonal[:-1] += 1
    diagonal[-1] = max(diagonal[-1], _LEAST_CURVATURE)
    diagonal *= _NUDGE
    return np.ascontiguousarray(np.linalg.cholesky(gram, upper=True), np.float64)


def _dense_gram(
    problem: Problem, picked: Indices, scales: Floats, precision: type[np.floating[Any]]
) -> Floats:
    width = len(problem.origin) + 1
    size = max(_BLOCK_CELLS // width, 2 * width)
    gram, room = np.zeros((width, width)), np.zeros((min(size, len(picked)), whole_vectors(width)), precision)
    x = problem.sketch if len(problem.sketch) and precision is np.float32 else problem.x
    for start in range(0, len(picked), size):
        block = room[: len(picked) - start]
        _scale_rows(x, problem.origin, picked[start:], scales[start:], block)
        gram += (block.T @ block)[:width, :width]
    return gram


@jit
def _sparse_gram(problem: Problem, picked: Indices, scales: Floats) -> Floats:
    """The upper triangle, from the few cells that differ from the origin's, as with categories."""
    x, origin, width = problem.x, problem.origin, len(problem.origin) + 1
    gram, places, values = np.zeros((width, width)), np.empty(width, np.uint64), np.empty(width)
    for i in range(len(picked)):
        row, count = np.uint64(picked[i]), 0
        for feature in span(0, len(origin)):
            if x[row, feature] != origin[feature]:
                places[count], values[count] = feature, scales[i] * (x[row, feature] - origin[feature])
                count += 1
        places[count], values[count] = len(origin), scales[i]
        for a in span(0, count + 1):
            for b in span(a, count + 1):
                gram[places[a], places[b]] += values[a] * values[b]
    return gram


@jit
def _sample(problem: Problem, scores: Floats, sample: int) -> tuple[Indices, Floats, float]:
    """Every row of large curvature, and evenly spaced others that stand for those between them.

    Returns the rows; for each, the root of the share of all curvature that it stands for; and that total.
    """
    scales, total = np.empty(len(scores)), _LEAST_CURVATURE
    for i in span(0, len(scores)):
        odds = exp_negative(abs(scores[i]))
        scales[i] = problem.costs[i] * odds / ((1 + odds) * (1 + odds))
        total += scales[i]
    picked, count, passed = np.empty(len(scores), np.int64), 0, 0
    for i in span(0, len(scores)):
        share = scales[i] / total
        picked[count], scales[count] = problem.rows[i], share
        passed += int(min(share * sample, 1.0) * 2**_FRACTION_BITS)
        count = passed >> _FRACTION_BITS  # It rises by one at most, and only then is this row kept.
    for i in span(0, count):
        scales[i] = np.sqrt(max(scales[i], 1 / sample))
    return picked[:count], scales[:count], total


@jit
def _scale_rows(
    x: NDArray[Any], origin: Floats, picked: Indices, scales: Floats, block: NDArray[Any]
) -> None:
    for i in range(len(block)):
        fetch_ahead(x, picked, i)
        row, scale = picked[i], scales[i]
        for feature in span(0, len(origin)):
            block[i, feature] = scale * (x[row, feature] - origin[feature])
        block[i, len(origin)] = scale
