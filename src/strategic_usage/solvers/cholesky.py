"""An upper-triangular factor R of a Gram matrix RᵀR, kept up to date as points come and go.

See Gill, Golub, Murray and Saunders (1974), "Methods for modifying matrix factorizations".
"""

import numpy as np

from strategic_usage.solvers.jit import Floats, jit_inner, span

_ROUNDING = 4e-16


@jit_inner
def solve_forward(factor: Floats, count: int, vector: Floats) -> None:
    """vector ← R⁻ᵀ·vector."""
    for i in range(count):
        value = vector[i] = vector[i] * (1 / factor[i, i])
        for j in span(i + 1, count):
            vector[j] -= value * factor[i, j]


@jit_inner
def solve_backward(factor: Floats, count: int, vector: Floats) -> None:
    """vector ← R⁻¹·vector."""
    for i in range(count - 1, -1, -1):
        known = 0.0
        for j in span(i + 1, count):
            known += factor[i, j] * vector[j]
        vector[i] = (vector[i] - known) * (1 / factor[i, i])


@jit_inner
def dot(a: Floats, b: Floats, count: int) -> float:
    """The inner product of the first `count` entries."""
    total = 0.0
    for i in span(0, count):
        total += a[i] * b[i]
    return total


@jit_inner
def append(factor: Floats, count: int, column: Floats, diagonal: float) -> bool:
    """Add a point, given its Gram `column`, which becomes R's. Returns whether it is independent.

    A dependent point gets a pivot at the level of rounding, as if it stood just outside the span.
    """
    solve_forward(factor, count, column)
    for i in range(count):
        factor[i, count] = column[i]
    square, least = diagonal - dot(column, column, count), _ROUNDING * diagonal
    factor[count, count] = np.sqrt(max(square, least))
    return square > least


@jit_inner
def delete(factor: Floats, count: int, gone: int, first: Floats, second: Floats) -> None:
    """Remove a point by Givens rotations, which also keep two forward solutions valid."""
    one = np.uint64(1)
    for i in range(count):
        for j in span(max(gone, i - 1), count - 1):
            factor[i, j] = factor[i, j + one]
    for i in range(gone, count - 1):
        length = np.sqrt(factor[i, i] ** 2 + factor[i + 1, i] ** 2)
        cos, sin = factor[i, i] / length, factor[i + 1, i] / length
        for j in span(i, count - 1):
            upper, lower = factor[i, j], factor[i + 1, j]
            factor[i, j], factor[i + 1, j] = cos * upper + sin * lower, cos * lower - sin * upper
        first[i], first[i + 1] = cos * first[i] + sin * first[i + 1], cos * first[i + 1] - sin * first[i]
        second[i], second[i + 1] = (
            cos * second[i] + sin * second[i + 1],
            cos * second[i + 1] - sin * second[i],
        )
