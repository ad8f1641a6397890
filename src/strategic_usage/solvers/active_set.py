"""A dual active-set method for the least-norm model with every margin at least 1.

The factor is that of K + shift. With a penalised bias, shift = 1 and b = Σβ. With a free bias,
Σβ = 0, so any shift leaves the solution alone, and one of K's size keeps the factor regular.

The model is s(x) = offset(x) + Σₖ βₖ·K(xₖ, x) + b. Active rows have margin exactly 1 and multipliers
yₖβₖ ≥ 0. Each step admits a violated row, then moves β towards the solution of the active rows'
equations, dropping any row whose multiplier reaches 0 on the way. The norm rises with every step,
so no active set comes twice. The method is that of Goldfarb and Idnani (1983), "A numerically stable dual
method for solving strictly convex quadratic programs", with the Gram matrix in place of coordinates.
"""

from typing import NamedTuple

import numpy as np

from strategic_usage.solvers.cholesky import append, delete, dot, solve_backward, solve_forward
from strategic_usage.solvers.gathering import fetch_ahead
from strategic_usage.solvers.jit import ZERO, Floats, Indices, jit, jit_inner, span
from strategic_usage.solvers.kernels import LINEAR, RBF, Formula, similarities

VIOLATION = 1e-10
"""A margin this little below 1 counts as met."""

_NEGLIGIBLE = 1e-12  # A multiplier under this share of their norm is rounding.


class Geometry(NamedTuple):
    """The kernel and the norm of a problem."""

    formula: Formula
    shift: float
    free_bias: bool
    largest_norm: float  # Of ‖w‖² × shift; the search gives up there.


class Constraints(NamedTuple):
    """The margin constraints of some rows: for each, sign·(expansion at the point − target) ≥ 0."""

    ids: Indices
    signs: Floats
    targets: Floats
    points: Floats  # features × rows


class ActiveSet(NamedTuple):
    """The rows whose margins are held at exactly 1, with spare room. Callers pass how many are in use."""

    rows: Constraints
    beta: Floats
    factor: Floats
    ones: Floats  # R⁻ᵀ·1
    goals: Floats  # R⁻ᵀ·targets
    work: Floats
    residual: Floats
    slots: Indices  # A permutation: where `solve` keeps each active row's kernel values.
    normal: Floats  # For the linear kernel, w = Σβₖxₖ as a column.


def empty_set(features: int, room: int) -> ActiveSet:
    """An active set with room for so many rows."""
    new = np.empty
    rows = Constraints(new(room, np.int64), new(room), new(room), new((features, room)))
    vectors = new(room), new(room), new(room), new(room)
    return ActiveSet(rows, new(room), new((room, room)), *vectors, np.arange(room), new((features, 1)))


def gather(x: Floats, y: Floats, offset: Floats, origin: Floats, ids: Indices) -> Constraints:
    """The constraints of some rows of the table. An empty `offset` is 0."""
    rows = Constraints(ids, np.empty(len(ids)), np.empty(len(ids)), np.empty((x.shape[1], len(ids))))
    _gather(x, y, offset, origin, *rows)
    return rows


@jit
def _gather(
    x: Floats,
    y: Floats,
    offset: Floats,
    origin: Floats,
    ids: Indices,
    signs: Floats,
    targets: Floats,
    points: Floats,
) -> None:
    for i in range(len(ids)):
        fetch_ahead(x, ids, i)
        row = np.uint64(ids[i])
        signs[i] = y[row]
        targets[i] = y[row] - offset[row] if len(offset) else y[row]
        for feature in span(0, x.shape[1]):
            points[feature, i] = x[row, feature] - origin[feature]


@jit_inner
def admit(geometry: Geometry, active: ActiveSet, count: int, rows: Constraints, p: int, beta: float) -> bool:
    """Put row p in place `count`. Returns whether it is independent of those before it."""
    own, column = active.rows, active.work
    own.ids[count], own.signs[count], own.targets[count] = rows.ids[p], rows.signs[p], rows.targets[p]
    for feature in range(len(own.points)):
        own.points[feature, count] = rows.points[feature, p]
    active.beta[count] = beta
    similarities(geometry.formula, rows.points, p, own.points, count + 1, column)
    for i in span(0, count + 1):
        column[i] += geometry.shift
    independent = append(active.factor, count, column, column[count])
    pivot = active.factor[count, count]
    active.ones[count] = (1.0 - dot(column, active.ones, count)) / pivot
    active.goals[count] = (rows.targets[p] - dot(column, active.goals, count)) / pivot
    return independent


@jit
def admit_all(geometry: Geometry, active: ActiveSet, count: int, rows: Constraints) -> int:
    """Warm start: take in the independent ones of `rows`, and return the new count."""
    for p in range(len(rows.ids)):
        count += admit(geometry, active, count, rows, p, 0.0)
    return count


