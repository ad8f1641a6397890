"""The least-norm separator of many rows, by constraint generation.

Few rows end up with margin 1. So solve on a shortlist of those nearest the margin, score all the
rows, and repeat until none is violated. A shortlist that is itself long is solved in the same way.
This is the chunking of Boser, Guyon and Vapnik (1992), "A training algorithm for optimal margin classifiers".

If there is no separator, then by Gordan's theorem the classes' convex hulls meet. Lawson and Hanson's
non-negative least squares finds rows that show it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from strategic_usage.solvers import active_set
from strategic_usage.solvers.active_set import VIOLATION, Constraints, Geometry
from strategic_usage.solvers.gathering import linear_scores
from strategic_usage.solvers.jit import Floats, Indices
from strategic_usage.solvers.kernels import LINEAR, POLYNOMIAL, RBF, Formula, expansion
from strategic_usage.solvers.threads import check_interrupt

MOST_SUPPORT = 5000
"""The factor has this many rows and columns at most, and every step reads all of it."""

NO_OFFSET = np.empty(0)
NO_OFFSET.setflags(write=False)

_SHRINK = 12  # From a list of rows to its shortlist.
# A shortlist's least length grows with the support.
_SHORTEST, _PER_ACTIVE_ROW, _SHORTEST_AT_MOST = 1000, 6, 4000
_SLACK = 1.5  # A list within this factor of that length is searched directly.
_FEW = 0.15  # Under this share of the table, picking rows out beats scoring them all with a linear model.
_MOST_SHORTLISTS = 500
_LARGEST_NORM = 1e15  # Beyond it the gap is lost in the Gram matrix's rounding.
_RBF_ROUNDING = 1e-18  # An RBF model's scores are off by well over this times its norm, which never falls.
_FIRST_ROOM = 72  # For active rows.
_ADMITTED_AT_ONCE = 128  # Between returns to Python, where Ctrl-C is noticed.
_LARGE_SUPPORT = 500
_TYPICAL_ROWS = 64
_SAMPLED_FOR_CUT = 200
_MOST_MONOMIALS, _MOST_CELLS = 2000, 1_000_000  # Of the table in which a conflict is looked for.


class Inseparable(Exception):
    """No model separates these rows."""

    def __init__(self, rows: Indices) -> None:
        self.rows = rows


class Unverified(Exception):
    """The rows may be separable, but not within floating point's reach."""


class SupportTooLarge(Exception):
    """The model would need more than `MOST_SUPPORT` rows."""


@dataclass(slots=True)
class Separator:
    """s(x) = offset(x) + Σₖ coefficients[k]·K(centres[:, k], x) + bias.

    A linear model has one centre, its weights, with coefficient 1.
    """

    centres: Floats
    coefficients: Floats
    bias: float
    support: Indices


def separate(
    formula: Formula,
    x: Floats,
    y: Floats,
    rows: Indices,
    *,
    free_bias: bool,
    offset: Floats,
    warm: Indices,
    guide: Floats | None,
    accuracy: float,
) -> tuple[Separator, Floats]:
    """The least-norm model with margin 1 on `rows`, and its scores on all of `x`.

    `warm` are rows likely to be active, and `guide` the scores of a model likely to be near.
    Every margin is verified to `accuracy`, from the very scores that are returned.
    """
    search = _Generation(formula, x, y, rows, free_bias, offset, accuracy)
    search.admit(warm)
    if search.is_short(rows):
        search.solve_directly(rows)
        margins = search.score_everyone(rows)
    else:
        margins = search.solve_long(rows, np.zeros(len(rows)) if guide is None else y[rows] * guide[rows])
    if not (margins.min() >= 1 - accuracy and search.error <= accuracy):
        raise search.failure()
    search.scores.setflags(write=False)
    return search.separator, search.scores


