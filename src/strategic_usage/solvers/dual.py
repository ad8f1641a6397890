"""A dual active-set method for the least-norm model with every margin at least 1.

The model is s(x) = offset(x) + Σₖ βₖ·K(xₖ, x) + b. Active rows have margin exactly 1 and multipliers
yₖβₖ ≥ 0. Each step admits a violated row, then moves β towards the solution of the active rows'
equations, dropping any row whose multiplier reaches 0 on the way. The norm rises with every step,
so no active set comes twice. The method is that of Goldfarb and Idnani (1983), "A numerically stable dual
method for solving strictly convex quadratic programs", with the Gram matrix in place of coordinates.
"""

from typing import NamedTuple

import numpy as np

from strategic_usage.solvers.active_set import (
    VIOLATION,
    ActiveSet,
    Geometry,
    Rows,
    admit,
    advance,
    polish,
    shortfall,
)
from strategic_usage.solvers.cholesky import dot
from strategic_usage.solvers.jit import ZERO, jit, jit_inlined, jit_inner
from strategic_usage.solvers.kernels import LINEAR, RBF, Floats, Formula, Indices, similarities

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
def solve(geometry: Geometry, active: ActiveSet, count: int, rows: Rows) -> tuple[int, int, float, float]:
    """Meet the constraints of `rows`. Returns a status, the count, b and the active rows' error."""
    room, size = len(active.beta), len(rows.ids)
    known = np.empty((0 if geometry.formula[0] == LINEAR else room, size))
    search = _Search(np.empty(size), np.empty(_BATCH + room, np.int64), known, np.full(room, -1))
    return _iterate(geometry, active, count, rows, search)


@jit_inlined
def _iterate(
    geometry: Geometry, active: ActiveSet, count: int, rows: Rows, search: _Search
) -> tuple[int, int, float, float]:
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


@jit_inlined
def _search(
    formula: Formula, active: ActiveSet, count: int, bias: float, rows: Rows, search: _Search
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


@jit_inlined
def _step(geometry: Geometry, active: ActiveSet, count: int, rows: Rows, p: int) -> tuple[int, float, bool]:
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
