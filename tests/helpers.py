"""Small markets and independent solvers that several tests share."""

from itertools import islice

import clarabel
import numpy as np
from scipy import sparse

import strategic_usage as su

FIVE = su.Population([(1, 1), (1, 1), (-1, 1), (1, -1), (-1, -1)], [1, 1, -1, -1, -1])


def five_points(memory, market=None, **service):
    learner = su.HardMargin(bias="penalised")
    services = [su.Service(learner, memory, su.LinearModel(w), **service) for w in ([1, 0], [0, 1])]
    return su.Market(FIVE, services, **(market or {}))


def separable(seed, users=40, features=3, gap=0.1):
    rng = np.random.default_rng(seed)
    x, normal = rng.standard_normal((users, features)), rng.standard_normal(features)
    normal /= np.linalg.norm(normal)
    y = np.where(x @ normal > np.median(x @ normal), 1, -1)
    return su.Population(x + gap / 2 * np.outer(y, normal), y)


def noisy(seed, users=400, features=4, signal=2.0, lean=1.0, **extra):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((users, features))
    odds = x.sum(axis=1) * signal / np.sqrt(features) + lean
    return su.Population(x, odds + rng.logistic(size=users) > 0, **extra)


def rounds(market, count, seed=0):
    return list(islice(su.play(market, seed), count))


def fitted(learner, people, rows=None):
    """The state of one service that starts from these rows."""
    start = su.Rows(range(len(people)) if rows is None else rows)
    return next(su.play(su.Market(people, [su.Service(learner, start=start)])))


def quadratic_program(x, y, *, free_bias=True, offset=0.0):
    """Clarabel's least-norm (w, b) with y·(offset + w·x + b) ≥ 1."""
    width = x.shape[1]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    solution = clarabel.DefaultSolver(
        sparse.diags([1.0] * width + [0.0 if free_bias else 1.0], format="csc"),
        np.zeros(width + 1),
        sparse.csc_matrix(-y[:, None] * np.column_stack([x, np.ones(len(y))])),
        y * offset - 1,
        [clarabel.NonnegativeConeT(len(y))],
        settings,
    ).solve()
    assert "Solved" in str(solution.status)
    return np.array(solution.x[:width]), solution.x[width]