@jit_inner
def _drop(active: ActiveSet, count: int, gone: int) -> None:
    own, one = active.rows, np.uint64(1)
    delete(active.factor, count, gone, active.ones, active.goals)
    for i in range(gone, count - 1):
        own.ids[i], own.signs[i], own.targets[i] = own.ids[i + 1], own.signs[i + 1], own.targets[i + 1]
        active.beta[i] = active.beta[i + 1]
        active.slots[i], active.slots[i + 1] = active.slots[i + 1], active.slots[i]
    for feature in range(len(own.points)):
        for i in span(gone, count - 1):
            own.points[feature, i] = own.points[feature, i + one]


@jit_inner
def _equate(geometry: Geometry, active: ActiveSet, count: int, goals: Floats) -> float:
    """Put in `work` the β that meets the targets whose forward solution is `goals`; return b."""
    ones, beta = active.ones, active.work
    bias = dot(ones, goals, count) / dot(ones, ones, count) if geometry.free_bias and count else 0.0
    for i in span(0, count):
        beta[i] = goals[i] - bias * ones[i]
    if geometry.free_bias and count == 1:
        beta[0] = 0.0
    bias += geometry.shift * dot(ones, beta, count)
    solve_backward(active.factor, count, beta)
    return bias


@jit_inner
def advance(geometry: Geometry, active: ActiveSet, count: int) -> tuple[bool, float]:
    """Move β to the active equations' solution, or drop the first row to block the way."""
    bias = _equate(geometry, active, count, active.goals)
    beta, goal, step, blocker = active.beta, active.work, 1.0, -1
    for i in range(count):
        if active.rows.signs[i] * goal[i] < 0:
            reach = abs(beta[i]) / (abs(beta[i]) + abs(goal[i]))
            if reach <= step:
                step, blocker = reach, i
    for i in span(0, count):
        beta[i] = goal[i] if blocker < 0 else beta[i] + step * (goal[i] - beta[i])
    if blocker >= 0:
        _drop(active, count, blocker)
    return blocker < 0, bias


@jit_inner
def shortfall(
    formula: Formula, active: ActiveSet, count: int, bias: float, rows: Constraints, p: int
) -> float:
    """Row p's target less its score."""
    similarities(formula, rows.points, p, active.rows.points, count, active.work)
    return rows.targets[p] - dot(active.work, active.beta, count) - bias


@jit_inner
def _add_to_normal(active: ActiveSet, count: int, beta: Floats) -> None:
    for feature in range(len(active.normal)):
        active.normal[feature, 0] += dot(active.rows.points[feature], beta, count)


@jit_inner
def polish(geometry: Geometry, active: ActiveSet, count: int, bias: float) -> tuple[float, float]:
    """Iterative refinement. Returns b, and the error left in the active rows' margins.

    A linear model's w is corrected in place: summing it afresh would bring the rounding back.
    """
    own, residual, error, linear = active.rows, active.residual, 0.0, geometry.formula[0] == LINEAR
    for feature in range(len(active.normal)):
        active.normal[feature, 0] = 0.0
    _add_to_normal(active, count, active.beta)
    for attempt in range(6):
        if linear:
            similarities(geometry.formula, active.normal, ZERO, own.points, count, residual)
        before, error = error, 0.0
        for i in range(count):
            if linear:
                residual[i] = own.targets[i] - residual[i] - bias
            else:
                residual[i] = shortfall(geometry.formula, active, count, bias, own, i)
            error = max(error, abs(residual[i]))
        if error < VIOLATION / 10 or attempt == 5 or (attempt and error > before / 4):
            break
        solve_forward(active.factor, count, residual)
        bias += _equate(geometry, active, count, residual)
        _add_to_normal(active, count, active.work)
        for i in range(count):
            active.beta[i] += active.work[i]
    return bias, error


def solution(formula: Formula, active: ActiveSet, count: int) -> tuple[Floats, Floats, Indices]:
    """The model's centres and coefficients, and the rows whose multipliers are more than rounding."""
    beta = active.beta[:count]
    support = active.rows.ids[:count][beta * beta >= _NEGLIGIBLE**2 * beta.dot(beta)]
    if formula[0] == LINEAR:
        return active.normal.copy(), np.ones(1), support
    return active.rows.points[:, :count].copy(), beta, support


SOLVED, PAUSED, FULL, UNBOUNDED = range(4)

_PAUSE_AFTER = 2_000_000_000  # Multiplications, after which Python gets a chance to notice Ctrl-C.
_BATCH = 8  # Violated rows taken from one search; more as the active set grows.
_STILL_VIOLATED = 0.7  # The share of its violation that a listed row must keep to be admitted.
_LARGE_VIOLATION = 0.01  # While there is one, an RBF model is spared its costly polishing.
_PATIENCE = 12  # Searches without a rise in the norm, after which only rounding is left.


