"""Weighted logistic regression by a warm-started Newton method.

Minimises ½‖w‖² + Σᵢ cᵢ·log(1 + e^(−yᵢ(w·xᵢ + b))). Gradients are exact, and they alone decide the
answer. A Hessian costs many gradients and only sets the pace, so it is taken on a sample of the rows
and then reused, with L-BFGS corrections, for as long as the steps shrink quickly.
"""

from typing import NamedTuple

import numpy as np

from strategic_usage.solvers.cholesky import dot, solve_backward, solve_forward
from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats, Indices
from strategic_usage.solvers.rows import fetch_ahead, packed

_ROUNDING = 1e-6  # A full Newton step this small that does not shrink is rounding error.
_SAMPLE_PER_FEATURE = 160
_EXACT = 10**9  # A sample this large leaves out only rows of no curvature to speak of.
_SHORT = 0.1  # Over a step this short, in scores, the objective is nearly quadratic.
_MOST_HESSIANS = 1000  # A class with weights of 1e-300 puts b at 690, and Newton walks there.
_CACHE, _MOST_PACKED = 2**25, 2**28  # Bytes.
_BLOCK = 64
_HESSIAN_CELLS = 2**19


class _Problem(NamedTuple):
    x: Floats
    rows: Indices
    signs: Floats
    costs: Floats
    origin: Floats  # θ is w and the score at this point, which keeps the Hessian well conditioned.


