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
from strategic_usage.solvers.hessian import hessian_factor
from strategic_usage.solvers.interrupts import check_interrupt
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats
from strategic_usage.solvers.log_loss import Problem, differentiate, slope, worse_than_zero

# A step's size is how far it moves w and a typical score.
_SKETCH_NOISE = 7e-7  # Steps below this size are blurred by the sketch's rounding.
_ROUNDING = 1e-6  # A full Newton step this small that does not shrink is rounding error.
_SHORT = 0.1  # Over a step this short, the objective is nearly quadratic.
_LONG = 30.0  # After a step this long, the Hessian is out of date.
_LONGEST = 1e3  # Where every row is saturated, the Hessian knows no bound.

_SLOW = 0.6  # Steps that shrink by no more than this factor call for a new Hessian.
_FASTEST = 0.1  # No step is trusted to leave less of the error than this.
_OVERSHOOT = 0.5  # A short step still descends if the slope at its end is this share of that at its start.
_FIRST_SHARE, _BACK_OFF, _MOST_BACK_OFFS = 0.75, 0.6, 60  # The shares of a step that the line search tries.

_SAMPLE_PER_FEATURE = 160
_LEAST_SAMPLE = 0.25  # As a share of the rows. It costs about one pass over them, and saves more.
_SAMPLE_GROWTH = 8
_WHOLE_SAMPLE = 10**9  # A sample this large leaves out only rows of no curvature to speak of.
_FEATURES_PER_PASS = 16  # A Hessian costs about one pass over the rows for each so many features.
_MOST_HESSIANS = 1000  # A class with weights of 1e-300 puts b at 690, and Newton walks there.


class _Point(NamedTuple):
    theta: Floats
    scores: Floats
    gradient: Floats


def fit_logistic(
    problem: Problem, weights: Floats, bias: float, accuracy: float
) -> tuple[Floats, float, bool]:
    """From `weights` and `bias`, find the optimal ones, and say whether they are.

    `accuracy` bounds the error in w, and in a typical score.
    """
    width = len(weights) + 1
    point = _Point(np.empty(width), np.empty(len(problem.rows)), np.empty(width))
    point.theta[:-1], point.theta[-1] = weights, bias + np.einsum("i,i", problem.origin, weights)
    roughly = len(problem.sketch) > 0
    differentiate(problem, roughly, *point)
    if worse_than_zero(problem, point.theta, point.scores):  # Such a start is saturated, where Newton crawls.
        point.theta[:] = 0
        differentiate(problem, roughly, *point)
    first_sample = sample = max(_SAMPLE_PER_FEATURE * width, int(_LEAST_SAMPLE * len(problem.rows)))
    before, converged = np.inf, False
    for _ in range(_MOST_HESSIANS):
        check_interrupt()
        factor, curvature = hessian_factor(problem, point.scores, sample, precise=sample > first_sample)
        size, roughly = _descend(problem, factor, curvature, accuracy, roughly, point)
        converged = size < accuracy or (sample >= _WHOLE_SAMPLE and before <= size < _ROUNDING)
        if converged or not math.isfinite(size):
            break
        if size < _SHORT:  # Slow though near the optimum, so the short cuts are to blame.
            sample = min(_SAMPLE_GROWTH * sample, _WHOLE_SAMPLE)
        if roughly and (size < _SHORT or size >= before):
            roughly = False
            differentiate(problem, roughly, *point)
        before = size
    weights = point.theta[:-1]
    return weights, float(point.theta[-1] - np.einsum("i,i", problem.origin, weights)), converged


@jit_inner
def _move(vector: Floats, share: float, step: Floats) -> None:
    for k in span(0, len(vector)):
        vector[k] += share * step[k]


@jit
def _descend(
    problem: Problem, factor: Floats, curvature: float, accuracy: float, roughly: bool, point: _Point
) -> tuple[float, bool]:
    """Take steps with one Hessian while they shrink quickly.

    Returns an estimate of the error left, which is below `accuracy` only if an exact gradient says so,
    and whether the last gradient is rough.
    """
    theta, scores, gradient = point
    width, size, rate = len(theta), np.inf, 0.0
    patience = 2 + width // _FEATURES_PER_PASS
    most = 10 + 2 * patience
    steps, changes, before = np.zeros((most, width)), np.zeros((most, width)), np.empty(len(scores))
    for t in range(most):
        step, change = steps[t], changes[t]
        _direction(factor, gradient, steps, changes, t)
        last, size = size, np.sqrt(abs(dot(gradient, step, width)) / curvature + dot(step, step, width - 1))
        # After steps that shrank steadily, this one leaves a known fraction of itself.
        last_rate, rate = rate, size / last
        left = size * min(max(rate, last_rate, _FASTEST), 1.0) if t else size
        if left < accuracy and not roughly:
            _move(theta, 1.0, step)
            return left, roughly
        if t > patience and rate > _SLOW:
            break
        if size > _LONGEST:
            _move(step, _LONGEST / size - 1, step)
        roughly = roughly and (size * rate if t else size) > _SKETCH_NOISE
        _move(change, -1.0, gradient)
        for i in span(0, len(scores)):
            before[i] = scores[i]
        downhill = dot(gradient, step, width)
        _move(theta, 1.0, step)
        differentiate(problem, roughly, theta, scores, gradient)
        if dot(gradient, step, width) > (-_OVERSHOOT * downhill if size < _SHORT else 0.0):
            share = _lowest_point(problem, theta, step, before, scores)
            if share < _FIRST_SHARE:
                _move(theta, share - 1, step)
                differentiate(problem, roughly, theta, scores, gradient)
                _move(step, share - 1, step)
        _move(change, 1.0, gradient)
        if not dot(step, change, width) > 0 or size > _LONG:
            break
    return accuracy if size < accuracy else size, roughly


@jit_inner
def _direction(factor: Floats, gradient: Floats, steps: Floats, changes: Floats, t: int) -> None:
    """Put the next step in `steps[t]`, given the earlier ones and how each changed the gradient."""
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


@jit_inner
def _lowest_point(problem: Problem, end: Floats, step: Floats, before: Floats, after: Floats) -> float:
    """A share of `step`, which led to `end`, at which the objective still falls; from scores alone."""
    width, share = len(end) - 1, _FIRST_SHARE
    for _ in range(_MOST_BACK_OFFS):
        rise = dot(end, step, width) + (share - 1) * dot(step, step, width)
        for i in span(0, len(before)):
            moved = after[i] - before[i]
            rise += problem.costs[i] * moved * slope(problem.signs[i], before[i] + share * moved)
        if rise <= 0:
            break
        share *= _BACK_OFF
    return share
