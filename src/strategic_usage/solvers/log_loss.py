"""The logistic objective ½‖w‖² + Σᵢ cᵢ·log(1 + e^(−yᵢ(w·xᵢ + b))): its data, and passes over them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.cholesky import dot
from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats, Indices
from strategic_usage.solvers.sketch import Singles
from strategic_usage.solvers.threads import each

_STREAMS = 8  # Rows read at once, from as many parts of the table: memory delivers them faster so.
_BLOCK = 16  # Rows that are scored, and then added to the gradient while they are still in the cache.
_SUBTOTAL = 512  # Rows summed in the table's own precision.
_PART_CELLS = 2**18  # A pass is cut into parts of about this size, for threads to share.
_MOST_PARTS = 16
_TYPICAL_ROWS = 15


class Problem(NamedTuple):
    """θ stands for w followed by the score at `origin`, which keeps the Hessian well conditioned.

    `origin` is the median of a few rows, and `density` the share of their cells that differ from it.
    """

    x: Floats
    sketch: Singles
    rows: Indices
    signs: Floats
    costs: Floats
    origin: Floats
    density: float


class Point(NamedTuple):
    """A value of θ, with the rows' scores and the objective's gradient there."""

    theta: Floats
    scores: Floats
    gradient: Floats


def pose(x: Floats, sketch: Singles, y: Floats, rows: Indices, weights: Floats, strength: float) -> Problem:
    """The problem on `x[rows]`, with the costs `strength * weights[rows]`."""
    size = len(rows) + -len(rows) % _BLOCK
    typical = x[rows[:: 1 + len(rows) // _TYPICAL_ROWS]]
    typical.sort(axis=0)
    origin = typical[len(typical) // 2]
    density = np.count_nonzero(typical != origin) / typical.size
    problem = Problem(x, sketch, np.empty(size, np.int64), np.empty(size), np.empty(size), origin, density)
    _deal(problem, y, rows, weights, strength)
    return problem


@jit
def _deal(problem: Problem, y: Floats, rows: Indices, weights: Floats, strength: float) -> None:
    """Take a row from each stream in turn, and fill the last block with rows that cost nothing."""
    length = len(problem.rows) // _STREAMS
    for i in range(length):
        for stream in range(_STREAMS):
            place, source = np.uint64(i * _STREAMS + stream), stream * length + i
            row = np.uint64(rows[np.uint64(min(source, len(rows) - 1))])
            problem.rows[place], problem.signs[place] = row, y[row]
            problem.costs[place] = strength * weights[row] if source < len(rows) else 0.0


@jit_inner
def slope(sign: float, score: float) -> float:
    """Of one row's loss, with respect to its score."""
    odds = exp_negative(abs(score))
    return -sign * (odds if sign * score > 0 else 1.0) / (1 + odds)


