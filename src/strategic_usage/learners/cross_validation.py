"""Logistic models that are judged on rows which they were not fitted to."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from strategic_usage.core.arrays import Indices, frozen
from strategic_usage.core.population import Population
from strategic_usage.learners.folds import sample, weights_of
from strategic_usage.learners.logistic import Logistic
from strategic_usage.learners.models import LinearModel
from strategic_usage.learners.skill import Skill, Trial, measure_skill
from strategic_usage.solvers.gathering import linear_scores
from strategic_usage.solvers.log_loss import pose
from strategic_usage.solvers.logistic import fit_logistic
from strategic_usage.solvers.sketch import NO_SKETCH

CANDIDATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_FOLDS = 5
# C is the variance that weights are expected to have, so a sample has the same best C as the whole.
_MOST_PER_CLASS = 20_000
_MOST_CELLS_PER_CLASS = 2_000_000
_ACCURACY = 1e-5

_chosen: WeakKeyDictionary[Population, float] = WeakKeyDictionary()


def choose_C(population: Population) -> float:
    """The C for `Logistic` that five-fold cross-validation finds best, by log loss.

    It is worked out once for a population. Of a history, only the earlier half of the periods is read,
    since the later half is what gets measured. With under five good or bad customers it is 1.

    >>> import strategic_usage as su
    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> choose_C(su.Population(x, x > 0))
    10.0
    """
    if population not in _chosen:
        periods = population.periods
        early = np.arange(len(population))
        if periods is not None:
            early = early[periods < (periods.max() + 1) // 2]
        _chosen[population] = _best(population, early)[0]
    return _chosen[population]


def cross_validate(population: Population, rows: Indices | None = None) -> Skill | None:
    """How well the best logistic model tells these rows apart. None with under five customers of a class.

    >>> import strategic_usage as su
    >>> x = np.random.default_rng(0).standard_normal((200, 3))
    >>> list(cross_validate(su.Population(x, x[:, 1] > 0)).columns)
    ['x2']
    """
    _, trials = _best(population, np.arange(len(population)) if rows is None else rows)
    return measure_skill(population, trials)


def _best(population: Population, rows: Indices) -> tuple[float, list[Trial]]:
    if not len(rows):
        return Logistic.C, []
    Logistic().check(population, None)
    per_class = min(_MOST_PER_CLASS, _MOST_CELLS_PER_CLASS // population.x.shape[1])
    rows, turns = sample(population, rows, per_class)
    folds = turns % _FOLDS
    if any(len(np.unique(folds[population.y[rows] == label])) < _FOLDS for label in (1, -1)):
        return Logistic.C, []
    paths = [_path(population, np.sort(rows[folds != k]), rows[folds == k]) for k in range(_FOLDS)]
    least, best = np.inf, (Logistic.C, list[Trial]())
    for C, *trials in zip(CANDIDATES, *paths, strict=True):
        if (loss := sum(_log_loss(population, trial) for trial in trials)) >= least:
            break  # Past the best; the fits beyond are also the slowest.
        least, best = loss, (C, trials)
    return best


def _path(population: Population, training: Indices, held_out: Indices) -> Iterator[Trial]:
    """A model for each candidate, fitted from the one before."""
    x, weights = population.x, weights_of(population, training)
    weights = weights / weights.max()
    weights *= weights.sum() / (weights**2).sum()  # As a service scales its memory.
    by_row = np.zeros(len(x))
    by_row[training] = weights
    problem = pose(x, NO_SKETCH, population.y, training, frozen(by_row), 1.0)
    normal, bias = np.zeros(x.shape[1]), 0.0
    for C in CANDIDATES:
        normal, bias, _ = fit_logistic(problem._replace(costs=C * problem.costs), normal, bias, _ACCURACY)
        yield Trial(LinearModel(normal, bias), held_out)


def _log_loss(population: Population, trial: Trial) -> float:
    model, rows = trial
    assert isinstance(model, LinearModel)
    margins = population.y[rows] * linear_scores(population.x, model.weights, model.bias, rows)
    return float((weights_of(population, rows) * np.logaddexp(0, -margins)).sum())
