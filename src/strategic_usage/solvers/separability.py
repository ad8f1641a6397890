"""After a failed fit: find rows that prove that no separator exists.

By Gordan's theorem those are rows whose classes' convex hulls meet. Lawson and Hanson's non-negative least
squares finds them.
"""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from strategic_usage.solvers.kernels import POLYNOMIAL, RBF, Floats, Formula, Indices

_MOST_MONOMIALS = 2000
_MOST_CELLS = 1_000_000


def contradictions(x: Floats, y: Floats, rows: Indices) -> Indices:
    """Two equal rows with opposite labels, or none."""
    points = x[rows] + 0.0  # Adding 0 makes −0.0 equal to 0.0 byte for byte.
    _, kinds = np.unique(points.view(f"V{points.strides[0]}").ravel(), return_inverse=True)
    good = y[rows] > 0
    shared, among_good, among_bad = np.intersect1d(kinds[good], kinds[~good], return_indices=True)
    return np.sort([rows[good][among_good[0]], rows[~good][among_bad[0]]]) if len(shared) else rows[:0]


def conflicting_rows(formula: Formula, x: Floats, y: Floats, rows: Indices, suspects: Indices) -> Indices:
    """Rows whose good and bad convex hulls meet in the kernel's feature space, or none.

    The test works on coordinates, which resolve gaps far finer than a Gram matrix does.
    """
    kind, _, _, degree = formula
    width = comb(x.shape[1] + degree, degree) if kind == POLYNOMIAL else x.shape[1] + 1
    if kind == RBF or (kind == POLYNOMIAL and width > _MOST_MONOMIALS):
        return contradictions(x, y, rows)  # An RBF kernel separates any distinct rows.
    for tried in (np.unique(suspects), np.union1d(suspects, rows[:: 1 + len(rows) * width // _MOST_CELLS])):
        if len(found := _meeting_hulls(_coordinates(formula, x[tried]), y[tried])):
            return tried[found]
    return rows[:0]


def _coordinates(formula: Formula, x: Floats) -> Floats:
    kind, _, constant, degree = formula
    if kind != POLYNOMIAL:
        return x
    if constant:
        x = np.column_stack([_standardised(x), np.ones(len(x))])
    terms = combinations_with_replacement(range(x.shape[1]), degree)
    return np.column_stack([x[:, term].prod(axis=1) for term in terms])


def _standardised(x: Floats) -> Floats:
    x = x - x[0]  # First, so that a constant column is exactly 0.
    spread = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _meeting_hulls(points: Floats, y: Floats) -> Indices:
    """Look for λ ≥ 0 with Σλ = 1, Σλy = 0 and Σλy·point = 0."""
    from scipy.optimize import nnls

    system = np.vstack([_standardised(points).T * y, y, np.ones(len(y))])
    goal = np.zeros(len(system))
    goal[-1] = 1
    shares, _ = nnls(system, goal, maxiter=100 * len(y))
    met = np.abs(system @ shares - goal).max() < 1e-13
    return np.flatnonzero(shares > 1e-12 if met else [])