def sum_in_parts(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term` over parts of the rows. A part is much larger than a Hessian of this width."""
    count = min(rows * width // max(_PART_CELLS, 4 * width**2), _MOST_PARTS)
    if count < 2:
        return term(slice(0, rows))
    size = _BLOCK * (1 + rows // (_BLOCK * count))
    first, *others = each(term, [slice(start, start + size) for start in range(0, rows, size)])
    return sum(others, first)


def differentiate(problem: Problem, roughly: bool, theta: Floats, scores: Floats) -> Point:
    """One pass over the rows, or `roughly`, over their sketch. It writes over `scores`."""
    x = problem.sketch if roughly else problem.x

    def gradient_of(part: slice) -> Floats:
        gradient = np.empty(len(theta))
        rows = problem.rows, problem.signs, problem.costs
        _gradient_of_part(x, problem.origin, *rows, part.start, part.stop, theta, scores, gradient)
        return gradient

    return Point(theta, scores, sum_in_parts(gradient_of, len(scores), len(theta)))


@jit
def _gradient_of_part(
    x: NDArray[Any],
    origin: Floats,
    rows: Indices,
    signs: Floats,
    costs: Floats,
    begin: int,
    end: int,
    theta: Floats,
    scores: Floats,
    gradient: Floats,
) -> None:
    """The sum of slope × row from `begin` to `end`, and those rows' scores. The first part has the ridge."""
    rows, signs, costs, scores = rows[begin:end], signs[begin:end], costs[begin:end], scores[begin:end]
    width = len(origin)
    bias = theta[width] - dot(origin, theta, width)
    weights, subtotal = np.zeros(x.shape[1], x.dtype), np.zeros(x.shape[1], x.dtype)
    slopes, total, zero = np.zeros(_BLOCK, x.dtype), 0.0, x.dtype.type(0)
    for k in range(width):
        weights[k], gradient[k] = theta[k], 0.0 if begin else theta[k]
    for start in range(0, len(rows), _BLOCK):
        for i in range(start, start + _BLOCK, _STREAMS):
            for early in range(_STREAMS // 2):  # Half here and half below, so that memory is never idle.
                fetch_ahead(x, rows, i + early)
            r0, r1, r2, r3, r4, r5, r6, r7 = _eight(rows, i)
            a = b = c = d = e = f = g = h = zero
            for k in span(0, len(weights)):
                w = weights[k]
                a, b, c, d = a + w * x[r0, k], b + w * x[r1, k], c + w * x[r2, k], d + w * x[r3, k]
                e, f, g, h = e + w * x[r4, k], f + w * x[r5, k], g + w * x[r6, k], h + w * x[r7, k]
            for stream, product in enumerate((a, b, c, d, e, f, g, h)):
                scores[np.uint64(i + stream)] = product + bias
        first = np.uint64(start)
        for j in span(0, len(slopes)):
            slopes[j] = costs[first + j] * slope(signs[first + j], scores[first + j])
            total += slopes[j]
        for i in range(start, start + _BLOCK, _STREAMS):
            for late in range(_STREAMS // 2, _STREAMS):
                fetch_ahead(x, rows, i + late)
            r0, r1, r2, r3, r4, r5, r6, r7 = _eight(rows, i)
            a, b, c, d, e, f, g, h = _eight(slopes, i - start)
            for k in span(0, len(weights)):
                half = a * x[r0, k] + b * x[r1, k] + c * x[r2, k] + d * x[r3, k]
                subtotal[k] += half + e * x[r4, k] + f * x[r5, k] + g * x[r6, k] + h * x[r7, k]
        if start % _SUBTOTAL == 0 or start + _BLOCK == len(rows):
            for k in range(width):
                gradient[k] += subtotal[k]
                subtotal[k] = zero
    for k in range(width):
        gradient[k] -= total * origin[k]
    gradient[width] = total


@jit_inner
def _eight(v: NDArray[Any], i: int) -> tuple[Any, ...]:
    return v[i], v[i + 1], v[i + 2], v[i + 3], v[i + 4], v[i + 5], v[i + 6], v[i + 7]


def better_constant(problem: Problem, point: Point) -> float | None:
    """The best score to give every row alike, if that surely has a lower objective than `point`."""
    good, bad, at_least = _costs(problem.signs, problem.costs, point.theta, point.scores)
    if not (good and bad):  # A tiny C can round a faded class's costs to 0.
        return None
    less, more = sorted((good, bad))
    gap = math.log(more) - math.log(less)
    objective = less * gap + (less + more) * math.log1p(less / more)
    return math.copysign(gap, good - bad) if at_least > objective else None


@jit
def _costs(signs: Floats, costs: Floats, theta: Floats, scores: Floats) -> tuple[float, float, float]:
    """The good rows' total cost, the bad rows', and a lower bound on the objective."""
    good, bad, at_least = 0.0, 0.0, dot(theta, theta, len(theta) - 1) / 2
    for i in span(0, len(scores)):
        good += costs[i] * (signs[i] > 0)
        bad += costs[i] * (signs[i] < 0)
        at_least += costs[i] * max(-signs[i] * scores[i], 0.0)
    return good, bad, at_least
