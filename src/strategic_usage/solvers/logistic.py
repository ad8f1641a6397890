"""Weighted logistic regression by a warm-started Newton method.

It minimises ½‖w‖² + Σ good·log(1 + e^(−s)) + bad·log(1 + e^s), where s = w·x + b. A row with a soft label
has both costs.

The exact gradient alone decides the answer. The Hessian only sets the pace, and so may be cheap. It comes
from a sample of the rows, drawn by curvature as in Xu, Yang, Roosta-Khorasani, Ré and Mahoney (2016),
"Sub-sampled Newton methods with non-uniform sampling", but at even spacing, so that nothing is random.
It is reused until a new one would save more than it costs, and corrected on the way by L-BFGS
(Nocedal and Wright, Numerical Optimization, 2nd edition, algorithm 7.4).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.cholesky import dot, solve_backward, solve_forward
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import Floats, Indices, jit, jit_inner, span
from strategic_usage.solvers.kernels import exp_negative
from strategic_usage.solvers.threads import check_interrupt, in_parts, one_blas_thread

# A step's size is how far it moves w and a typical score.
_NO_MOVE = 1e-12  # A step this small is not worth a new model.
_ROUNDING = 1e-6  # A full Newton step this small that does not shrink is rounding error.
_SHORT = 0.1  # Over a step this short, the objective is nearly quadratic.
_FAR = 0.3  # This far from where the Hessian was taken, a new one is likely to be much better.
_LONGEST = 1e3  # Where every row is saturated, the Hessian knows no bound.

_FRESH, _SLOWEST = 0.05, 0.9  # The share of the error that a step leaves: with a new Hessian, and at worst.
_CAUTION = 4.0  # Flat directions converge more slowly than the steps so far suggest.
_STEADY = 3  # After fewer steps, their shrinking says nothing of those directions.
_FASTEST = 0.025  # No step is trusted to leave less of the error than this.
_BLOCKED = 0.01  # A step cut to under this share has run into rows that the Hessian left out.
_OVERSHOOT = 0.5  # A short step still descends if the slope at its end is this share of that at its start.
_FIRST_SHARE, _BACK_OFF, _MOST_BACK_OFFS = 0.75, 0.6, 60  # The shares of a step that the line search tries.
_FEATURES_PER_PASS = 16  # A Hessian costs about one pass over the rows for each so many features.
_MOST_STALLS = 10  # Exact Hessians that gain nothing. With a huge C, rounding bars the way.
_MOST_HESSIANS = 1000  # A class with weights of 1e-300 puts b at 690, and Newton walks there.

_SAMPLE_PER_FEATURE = 20
_LEAST_SAMPLE = 0.2  # As a share of the rows. It costs about one pass over them, and saves more.
_FRACTION_BITS = 32  # Rows' chances add up in fixed point, which is exact and quick.
_LEAST_CURVATURE = 1e-305
_SPARSE = 0.1  # Below this density, skipping zeros beats BLAS.
_FEW_CELLS = 20_000  # With no more, single precision saves less than checking it costs.
_SINGLE_PIVOT = 2e-5  # A pivot below this share of its diagonal entry is blurred in single precision.
_NUDGE = 1 + 1e-12  # Collinear columns of a huge scale would drown the ridge in rounding.

_TYPICAL_ROWS = 15
_STREAMS = 8  # Rows read at once, from as many parts of the table: memory delivers them faster so.
_BLOCK = 16  # Rows that are scored, and then added to the gradient while they are still in the cache.
_GRAM_CELLS = 2**16  # Of scaled rows at a time, which then stay in the cache.
_PART_CELLS, _MOST_PARTS = 2**19, 16  # A pass is cut into parts, for threads to share.

_Rows: TypeAlias = NDArray[np.uint64]  # Unsigned, to spare compiled loops the test for a negative index.


class Problem(NamedTuple):
    """What is to be fitted: some `rows` of `x`, with their `good` and `bad` costs.

    θ stands for w followed by the score at `origin`, which keeps the Hessian well conditioned.
    `origin` is the median of a few rows, and `density` the share of their cells that differ from it.
    """

    x: Floats
    rows: _Rows
    good: Floats
    bad: Floats
    origin: Floats
    density: float


class _Point(NamedTuple):
    """A value of θ, with the rows' scores and the objective's gradient there."""

    theta: Floats
    scores: Floats
    gradient: Floats


class _Hessian(NamedTuple):
    factor: Floats  # R, with RᵀR near the Hessian.
    curvature: float  # The sum of all the rows'.
    spread: float  # The mean of 1 + ‖row − origin‖², weighted by curvature.


@jit_inner
def slope(good: float, bad: float, score: float) -> float:
    """The derivative of one row's loss by its score, given the row's two costs."""
    odds = exp_negative(abs(score))
    return (bad - good * odds if score > 0 else bad * odds - good) / (1 + odds)


@jit_inner
def curvature(cost: float, score: float) -> float:
    """The second derivative of one row's loss by its score, given the sum of its costs."""
    odds = exp_negative(abs(score))
    return cost * odds / ((1 + odds) * (1 + odds))


