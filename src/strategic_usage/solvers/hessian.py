"""The Cholesky factor of the logistic objective's Hessian, estimated from a sample of the rows.

Rows are drawn in proportion to their curvature, as in Xu, Yang, Roosta-Khorasani, Ré and Mahoney (2016),
"Sub-sampled Newton methods with non-uniform sampling", but at even spacing, so that nothing is random.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.blas import one_blas_thread
from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import jit, span
from strategic_usage.solvers.kernels import Floats, Indices
from strategic_usage.solvers.log_loss import Problem, sum_in_parts
from strategic_usage.solvers.sketch import whole_vectors

_LEAST_CURVATURE = 1e-305
_BLOCK_CELLS = 2**16  # Of scaled rows at a time, which then stay in the cache.
_FRACTION_BITS = 32  # Rows' chances add up in fixed point, which is exact and quick.
_SPARSE = 0.1  # Below this density, skipping zeros beats BLAS.
_FEW_CELLS = 20_000  # With no more, single precision saves less than checking it costs.
_SINGLE_PIVOT = 2e-5  # A pivot below this share of its diagonal entry is blurred in single precision.
_NUDGE = 1 + 1e-12  # Collinear columns of a huge scale would drown the ridge in rounding.


class Hessian(NamedTuple):
    factor: Floats  # R, with RᵀR near the Hessian.
    curvature: float  # The sum of all the rows'.
    spread: float  # The mean of 1 + ‖row − origin‖², weighted by curvature.


def estimate_hessian(problem: Problem, scores: Floats, sample: int, precise: bool) -> Hessian:
    """From about `sample` rows. With many, single precision is tried first, unless `precise`."""
    picked, scales, total = _sample(problem.rows, problem.costs, scores, sample)
    with one_blas_thread(), np.errstate(all="ignore"):
        if problem.density < _SPARSE:
            return _factor(_sparse_gram(problem.x, problem.origin, picked, scales), total)
        if not precise and len(picked) * len(problem.origin) > _FEW_CELLS:
            with suppress(np.linalg.LinAlgError):
                hessian = _factor(_dense_gram(problem, picked, scales, np.float32), total)
                columns = hessian.factor.T
                if (columns.diagonal() ** 2 > _SINGLE_PIVOT * np.vecdot(columns, columns)).all():
                    return hessian
        return _factor(_dense_gram(problem, picked, scales, np.float64), total)


def _factor(gram: Floats, total: float) -> Hessian:
    """Of total × gram plus the ridge. Only the upper triangle is read, and `gram` is spent."""
    spread = _add_ridge(gram, total)
    return Hessian(np.ascontiguousarray(np.linalg.cholesky(gram, upper=True), np.float64), total, spread)


@jit
def _add_ridge(gram: Floats, total: float) -> float:
    """Turn `gram` into the Hessian, and return the trace that it had."""
    trace, bias = 0.0, len(gram) - 1
    for i in range(len(gram)):
        trace += gram[i, i]
        for j in span(i, len(gram)):
            gram[i, j] *= total
        gram[i, i] = _NUDGE * (max(gram[i, i], _LEAST_CURVATURE) if i == bias else gram[i, i] + 1)
    return max(trace, 1.0)


def _dense_gram(
    problem: Problem, picked: Indices, scales: Floats, precision: type[np.floating[Any]]
) -> Floats:
    width = len(problem.origin) + 1
    size = max(_BLOCK_CELLS // width, 2 * width)
    x = problem.sketch if len(problem.sketch) and precision is np.float32 else problem.x

    def gram_of(part: slice) -> Floats:
        rows, gram = picked[part], np.zeros((width, width))
        room = np.zeros((min(size, len(rows)), whole_vectors(width)), precision)
        for start in range(0, len(rows), size):
            block = room[: len(rows) - start]
            _scale_rows(x, problem.origin, rows[start:], scales[part][start:], block)
            gram += (block.T @ block)[:width, :width]
        return gram

    return sum_in_parts(gram_of, len(picked), width)


@jit
def _sparse_gram(x: Floats, origin: Floats, picked: Indices, scales: Floats) -> Floats:
    """The upper triangle, from the few cells that differ from the origin's, as with categories."""
    width = len(origin) + 1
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
def _sample(rows: Indices, costs: Floats, scores: Floats, sample: int) -> tuple[Indices, Floats, float]:
    """Every row of large curvature, and evenly spaced others that stand for those between them.

    Returns the rows; for each, the root of the share of all curvature that it stands for; and that total.
    """
    scales, total = np.empty(len(scores)), _LEAST_CURVATURE
    for i in span(0, len(scores)):
        odds = exp_negative(abs(scores[i]))
        scales[i] = costs[i] * odds / ((1 + odds) * (1 + odds))
        total += scales[i]
    picked, count, passed = np.empty(len(scores), np.int64), 0, 0
    for i in span(0, len(scores)):
        share = scales[i] / total
        picked[count], scales[count] = rows[i], share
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
