"""Weighted logistic regression by a warm-started Newton method.

Rows are drawn in proportion to their curvature, as in Xu, Yang, Roosta-Khorasani, Ré and Mahoney (2016),
"Sub-sampled Newton methods with non-uniform sampling", but at even spacing, so that nothing is random.

An exact gradient alone decides the answer. Everything else only sets the pace, and so may be cheap: the
early gradients come from a single-precision sketch, and a Hessian from a sample of the rows. The Hessian
is reused for as long as the steps shrink quickly, and corrected on the way by L-BFGS
(Nocedal and Wright, Numerical Optimization, 2nd edition, algorithm 7.4).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.cholesky import dot, solve_backward, solve_forward
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats, Indices, exp_negative
from strategic_usage.solvers.threads import check_interrupt, each, one_blas_thread

Singles: TypeAlias = NDArray[np.float32]

NO_SKETCH = np.empty((0, 0), np.float32)

_VECTOR = 8
_LARGEST = 1e12  # Larger values are cut to this, so that sums of their squares stay finite.


def whole_vectors(width: int) -> int:
    """Rounded up to fill the processor's vectors, as the odd cells of a row cost more than all the rest."""
    return width + -width % _VECTOR


@dataclass(frozen=True, eq=False)
class Sketch:
    """`values` has zeros to fill each row to whole vectors, and may have spare rows."""

    values: Singles

    @classmethod
    def of(cls, x: Floats) -> "Sketch":
        values = np.zeros((len(x), whole_vectors(x.shape[1])), np.float32)
        _copy(x, np.arange(len(x)), values)
        return cls(values)

    def following(self, x: Floats, changed: Indices, room: int) -> "Sketch":
        """For a table that has changed in these rows, and may grow to `room`. It may write in place."""
        values = self.values
        if len(values) < len(x):
            values = np.zeros((room, values.shape[1]), np.float32)
            values[: len(self.values)] = self.values
        _copy(x, changed, values)
        return Sketch(values)


@jit
def _copy(x: Floats, rows: Indices, values: Singles) -> None:
    for row in rows:
        for k in span(0, x.shape[1]):
            values[row, k] = min(max(x[row, k], -_LARGEST), _LARGEST)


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


# A step's size is how far it moves w and a typical score.
_NO_MOVE = 1e-12  # A step this small is not worth a new model.
_SKETCH_NOISE = 7e-7  # Steps below this size are blurred by the sketch's rounding.
_BLURRED = 3e-4  # Steps below this size that shrink slowly may well be blurred too.
_ROUNDING = 1e-6  # A full Newton step this small that does not shrink is rounding error.
_SHORT = 0.1  # Over a step this short, the objective is nearly quadratic.
_FAR = 2.0  # This far from where the Hessian was taken, a new one is likely to be much better.
_LONG = 30.0  # After a step this long, the Hessian is out of date.
_LONGEST = 1e3  # Where every row is saturated, the Hessian knows no bound.

_SLOW = 0.6  # Steps that shrink by no more than this factor call for a new Hessian.
_QUICK, _FAR_PATIENCE = 0.25, 0.3  # After going far: that factor, and the share of the usual patience.
_BLOCKED = 0.01  # A step cut to under this share has run into rows that the Hessian left out.
_FASTEST = 0.1  # No step is trusted to leave less of the error than this.
_OVERSHOOT = 0.5  # A short step still descends if the slope at its end is this share of that at its start.
_FIRST_SHARE, _BACK_OFF, _MOST_BACK_OFFS = 0.75, 0.6, 60  # The shares of a step that the line search tries.

_SAMPLE_PER_FEATURE = 160
_LEAST_SAMPLE = 0.25  # As a share of the rows. It costs about one pass over them, and saves more.
_SAMPLE_GROWTH = 8
_WHOLE_SAMPLE = 10**9  # A sample this large leaves out only rows of no curvature to speak of.
_FEATURES_PER_PASS = 16  # A Hessian costs about one pass over the rows for each so many features.
_MOST_STALLS = 10  # Exact Hessians that gain nothing. With a huge C, rounding bars the way.
_MOST_HESSIANS = 1000  # A class with weights of 1e-300 puts b at 690, and Newton walks there.


class _Descent(NamedTuple):
    end: Point
    error: float  # An estimate. It is below the accuracy asked for only if an exact gradient says so.
    roughly: bool  # Whether the last gradient is from the sketch.
    travelled: float  # The sizes of the steps, added up.