def pose(x: Floats, y: Floats, rows: Indices, weights: Floats, strength: float) -> Problem:
    """The problem on `x[rows]`. Labels from −1 to 1 split the costs `strength * weights[rows]` in two."""
    typical = x[rows[:: 1 + len(rows) // _TYPICAL_ROWS]]
    typical.sort(axis=0)
    origin = typical[len(typical) // 2]
    density = np.count_nonzero(typical != origin) / typical.size
    return Problem(x, *_deal(y, rows, weights, strength), origin, density)


@jit
def _deal(y: Floats, rows: Indices, weights: Floats, strength: float) -> tuple[_Rows, Floats, Floats]:
    """Take a row from each stream in turn, and fill the last block with rows that cost nothing."""
    size = len(rows) + -len(rows) % _BLOCK
    dealt, good, bad, length = np.empty(size, np.uint64), np.empty(size), np.empty(size), size // _STREAMS
    for i in range(length):
        for stream in range(_STREAMS):
            place, source = np.uint64(i * _STREAMS + stream), stream * length + i
            row = np.uint64(rows[np.uint64(min(source, len(rows) - 1))])
            cost = strength * weights[row] if source < len(rows) else 0.0
            dealt[place], good[place], bad[place] = row, cost * (1 + y[row]) / 2, cost * (1 - y[row]) / 2
    return dealt, good, bad


def fit_logistic(
    problem: Problem, weights: Floats, bias: float, accuracy: float
) -> tuple[Floats, float, bool]:
    """From `weights` and `bias`, find the optimal ones, and say whether they are.

    `accuracy` bounds the error in w, and in a typical score. If the start is optimal to the last digits,
    its very `weights` come back.
    """
    start = np.empty(len(weights) + 1)
    start[:-1], start[-1] = weights, bias + (problem.origin * weights).sum()
    point = _evaluate(problem, start)
    if (constant := _better_constant(problem, point)) is not None:  # Newton would crawl from such a start.
        point = _evaluate(problem, np.append(np.zeros_like(weights), constant))
    exact, before, stalls, converged = False, math.inf, 0, False
    for _ in range(_MOST_HESSIANS):
        point, size, travelled = _descend(problem, _hessian(problem, point.scores, exact), accuracy, point)
        stalled = exact and travelled < _SHORT and size >= before
        converged, stalls = size < accuracy or (stalled and size < _ROUNDING), stalls + stalled
        if converged or stalls > _MOST_STALLS or not math.isfinite(size):
            break
        if travelled < max(_FAR, _BLOCKED * size):  # The Hessian was not out of date, so blame its sample.
            exact, before = True, size
    if point.theta is start:
        return weights, bias, converged
    weights = point.theta[:-1]
    return weights, float(point.theta[-1] - (problem.origin * weights).sum()), converged


def _descend(
    problem: Problem, hessian: _Hessian, accuracy: float, point: _Point
) -> tuple[_Point, float, float]:
    """Take steps with one Hessian, for as long as they shrink quickly enough.

    Returns where they end, an estimate of the error there, and the sum of their sizes.
    """
    size, rate, travelled, price = math.inf, 0.0, 0.0, 2 + len(point.theta) // _FEATURES_PER_PASS
    steps, changes = np.zeros((2, 10 + 2 * price, len(point.theta)))
    for t, step in enumerate(steps):
        check_interrupt()
        last, last_rate = size, rate
        size, downhill = _next_step(*hessian, point.gradient, steps, changes, t)
        rate = size / last
        # After steps that shrank steadily, this one leaves a known fraction of itself.
        left = _CAUTION * size * (min(max(rate, last_rate, _FASTEST), 1.0) if t >= _STEADY else 1.0)
        if left < accuracy:
            return point if size < _NO_MOVE else point._replace(theta=point.theta + step), left, travelled
        if t and _steps_left(left / accuracy, rate) - _steps_left(left / accuracy, _FRESH) > price:
            break
        if size > _LONGEST:
            step *= _LONGEST / size
        before, point = point, _evaluate(problem, point.theta + step)
        share, uphill = 1.0, point.gradient.dot(step)
        if uphill > (-_OVERSHOOT * downhill if size < _SHORT else 0.0):
            share = _line_search(
                problem.good, problem.bad, point.theta, step, before.scores, point.scores, uphill
            )
        if share < 1:
            step *= share
            point = _evaluate(problem, before.theta + step)
        travelled += share * size
        changes[t] = change = point.gradient - before.gradient
        # After a step that is cut to nearly nothing, that change is mere rounding.
        if share < _BLOCKED or not step.dot(change) > 0:
            break
    return point, _CAUTION * size, travelled


def _steps_left(excess: float, rate: float) -> float:
    """How many steps it takes to divide the error by `excess`, if each leaves the share `rate` of it."""
    return math.log(excess, 1 / min(rate, _SLOWEST))


@jit
def _next_step(
    factor: Floats, curvature: float, spread: float, gradient: Floats, steps: Floats, changes: Floats, t: int
) -> tuple[float, float]:
    """Put the next step in `steps[t]`, given the earlier ones and how each changed the gradient.

    Returns its size, and the objective's slope along it.
    """
    step, width, shares = steps[t], len(gradient), np.empty(t)
    _move(step, -1.0, gradient)
    for old in range(t - 1, -1, -1):
        shares[old] = dot(steps[old], step, width) / dot(steps[old], changes[old], width)
        _move(step, -shares[old], changes[old])
    solve_forward(factor, width, step)
    solve_backward(factor, width, step)
    for old in range(t):
        back = dot(changes[old], step, width) / dot(steps[old], changes[old], width)
        _move(step, shares[old] - back, steps[old])
    downhill = dot(gradient, step, width)
    # Two bounds on a score's mean squared move. The first is close, until the ridge outweighs the rows.
    moves = min(abs(downhill) / curvature, spread * dot(step, step, width))
    return math.sqrt(moves + dot(step, step, width - 1)), downhill


@jit_inner
def _move(vector: Floats, share: float, step: Floats) -> None:
    for k in span(0, len(vector)):
        vector[k] += share * step[k]


@jit
def _line_search(
    good: Floats, bad: Floats, end: Floats, step: Floats, before: Floats, after: Floats, uphill: float
) -> float:
    """A share of `step`, which led to `end`, at which the objective is surely lower; from scores alone.

    `uphill` is its slope at `end`. As it is convex, a slope bounds all those before it.
    """
    width, share = len(end) - 1, _FIRST_SHARE
    for _ in range(_MOST_BACK_OFFS):
        rise = dot(end, step, width) + (share - 1) * dot(step, step, width)
        for i in span(0, len(before)):
            moved = after[i] - before[i]
            rise += moved * slope(good[i], bad[i], before[i] + share * moved)
        if share == _FIRST_SHARE and share * rise + (1 - share) * uphill <= 0:
            return 1.0
        if rise <= 0:
            break
        share *= _BACK_OFF
    return share


def _better_constant(problem: Problem, point: _Point) -> float | None:
    """The best score to give every row alike, if that surely has a lower objective than `point`."""
    good, bad, at_least = _totals(problem.good, problem.bad, point.theta, point.scores)
    if not (good and bad):  # A tiny C can round a faded class's costs to 0.
        return None
    less, more = sorted((good, bad))
    gap = math.log(more) - math.log(less)
    objective = less * gap + (less + more) * math.log1p(less / more)
    return math.copysign(gap, good - bad) if at_least > objective else None


@jit
def _totals(good: Floats, bad: Floats, theta: Floats, scores: Floats) -> tuple[float, float, float]:
    """The sum of the good costs, that of the bad ones, and a lower bound on the objective."""
    all_good, all_bad, at_least = 0.0, 0.0, dot(theta, theta, len(theta) - 1) / 2
    for i in span(0, len(scores)):
        all_good, all_bad = all_good + good[i], all_bad + bad[i]
        at_least += max(-good[i] * scores[i], bad[i] * scores[i])
    return all_good, all_bad, at_least


def _sum_in_parts(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term` over parts of the rows. A part is much larger than a Hessian of this width."""
    count = min(rows * width // max(_PART_CELLS, 4 * width**2), _MOST_PARTS) or 1
    first, *others = in_parts(term, rows, _BLOCK * (1 + rows // (_BLOCK * count)))
    return sum(others, first)


def _evaluate(problem: Problem, theta: Floats) -> _Point:
    """The scores and the gradient at θ, in one pass over the rows."""
    x, rows, good, bad, origin, _ = problem
    scores = np.empty(len(rows))

    def gradient_of(part: slice) -> Floats:
        return _gradient(x, origin, rows[part], good[part], bad[part], theta, scores[part], not part.start)

    return _Point(theta, scores, _sum_in_parts(gradient_of, len(rows), len(theta)))


@jit
def _gradient(
    x: Floats,
    origin: Floats,
    rows: _Rows,
    good: Floats,
    bad: Floats,
    theta: Floats,
    scores: Floats,
    with_ridge: bool,
) -> Floats:
    """The sum of slope × row over these rows, whose scores it fills in."""
    width = len(origin)
    bias = theta[width] - dot(origin, theta, width)
    gradient, slopes, total = np.zeros(width + 1), np.zeros(_BLOCK), 0.0
    for start in range(0, len(rows), _BLOCK):
        for i in range(start, start + _BLOCK, _STREAMS):
            for early in range(_STREAMS // 2):  # Half here and half below, so that memory is never idle.
                fetch_ahead(x, rows, i + early)
            r0, r1, r2, r3, r4, r5, r6, r7 = _eight(rows, i)
            a = b = c = d = e = f = g = h = 0.0
            for k in span(0, width):
                w = theta[k]
                a, b, c, d = a + w * x[r0, k], b + w * x[r1, k], c + w * x[r2, k], d + w * x[r3, k]
                e, f, g, h = e + w * x[r4, k], f + w * x[r5, k], g + w * x[r6, k], h + w * x[r7, k]
            for stream, product in enumerate((a, b, c, d, e, f, g, h)):
                scores[np.uint64(i + stream)] = product + bias
        first = np.uint64(start)
        for j in span(0, len(slopes)):
            slopes[j] = slope(good[first + j], bad[first + j], scores[first + j])
            total += slopes[j]
        for i in range(start, start + _BLOCK, _STREAMS):
            for late in range(_STREAMS // 2, _STREAMS):
                fetch_ahead(x, rows, i + late)
            r0, r1, r2, r3, r4, r5, r6, r7 = _eight(rows, i)
            a, b, c, d, e, f, g, h = _eight(slopes, i - start)
            for k in span(0, width):
                half = a * x[r0, k] + b * x[r1, k] + c * x[r2, k] + d * x[r3, k]
                gradient[k] += half + e * x[r4, k] + f * x[r5, k] + g * x[r6, k] + h * x[r7, k]
    for k in range(width):
        gradient[k] += with_ridge * theta[k] - total * origin[k]
    gradient[width] = total
    return gradient


@jit_inner
def _eight(v: NDArray[Any], i: int) -> tuple[Any, ...]:
    at = np.uint64
    first = v[at(i)], v[at(i + 1)], v[at(i + 2)], v[at(i + 3)]
    return *first, v[at(i + 4)], v[at(i + 5)], v[at(i + 6)], v[at(i + 7)]


def _hessian(problem: Problem, scores: Floats, exact: bool) -> _Hessian:
    """The Hessian at these scores. Unless `exact`, it may come from a sample, in single precision."""
    x, rows, good, bad, origin, density = problem
    sample = max(_SAMPLE_PER_FEATURE * (len(origin) + 1) / len(rows), _LEAST_SAMPLE)
    picked, scales, total = _sample(rows, good, bad, scores, 2.0 if exact else sample)
    with one_blas_thread(), np.errstate(all="ignore"):
        if density < _SPARSE:
            return _factor(_sparse_gram(x, origin, picked, scales), total)
        if not exact and len(picked) * len(origin) > _FEW_CELLS:
            with suppress(np.linalg.LinAlgError):
                hessian = _factor(_dense_gram(x, origin, picked, scales, np.float32), total)
                columns = hessian.factor.T
                if (columns.diagonal() ** 2 > _SINGLE_PIVOT * np.vecdot(columns, columns)).all():
                    return hessian
        return _factor(_dense_gram(x, origin, picked, scales, np.float64), total)


@jit
def _sample(
    rows: _Rows, good: Floats, bad: Floats, scores: Floats, sample: float
) -> tuple[_Rows, Floats, float]:
    """Pick about the share `sample` of the rows, evenly spaced, and more densely where curvature is large.

    No row's chance is under half that share. A flat row that stood for very many others would make its
    direction seem stiff, and the short steps along it would pass for convergence.

    Returns the rows; for each, the root of the share of all curvature that it stands for; and that total.
    """
    scales, total = np.empty(len(scores)), _LEAST_CURVATURE
    for i in span(0, len(scores)):
        scales[i] = curvature(good[i] + bad[i], scores[i])
        total += scales[i]
    chances = np.empty(len(scores))
    for i in span(0, len(scores)):
        share = scales[i] / total
        chances[i] = min(sample * max(share * len(scores), 0.5), 1.0)
        scales[i] = share / chances[i]
    picked, count, passed = np.empty_like(rows), 0, 0
    for i in span(0, len(scores)):
        picked[np.uint64(count)], scales[np.uint64(count)] = rows[i], scales[i]
        passed += int(chances[i] * 2**_FRACTION_BITS)
        count = passed >> _FRACTION_BITS  # It rises by one at most, and only then is this row kept.
    for i in span(0, count):
        scales[i] = np.sqrt(scales[i])
    return picked[:count], scales[:count], total


def _dense_gram(x: Floats, origin: Floats, picked: _Rows, scales: Floats, precision: type) -> Floats:
    """The Gram matrix of the rows scale × (x − origin, 1), by BLAS."""
    width = len(origin) + 1
    size = max(_GRAM_CELLS // width, 2 * width)

    def gram_of(part: slice) -> Floats:
        rows, gram = picked[part], np.zeros((width, width))
        # Rows are padded to whole vectors, as their odd cells would cost more than all the rest.
        room: NDArray[Any] = np.zeros((min(size, len(rows)), width + -width % 8), precision)
        for start in range(0, len(rows), size):
            block = room[: len(rows) - start]
            _scale_rows(x, origin, rows[start:], scales[part][start:], block)
            gram += (block.T @ block)[:width, :width]
        return gram

    return _sum_in_parts(gram_of, len(picked), width)


@jit
def _scale_rows(x: Floats, origin: Floats, picked: _Rows, scales: Floats, block: NDArray[Any]) -> None:
    for i in range(len(block)):
        fetch_ahead(x, picked, i)
        row, scale = picked[i], scales[i]
        for feature in span(0, len(origin)):
            block[i, feature] = scale * (x[row, feature] - origin[feature])
        block[i, len(origin)] = scale


@jit
def _sparse_gram(x: Floats, origin: Floats, picked: _Rows, scales: Floats) -> Floats:
    """That matrix's upper triangle, from the few cells that differ from the origin's, as with categories."""
    width = len(origin) + 1
    gram, places, values = np.zeros((width, width)), np.empty(width, np.uint64), np.empty(width)
    for i in range(len(picked)):
        row, count = picked[i], 0
        for feature in span(0, len(origin)):
            if x[row, feature] != origin[feature]:
                places[count], values[count] = feature, scales[i] * (x[row, feature] - origin[feature])
                count += 1
        places[count], values[count] = len(origin), scales[i]
        for a in span(0, count + 1):
            for b in span(a, count + 1):
                gram[places[a], places[b]] += values[a] * values[b]
    return gram


def _factor(gram: Floats, total: float) -> _Hessian:
    """Factorise total × gram plus the ridge. Only the upper triangle is read, and `gram` is spent."""
    spread = _add_ridge(gram, total)
    return _Hessian(np.ascontiguousarray(np.linalg.cholesky(gram, upper=True)), total, spread)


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