class _Search(NamedTuple):
    """Room for finding violated rows. `known` keeps kernel values while their `owners` are active."""

    violations: Floats
    worst: Indices
    known: Floats
    owners: Indices


@jit
def solve(
    geometry: Geometry, active: ActiveSet, count: int, rows: Constraints
) -> tuple[int, int, float, float]:
    """Meet the constraints of `rows`. Returns a status, the count, b and the active rows' error."""
    room, size = len(active.beta), len(rows.ids)
    known = np.empty((0 if geometry.formula[0] == LINEAR else room, size))
    search = _Search(np.empty(size), np.empty(_BATCH + room, np.int64), known, np.full(room, -1))
    arrived, bias = False, 0.0
    while not arrived:  # A warm start may hold rows with negative multipliers.
        arrived, bias = advance(geometry, active, count)
        count -= not arrived
    spent, idle, best, error, coarse = 0, 0, -1.0, 0.0, False
    while True:
        if not coarse:
            bias, error = polish(geometry, active, count, bias)
        norm = dot(active.beta, active.rows.targets, count) * geometry.shift
        if not norm < geometry.largest_norm:
            return UNBOUNDED, count, bias, error
        idle, best = (0, norm) if norm > best else (idle + 1, best)
        if spent > _PAUSE_AFTER and not idle:
            return PAUSED, count, bias, error

        _search(geometry.formula, active, count, bias, rows, search)
        found = _worst(search.violations, max(VIOLATION, 2 * error), _BATCH + count // 4, search.worst)
        large = found > 1 and not idle and search.violations[search.worst[0]] > _LARGE_VIOLATION
        if coarse and not large:
            coarse = False
            continue
        coarse = large and geometry.formula[0] == RBF
        if not found or idle > _PATIENCE:
            return SOLVED, count, bias, error

        for rank in range(found):
            p = search.worst[rank]
            if count == len(active.beta):
                return FULL, count, bias, error
            if rank:  # The steps since the search may have mended much of it.
                violation = rows.signs[p] * shortfall(geometry.formula, active, count, bias, rows, p)
                if violation < _STILL_VIOLATED * search.violations[p]:
                    continue
            count, bias, bounded = _step(geometry, active, count, rows, p)
            if not bounded:
                return UNBOUNDED, count, bias, error
            spent += (4 * count + len(rows.ids)) * (count + len(rows.points))
            if spent > 2 * _PAUSE_AFTER:
                break


@jit_inner
def _search(
    formula: Formula, active: ActiveSet, count: int, bias: float, rows: Constraints, search: _Search
) -> None:
    """Work out every row's violation."""
    out, known = search.violations, search.known
    if formula[0] == LINEAR:
        similarities(formula, active.normal, ZERO, rows.points, len(out), out)
    else:
        for p in range(len(out)):
            out[p] = 0.0
        for k in range(count):
            slot, beta = active.slots[k], active.beta[k]
            if search.owners[slot] != active.rows.ids[k]:
                search.owners[slot] = active.rows.ids[k]
                similarities(formula, active.rows.points, k, rows.points, len(out), known[slot])
            for p in range(len(out)):
                out[p] += beta * known[slot, p]
    for p in range(len(out)):
        out[p] = rows.signs[p] * (rows.targets[p] - out[p] - bias)


@jit_inner
def _worst(violations: Floats, least: float, most: int, found: Indices) -> int:
    """List up to `most` of the largest violations above `least`, largest first, and return how many."""
    count, largest = 0, 0.0
    for p in range(0, len(violations), 8):  # A glance, which spares listing many small ones first.
        largest = max(largest, violations[p])
    least = max(least, largest / 2)
    for p in range(len(violations)):
        if violations[p] > least:
            place = count
            while place and violations[found[place - 1]] < violations[p]:
                found[place] = found[place - 1]
                place -= 1
            found[place] = p
            count = min(count + 1, most)
            if count == most:
                least = violations[found[most - 1]]
    return count


@jit_inner
def _step(
    geometry: Geometry, active: ActiveSet, count: int, rows: Constraints, p: int
) -> tuple[int, float, bool]:
    """Admit a violated row and move to the new optimum. Returns the count, b, and whether there is one."""
    count, independent, listed, beta = count + 1, False, True, 0.0
    while True:
        # A dependent row's pivot is a stand-in. Whenever a row has gone, it may have a true one.
        independent = independent or not listed or admit(geometry, active, count - 1, rows, p, beta)
        arrived, bias = advance(geometry, active, count)
        if arrived:
            return count, bias, independent
        count -= 1
        listed, beta = count > 0 and active.rows.ids[count - 1] == rows.ids[p], active.beta[count - 1]
