"""Kernel values and kernel expansions, a block of points at a time.

Points are stored as columns, so that the innermost loop runs over points and vectorises however
few the features are. A value then costs about as much to compute as to fetch from main memory.
"""

import math
from typing import TypeAlias

import numpy as np

from strategic_usage.solvers.jit import Floats, Indices, jit, jit_in_order, span
from strategic_usage.solvers.threads import check_interrupt, in_parts

Formula: TypeAlias = tuple[int, float, float, int]
"""A kernel as compiled code takes it: kind, γ, constant and degree."""

LINEAR, RBF, POLYNOMIAL = range(3)

_BLOCK = 256
# Work is counted in multiplications. Threads share out the parts, and Ctrl-C is noticed between them.
_WORK_PER_VALUE, _WORK_PER_PART = 20, 20_000_000

_LOG2_E = math.log2(math.e)
_UNDERFLOW = 1021.0
_FRACTION_BITS = 52
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # Adding it leaves the nearest whole number in a float's lowest bits.

# (2^r − 1) / r for |r| ≤ ½, lowest power first: a Chebyshev fit, with an error under 2e-17.
_SERIES = (
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)


@jit_in_order
def exp_negative(z: float, rate: float = 1.0) -> float:
    """e^(−z) for z ≥ 0, as 2^n·2^r with a whole n. It is as accurate as the last digit of z allows.

    Unlike the library's, it vectorises. See Muller, Elementary Functions, 3rd edition (2016), for the range
    reduction and for Estrin's scheme.
    """
    halvings = z * (rate * _LOG2_E)
    rounded = _ROUNDER - halvings
    r = (_ROUNDER - rounded) - halvings
    c, square = _SERIES, r * r
    fourth = square * square
    # In three parts, none of which waits for another.
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * square
    middle = c[4] + c[5] * r + (c[6] + c[7] * r) * square
    high = c[8] + c[9] * r + c[10] * square
    power = 1 + r * (low + (middle + high * fourth) * fourth)
    bits = np.float64(power).view(np.int64) + (np.float64(rounded).view(np.int64) << _FRACTION_BITS)
    return np.int64(bits).view(np.float64) if halvings < _UNDERFLOW else 0.0


@jit_in_order
def _term(kind: int, a: float, b: float) -> float:
    return (a - b) * (a - b) if kind == RBF else a * b


@jit_in_order
def similarities(formula: Formula, points: Floats, p: int, others: Floats, count: int, out: Floats) -> None:
    """out[i] = K(points[:, p], others[:, i]) for i < count."""
    kind, gamma, constant, degree = formula
    fours = len(points) - len(points) % 4
    for i in span(0, 0 if fours else count):
        out[i] = 0.0
    for f in range(0, fours, 4):  # Four features for each trip through `out`.
        a, b, c, d = points[f, p], points[f + 1, p], points[f + 2, p], points[f + 3, p]
        for i in span(0, count):
            so_far = out[i]  # Read even on the first trip, or the loop would not vectorise.
            total = (so_far if f else 0.0) + _term(kind, a, others[f, i]) + _term(kind, b, others[f + 1, i])
            out[i] = total + _term(kind, c, others[f + 2, i]) + _term(kind, d, others[f + 3, i])
    for f in range(fours, len(points)):
        a = points[f, p]
        for i in span(0, count):
            out[i] += _term(kind, a, others[f, i])
    if kind == RBF:
        for i in span(0, count):
            out[i] = exp_negative(out[i], gamma)
    elif kind == POLYNOMIAL:
        for i in span(0, count):
            out[i] = (gamma * out[i] + constant) ** degree


@jit
def _expand_rows(
    formula: Formula, centres: Floats, coefficients: Floats, bias: float, x: Floats, out: Floats
) -> None:
    block, values = np.empty((x.shape[1], _BLOCK)), np.empty(_BLOCK)
    for start in range(0, len(x), _BLOCK):
        first, size = np.uint64(start), min(_BLOCK, len(x) - start)
        for i in span(0, size):
            out[first + i] = bias
            for feature in span(0, x.shape[1]):
                block[feature, i] = x[first + i, feature]
        for k in range(len(coefficients)):
            similarities(formula, centres, k, block, size, values)
            coefficient = coefficients[k]
            for i in span(0, size):
                out[first + i] += coefficient * values[i]


def expansion(
    formula: Formula,
    centres: Floats,
    coefficients: Floats,
    bias: float,
    x: Floats,
    rows: Indices | None = None,
) -> Floats:
    """The scores of all rows of `x`, or some, under a kernel expansion."""
    scores = np.empty(len(x if rows is None else rows))
    work_a_block = _BLOCK * (len(coefficients) + 1) * (x.shape[1] + _WORK_PER_VALUE)
    size = _BLOCK * (1 + _WORK_PER_PART // work_a_block)

    def score(part: slice) -> None:
        check_interrupt()
        points = x[part] if rows is None else x.take(rows[part], axis=0)
        points.setflags(write=False)  # Numba would compile once more for an array that is writable.
        _expand_rows(formula, centres, coefficients, bias, points, scores[part])

    in_parts(score, len(scores), size)
    return scores
