"""Judging models on rows that they were not fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, frozen
from strategic_usage.core.parts import Model, random_stream
from strategic_usage.core.population import Population
from strategic_usage.learners.logistic import Logistic
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.gathering import linear_scores
from strategic_usage.solvers.logistic import NO_SKETCH, fit_logistic, pose


def weights_of(population: Population, rows: Indices) -> Floats:
    return np.ones(len(rows)) if population.weights is None else population.weights[rows]


def shuffled(population: Population, rows: Indices) -> Indices:
    """In a random order that is the same however the table was sorted."""
    rng = random_stream(0, "folds")
    fingerprints = linear_scores(population.x, rng.standard_normal(population.x.shape[1:]), 0.0, rows)
    order = np.lexsort((weights_of(population, rows), population.y[rows], fingerprints))
    return rng.permutation(rows[order])


def sample(population: Population, rows: Indices, per_class: int) -> tuple[Indices, Indices]:
    """The rows of at most `per_class` good and as many bad customers, with each one's turn in its class.

    A customer's rows share a turn, so `turns % k` are k folds that keep them together.
    """
    rows = shuffled(population, rows)
    firsts = customers = np.arange(len(rows))
    if population.identities is not None:
        _, firsts, customers = np.unique(population.identities[rows], return_index=True, return_inverse=True)
    turns = np.zeros(len(firsts), np.int64)
    for label in (1, -1):
        members = np.flatnonzero(population.y[rows[firsts]] == label)
        turns[members[firsts[members].argsort()]] = np.arange(len(members))
    kept = turns[customers] < per_class
    return rows[kept], turns[customers][kept]


_STANDARD_ERRORS = 2
_MOST_COLUMNS = 5
_LEAST_LOSS = 0.002  # Of AUC: any less is the shuffle's luck.
_LEAST_SHARE = 0.1  # Of what the first column adds, for another to be named.
# Every column costs a scoring of all features, so a wide table gets a smaller sample.
_MOST_PER_CLASS, _LEAST_PER_CLASS, _CELLS_SCORED = 3000, 100, 100_000_000


class Trial(NamedTuple):
    """A model, and rows that it was not trained on."""

    model: Model
    rows: Indices


@dataclass(frozen=True)
class Skill:
    """What the features tell of the label.

    Attributes:
        auc: The chance that a good user outscores a bad one.
        chance: The AUC that luck can reach with so many customers: two standard errors above 0.5.
        columns: The few columns that carry it, each with the AUC that is lost when it is shuffled.
    """

    auc: float
    chance: float
    columns: dict[str, float]

    @property
    def signal(self) -> bool:
        return self.auc > self.chance

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"signal": self.signal}


def auc(y: Floats, scores: Floats, weights: Floats | None = None) -> float:
    """The chance that a good user outscores a bad one; a tie counts half. It needs both.

    >>> auc(np.array([1, 1, -1, -1]), np.array([3, 1, 2, 0]))
    0.75
    """
    _, places = np.unique(scores, return_inverse=True)
    good, bad = (
        np.bincount(places, (y == label) * (1.0 if weights is None else weights)) for label in (1, -1)
    )
    # Dividing last keeps whole counts exact, so that equal AUCs compare as equal.
    return float((good * (bad.cumsum() - bad / 2)).sum() / good.sum() / bad.sum())


def measure_skill(population: Population, trials: Sequence[Trial]) -> Skill | None:
    """Over all the trials' rows, of which no two trials share any. None unless they hold both classes."""
    trials = [trial for trial in trials if len(trial.rows)]
    if not trials:
        return None
    rows = np.concatenate([trial.rows for trial in trials])
    y = population.y[rows]
    if y.min() == y.max():
        return None
    scores = np.concatenate([model.decision_function(population.x[own]) for model, own in trials])
    found = auc(y, scores, weights_of(population, rows))
    good, bad = (_customers(population, rows[y == label]) for label in (1, -1))
    chance = 0.5 + _STANDARD_ERRORS * ((good + bad + 1) / (12 * good * bad)) ** 0.5
    return Skill(found, chance, _carrying(population, trials, rows) if found > chance else {})


def _customers(population: Population, rows: Indices) -> float:
    """How many independent customers of equal weight these rows are worth (Kish)."""
    weights = weights_of(population, rows)
    if population.identities is not None:
        weights = np.bincount(population.identities[rows], weights).astype(np.float64)
    return float(1 / ((weights / weights.sum()) ** 2).sum())


def _carrying(population: Population, trials: Sequence[Trial], rows: Indices) -> dict[str, float]:
    columns = population.origin.columns or {name: (k,) for k, name in enumerate(population.feature_names)}
    affordable = _CELLS_SCORED // (len(columns) * population.x.shape[1])
    rows, _ = sample(population, rows, min(max(affordable, _LEAST_PER_CLASS), _MOST_PER_CLASS))
    rows = shuffled(population, rows)  # The sample has the commoner class at its start.
    trial_of = np.zeros(len(population), np.int64)
    for k, trial in enumerate(trials):
        trial_of[trial.rows] = k
    scores = np.empty((1 + len(columns), len(rows)))
    for k in np.unique(trial_of[rows]):
        own = trial_of[rows] == k
        x = population.x[rows[own]]
        for place, features in enumerate([(), *columns.values()]):
            mixed = x.copy()  # The rows are in random order, so a neighbour's value is a random one.
            mixed[:, list(features)] = np.roll(x[:, list(features)], 1, axis=0)
            scores[place, own] = trials[k].model.decision_function(mixed)
    y = population.y[rows]
    if y.min() == y.max():
        return {}
    whole, *without = (auc(y, row, weights_of(population, rows)) for row in scores)
    lost = {name: whole - rest for name, rest in zip(columns, without, strict=True)}
    first = sorted(lost, key=lambda name: -lost[name])[:_MOST_COLUMNS]
    return {
        name: lost[name] for name in first if lost[name] > max(_LEAST_LOSS, _LEAST_SHARE * lost[first[0]])
    }


CANDIDATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_FOLDS = 5
# C is the variance that weights are expected to have, so a sample has the same best C as the whole.
_MOST_PER_CLASS_CROSS_VALIDATION = 20_000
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
    per_class = min(_MOST_PER_CLASS_CROSS_VALIDATION, _MOST_CELLS_PER_CLASS // population.x.shape[1])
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
