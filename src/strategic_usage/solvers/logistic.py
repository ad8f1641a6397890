"""Weighted logistic regression by a warm-started Newton method.

An exact gradient alone decides the answer. Everything else only sets the pace, and so may be cheap: the
early gradients come from a single-precision sketch, and a Hessian from a sample of the rows. The Hessian
is reused for as long as the steps shrink quickly, and corrected on the way by L-BFGS
(Nocedal and Wright, Numerical Optimization, 2nd edition, algorithm 7.4).
"""

import math
from typing import NamedTuple

import numpy as np

from strategic_usage.solvers.cholesky import dot, solve_backward, solve_forward
from strategic_usage.solvers.hessian import Hessian, estimate_hessian
from strategic_usage.solvers.interrupts import check_interrupt
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats
from strategic_usage.solvers.log_loss import Point, Problem, better_constant, differentiate, slope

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