class _Generation:
    """One run of constraint generation, with the active set that it has so far."""

    separator: Separator
    scores: Floats
    error: float

    def __init__(
        self,
        formula: Formula,
        x: Floats,
        y: Floats,
        rows: Indices,
        free_bias: bool,
        offset: Floats,
        accuracy: float,
    ) -> None:
        self.x, self.y, self.rows, self.offset = x, y, rows, offset
        self.origin, shift = np.zeros(x.shape[1]), 1.0
        kind, gamma, constant, degree = formula
        if free_bias and kind != RBF:
            sample = x[rows[:: 1 + len(rows) // _TYPICAL_ROWS]]
            if kind == LINEAR:  # A free bias absorbs the move, and the Gram matrix gains its digits.
                self.origin = sample.mean(axis=0)
            square = float(((sample - self.origin) ** 2).sum()) / len(sample)
            shift = ((gamma * square + constant) ** degree if kind == POLYNOMIAL else square) or 1.0
        largest_norm = min(accuracy / _RBF_ROUNDING, _LARGEST_NORM) if kind == RBF else _LARGEST_NORM
        self.geometry = Geometry(formula, shift, free_bias, largest_norm)
        self.active, self.count = active_set.empty_set(x.shape[1], _FIRST_ROOM), 0

    def solve_long(self, rows: Indices, margins: Floats) -> Floats:
        """Meet the constraints of `rows` and return their margins, scoring other users as seldom as pays."""
        linear = self.geometry.formula[0] == LINEAR
        if linear and len(rows) > _FEW * len(self.x):
            return self._solve_by_shortlists(rows, margins, self.score_everyone)
        margins = self._solve_by_shortlists(rows, margins, self._score)
        if linear:
            return self.score_everyone(rows)
        self.scores, others = np.empty(len(self.x)), np.delete(np.arange(len(self.x)), rows)
        self.scores[rows], self.scores[others] = self.y[rows] * margins, self._evaluate(others)
        return margins

    def _solve_by_shortlists(
        self, rows: Indices, margins: Floats, score: Callable[[Indices], Floats]
    ) -> Floats:
        for _ in range(_MOST_SHORTLISTS):
            if self.is_short(rows):  # The support has grown.
                self.solve_directly(rows)
                return score(rows)
            picked = _shortlist(margins, max(len(rows) // _SHRINK, self._shortest()))
            if self.is_short(picked):
                self.solve_directly(rows[picked])
            else:
                self._solve_by_shortlists(rows[picked], margins[picked], self._score)
            margins = score(rows)
            rounding = 2 * (1 - margins[picked].min())
            if 1 - margins.min() <= max(VIOLATION, rounding, 2 * self.error):
                return margins
        raise self.failure()

    def is_short(self, rows: Indices) -> bool:
        return len(rows) <= _SLACK * self._shortest()

    def admit(self, rows: Indices) -> None:
        while self.count + len(rows) > len(self.active.beta):
            self._make_room()
        for start in range(0, len(rows), _ADMITTED_AT_ONCE):
            chunk = self._gather(rows[start : start + _ADMITTED_AT_ONCE])
            self.count = active_set.admit_all(self.geometry, self.active, self.count, chunk)

    def score_everyone(self, rows: Indices) -> Floats:
        self.scores = self._evaluate(None)
        return self.y[rows] * self.scores[rows]

    def failure(self) -> Exception:
        suspects = self.active.rows.ids[: self.count]
        conflict = conflicting_rows(self.geometry.formula, self.x, self.y, self.rows, suspects)
        return Inseparable(conflict) if len(conflict) else Unverified()

    def _score(self, rows: Indices) -> Floats:
        return self.y[rows] * self._evaluate(rows)

    def _shortest(self) -> int:
        return min(_SHORTEST + _PER_ACTIVE_ROW * self.count, _SHORTEST_AT_MOST)

    def _evaluate(self, rows: Indices | None) -> Floats:
        formula, found = self.geometry.formula, self.separator
        if formula[0] == LINEAR:
            scores = linear_scores(self.x, found.centres[:, 0], found.bias, rows)
        else:
            scores = expansion(formula, found.centres, found.coefficients, found.bias, self.x, rows)
        if len(self.offset):
            scores += self.offset if rows is None else self.offset[rows]
        return scores

    def _gather(self, rows: Indices) -> Constraints:
        return active_set.gather(self.x, self.y, self.offset, self.origin, rows)

    def solve_directly(self, rows: Indices) -> None:
        constraints, status = self._gather(rows), active_set.PAUSED
        while status != active_set.SOLVED:
            check_interrupt()
            status, self.count, bias, self.error = active_set.solve(
                self.geometry, self.active, self.count, constraints
            )
            if status == active_set.UNBOUNDED:
                raise self.failure()
            if status == active_set.FULL:
                self._make_room()
        centres, coefficients, support = active_set.solution(self.geometry.formula, self.active, self.count)
        if self.geometry.formula[0] == LINEAR:
            bias -= float(self.origin @ centres[:, 0])
        self.separator = Separator(centres, coefficients, bias, support)

    def _make_room(self) -> None:
        old, room = self.active, len(self.active.beta)
        if room >= MOST_SUPPORT:
            raise SupportTooLarge
        # A kernel can take long to come upon two equal rows with opposite labels, so look first.
        if self.count > _LARGE_SUPPORT and len(equal := contradictions(self.x, self.y, self.rows)):
            raise Inseparable(equal)
        new = self.active = active_set.empty_set(self.x.shape[1], min(room * 3 // 2 | 8, MOST_SUPPORT))
        for source, target in zip((*old.rows, *old[1:]), (*new.rows, *new[1:]), strict=True):
            target[tuple(map(slice, source.shape))] = source


def _shortlist(margins: Floats, size: int) -> Indices:
    """The positions of about `size` of the lowest margins.

    A model with more violations than that says little about who matters, so they are sampled evenly.
    """
    sample = margins[:: 1 + size // _SAMPLED_FOR_CUT]
    rank = len(sample) * size // len(margins)
    cut = np.partition(sample, rank)[rank]
    picked = np.flatnonzero(margins < max(cut, 1 - VIOLATION))
    if len(picked) > _SLACK * size:
        picked = picked[:: 1 + len(picked) // size]
    return np.append(picked, margins.argmin())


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