def fit_logistic(
    problem: Problem, weights: Floats, bias: float, accuracy: float
) -> tuple[Floats, float, bool]:
    """From `weights` and `bias`, find the optimal ones, and say whether they are.

    `accuracy` bounds the error in w, and in a typical score. If the start is optimal to the last digits,
    its very `weights` come back.
    """
    start, roughly = np.empty(len(weights) + 1), len(problem.sketch) > 0
    start[:-1], start[-1] = weights, bias + (problem.origin * weights).sum()
    point = differentiate(problem, roughly, start, np.empty(len(problem.rows)))
    if (constant := better_constant(problem, point)) is not None:  # Newton would crawl from such a start.
        point = differentiate(problem, roughly, np.append(np.zeros_like(weights), constant), point.scores)
    first_sample = sample = max(_SAMPLE_PER_FEATURE * len(start), int(_LEAST_SAMPLE * len(problem.rows)))
    before, stalls, converged = np.inf, 0, False
    for _ in range(_MOST_HESSIANS):
        hessian = estimate_hessian(problem, point.scores, sample, precise=sample > first_sample)
        point, size, roughly, travelled = _descend(problem, hessian, accuracy, roughly, point)
        converged = size < accuracy or (sample >= _WHOLE_SAMPLE and before <= size < _ROUNDING)
        stalls += sample >= _WHOLE_SAMPLE and travelled < _SHORT and size >= before
        if converged or stalls > _MOST_STALLS or not math.isfinite(size):
            break
        blocked = travelled < _BLOCKED * size
        if travelled > _FAR and not blocked:  # The Hessian was merely out of date.
            continue
        if size < _SHORT or blocked:  # Slow though near the optimum, or misled: the sample is to blame.
            sample = min(_SAMPLE_GROWTH * sample, _WHOLE_SAMPLE)
        if roughly and (size < _SHORT or size >= before):
            roughly = False
            point = differentiate(problem, roughly, point.theta, point.scores)
        before = size
    if point.theta is start:
        return weights, bias, converged
    weights = point.theta[:-1]
    return weights, float(point.theta[-1] - (problem.origin * weights).sum()), converged


def _descend(problem: Problem, hessian: Hessian, accuracy: float, roughly: bool, point: Point) -> _Descent:
    """Take steps with one Hessian while they shrink quickly."""
    size, rate, travelled, patience = math.inf, 0.0, 0.0, 2 + len(point.theta) // _FEATURES_PER_PASS
    steps, changes = np.zeros((2, 10 + 2 * patience, len(point.theta)))
    spare = np.empty_like(point.scores)  # Fresh memory for each pass would be much of its cost.
    for t in range(len(steps)):
        check_interrupt()
        last, step = size, steps[t]
        size, downhill = _next_step(*hessian, point.gradient, steps, changes, t)
        # After steps that shrank steadily, this one leaves a known fraction of itself.
        last_rate, rate = rate, size / last if last else 0.0
        left = size * min(max(rate, last_rate, _FASTEST), 1.0) if t else size
        if left < accuracy and not roughly:
            end = point if size < _NO_MOVE else Point(point.theta + step, point.scores, point.gradient)
            return _Descent(end, left, roughly, travelled)
        if roughly and size < (_BLURRED if rate > _SLOW else _SKETCH_NOISE):
            return _descend_exactly(problem, hessian, accuracy, point)
        out_of_date = travelled > _FAR and rate > _QUICK and t >= _FAR_PATIENCE * patience
        if out_of_date or (t > patience and rate > _SLOW):
            break
        if size > _LONGEST:
            step *= _LONGEST / size
        was_rough, roughly = roughly, roughly and (size * rate if t else size) > _SKETCH_NOISE
        before, point, spare = point, differentiate(problem, roughly, point.theta + step, spare), point.scores
        share, uphill = 1.0, point.gradient.dot(step)
        if uphill > (-_OVERSHOOT * downhill if size < _SHORT else 0.0):
            if was_rough and size < _BLURRED:
                return _descend_exactly(problem, hessian, accuracy, before)
            share = _lowest_point(
                problem.signs, problem.costs, point.theta, step, before.scores, point.scores, uphill
            )
        if share < 1:
            step *= share
            point = differentiate(problem, roughly, before.theta + step, point.scores)
        travelled += share * size
        changes[t] = change = point.gradient - before.gradient
        # After a step that is cut to nearly nothing, that change is mere rounding.
        if share < _BLOCKED or size > _LONG or not step.dot(change) > 0:
            break
    return _Descent(point, accuracy if size < accuracy else size, roughly, travelled)


def _descend_exactly(problem: Problem, hessian: Hessian, accuracy: float, point: Point) -> _Descent:
    """Go on from a point at which the sketch is of no more use."""
    return _descend(
        problem, hessian, accuracy, False, differentiate(problem, False, point.theta, point.scores)
    )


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
def _lowest_point(
    signs: Floats, costs: Floats, end: Floats, step: Floats, before: Floats, after: Floats, uphill: float
) -> float:
    """A share of `step`, which led to `end`, at which the objective is surely lower; from scores alone.

    `uphill` is its slope at `end`. As it is convex, a slope bounds all those before it.
    """
    width, share = len(end) - 1, _FIRST_SHARE
    for _ in range(_MOST_BACK_OFFS):
        rise = dot(end, step, width) + (share - 1) * dot(step, step, width)
        for i in span(0, len(before)):
            moved = after[i] - before[i]
            rise += costs[i] * moved * slope(signs[i], before[i] + share * moved)
        if share == _FIRST_SHARE and share * rise + (1 - share) * uphill <= 0:
            return 1.0
        if rise <= 0:
            break
        share *= _BACK_OFF
    return share