def fit_logistic(
    x: Floats, rows: Indices, signs: Floats, costs: Floats, weights: Floats, bias: float, accuracy: float
) -> tuple[Floats, float, bool]:
    """From `weights` and `bias`, find the optimal ones for `x[rows]`, and say whether they are.

    `accuracy` bounds the error in w, and in a typical score.
    """
    if x.nbytes > _CACHE and len(rows) < 0.8 * len(x) and len(rows) * x[0].nbytes < _MOST_PACKED:
        x, rows = packed(x, rows), np.arange(len(rows))  # Memory delivers the gaps between rows too.
    origin = x[rows[:: 1 + len(rows) // 32]].mean(axis=0)
    problem, theta = _Problem(x, rows, signs, costs, origin), np.append(weights, bias + origin @ weights)
    scores, gradient = np.empty(len(rows)), np.empty(len(theta))
    _differentiate(problem, theta, scores, gradient)
    if _worse_than_zero(problem, theta, scores):  # Such a start is saturated, where Newton crawls.
        theta[:] = 0
        _differentiate(problem, theta, scores, gradient)
    sample, before, converged = _SAMPLE_PER_FEATURE * len(theta), np.inf, False
    for _ in range(_MOST_HESSIANS):
        factor, curvature = _hessian_factor(problem, scores, sample)
        size = _descend(problem, factor, curvature, accuracy, theta, scores, gradient)
        converged = size < accuracy or (sample > _EXACT and before <= size < _ROUNDING)
        if converged or not np.isfinite(size):
            break
        before = size
        if size < _SHORT:  # Slow though near the optimum, so the sample is to blame.
            sample = min(8 * sample, 2 * _EXACT)
    return theta[:-1], float(theta[-1] - origin @ theta[:-1]), converged


def _hessian_factor(problem: _Problem, scores: Floats, sample: int) -> tuple[Floats, float]:
    """R with RᵀR near the Hessian, and the sum of the rows' curvatures."""
    picked, curvatures, total = _sample_by_curvature(problem, scores, sample)
    width = len(problem.origin) + 1
    hessian, size = np.zeros((width, width)), max(_HESSIAN_CELLS // width, 2 * width)
    for start in range(0, len(picked), size):
        block = _scaled_rows(problem, picked[start : start + size], curvatures[start : start + size])
        hessian += block.T @ block
    diagonal = hessian.ravel()[:: width + 1]
    diagonal[:-1] += 1
    diagonal[-1] = max(diagonal[-1], 1e-305)
    diagonal *= 1 + 1e-12  # Collinear columns of a huge scale would drown the ridge in rounding.
    return np.ascontiguousarray(np.linalg.cholesky(hessian, upper=True)), max(total, 1e-305)


@jit
def _worse_than_zero(problem: _Problem, theta: Floats, scores: Floats) -> bool:
    """Whether a lower bound on the objective at θ exceeds its value at 0."""
    excess = dot(theta, theta, len(theta) - 1) / 2
    for i in range(len(scores)):
        excess += problem.costs[i] * (max(-problem.signs[i] * scores[i], 0.0) - np.log(2))
    return excess > 0


@jit
def _sample_by_curvature(problem: _Problem, scores: Floats, sample: int) -> tuple[Indices, Floats, float]:
    """Every row of large curvature, and evenly spaced others that stand for those between them."""
    curvatures, total = np.empty(len(scores)), 0.0
    for i in range(len(scores)):
        odds = exp_negative(abs(scores[i]))
        curvatures[i] = problem.costs[i] * odds / (1 + odds) ** 2
        total += curvatures[i]
    quantum = total / sample
    picked, count, passed = np.empty(len(scores), np.int64), 0, 0.0
    for i in range(len(scores)):
        curvature = curvatures[i]
        passed += curvature if curvature < quantum else 0.0
        if curvature >= quantum or passed >= quantum:
            passed -= quantum if curvature < quantum else 0.0
            picked[count], curvatures[count] = problem.rows[i], max(curvature, quantum)
            count += 1
    return picked[:count], curvatures[:count], total


@jit
def _scaled_rows(problem: _Problem, picked: Indices, curvatures: Floats) -> Floats:
    x, origin = problem.x, problem.origin
    block = np.empty((len(picked), len(origin) + 1))
    for i in range(len(picked)):
        fetch_ahead(x, picked, i)
        row, scale = picked[i], np.sqrt(curvatures[i])
        for feature in span(0, len(origin)):
            block[i, feature] = scale * (x[row, feature] - origin[feature])
        block[i, len(origin)] = scale
    return block


@jit_inner
def _slope(sign: float, score: float) -> float:
    """Of one row's loss, with respect to its score."""
    odds = exp_negative(abs(score))
    return -sign * (odds if sign * score > 0 else 1.0) / (1 + odds)


@jit
def _differentiate(problem: _Problem, theta: Floats, scores: Floats, gradient: Floats) -> None:
    """Scores and gradient at θ, in one pass.

    The loop that scores a block of rows also adds the last block's to the gradient: those are still
    in the cache, so that work fills the wait for memory.
    """
    x, rows, signs, costs, origin = problem
    width, last = len(origin), len(rows) - 1
    bias, slopes, total = theta[width] - dot(origin, theta, width), np.zeros(_BLOCK), 0.0
    for k in range(width):
        gradient[k] = theta[k]
    for start in range(0, len(rows) + _BLOCK, _BLOCK):
        for i in range(start, min(start + _BLOCK, len(rows) + _BLOCK), 2):  # Two rows share the overhead.
            fetch_ahead(x, rows, i)
            fetch_ahead(x, rows, i + 1)
            here, there = min(i, last), min(i + 1, last)
            row, other, score, other_score = rows[here], rows[there], bias, bias
            behind, also_behind = rows[max(i - _BLOCK, 0)], rows[min(max(i + 1 - _BLOCK, 0), last)]
            slope, other_slope = slopes[i - start], slopes[i + 1 - start] * (i - _BLOCK < last)
            for k in span(0, width):
                score += x[row, k] * theta[k]
                other_score += x[other, k] * theta[k]
                gradient[k] += x[behind, k] * slope + x[also_behind, k] * other_slope
            scores[here], scores[there] = score, other_score
        first = np.uint64(start)
        for i in span(0, max(0, min(_BLOCK, len(rows) - start))):
            slopes[i] = costs[first + i] * _slope(signs[first + i], scores[first + i])
            total += slopes[i]
    for k in range(width):
        gradient[k] -= total * origin[k]
    gradient[width] = total


@jit_inner
def _move(vector: Floats, share: float, step: Floats) -> None:
    for k in range(len(vector)):
        vector[k] += share * step[k]


@jit
def _descend(
    problem: _Problem,
    factor: Floats,
    curvature: float,
    accuracy: float,
    theta: Floats,
    scores: Floats,
    gradient: Floats,
) -> float:
    """Take steps with one Hessian while they shrink quickly. Returns an estimate of the error left."""
    width, size = len(theta), np.inf
    patience = 2 + width // 16  # The steps that a new Hessian would cost.
    most = 10 + 2 * patience
    steps, changes = np.zeros((most, width)), np.zeros((most, width))
    shares, before = np.empty(most), np.empty(len(scores))
    for t in range(most):
        step, change = steps[t], changes[t]
        _move(step, -1.0, gradient)
        for old in range(t - 1, -1, -1):
            shares[old] = dot(steps[old], step, width) / dot(steps[old], changes[old], width)
            _move(step, -shares[old], changes[old])
        solve_forward(factor, width, step)
        solve_backward(factor, width, step)
        for old in range(t):
            back = dot(changes[old], step, width) / dot(steps[old], changes[old], width)
            _move(step, shares[old] - back, steps[old])

        last, size = size, np.sqrt(abs(dot(gradient, step, width)) / curvature + dot(step, step, width - 1))
        # After steps that shrank steadily, this one leaves a known fraction of itself.
        left = size * min(max(size / last, 0.1), 1.0) if t else size
        if left < accuracy:
            _move(theta, 1.0, step)
            return left
        if t > patience and size > 0.6 * last:
            break
        length = min(1.0, 1e3 / size)  # Where every row is saturated, the Hessian knows no bound.
        for k in range(width):
            step[k] *= length
        _move(change, -1.0, gradient)
        for i in range(len(scores)):
            before[i] = scores[i]
        downhill = dot(gradient, step, width)
        _move(theta, 1.0, step)
        _differentiate(problem, theta, scores, gradient)
        # A short step descends unless it overshoots by much.
        if dot(gradient, step, width) > (-0.5 * downhill if size < _SHORT else 0.0):
            share = _lowest_point(problem, theta, step, before, scores)
            if share < 0.7:
                _move(theta, share - 1, step)
                _differentiate(problem, theta, scores, gradient)
                _move(step, share - 1, step)
        _move(change, 1.0, gradient)
        if not dot(step, change, width) > 0 or size > 30:
            break
    return size


@jit_inner
def _lowest_point(problem: _Problem, end: Floats, step: Floats, before: Floats, after: Floats) -> float:
    """A share of `step`, which led to `end`, at which the objective still falls; from scores alone."""
    width, share = len(end) - 1, 0.75
    for _ in range(60):
        slope = dot(end, step, width) + (share - 1) * dot(step, step, width)
        for i in range(len(before)):
            moved = after[i] - before[i]
            slope += problem.costs[i] * moved * _slope(problem.signs[i], before[i] + share * moved)
        if slope <= 0:
            break
        share *= 0.6
    return share
