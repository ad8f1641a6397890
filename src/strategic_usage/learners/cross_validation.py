"""Judging models on rows that they were not fitted to: their AUC, and the best C."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import Floats, Indices, frozen
from strategic_usage.core.parts import Model, random_stream
from strategic_usage.core.population import Population
from strategic_usage.learners.logistic import Logistic
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.gathering import linear_scores
from strategic_usage.solvers.logistic import fit_logistic, pose


def weights_of(population: Population, rows: Indices) -> Floats:
    """How many users each of these rows stands for."""
    return np.ones(len(rows)) if population.weights is None else population.weights[rows]


def shuffled(population: Population, rows: Indices) -> Indices:
    """These rows, in a random order that is the same however the table was sorted."""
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


def auc(y: Floats, scores: Floats, weights: Floats | None = None, within: Indices | None = None) -> float:
    """The chance that a good user outscores a bad one; a tie counts half. NaN if there is no such pair.

    Given `within`, such as periods, only pairs that have the same value there are compared.

    >>> auc(np.array([1, 1, -1, -1]), np.array([3, 1, 2, 0]))
    0.75
    """
    _, places = np.unique(scores, return_inverse=True)
    strata = np.zeros(places.max() + 1, np.int64)
    if within is not None:
        keys, places = np.unique(within * len(y) + places, return_inverse=True)
        strata = keys // len(y)
    good, bad = (
        np.bincount(places, (y == label) * (1.0 if weights is None else weights)) for label in (1, -1)
    )
    all_bad = np.bincount(strata, bad)
    beaten = bad.cumsum() - bad / 2 - (all_bad.cumsum() - all_bad)[strata]
    pairs = (good * all_bad[strata]).sum()
    # Dividing last keeps whole counts exact, so that equal AUCs compare as equal.
    return float((good * beaten).sum() / pairs) if pairs else math.nan


def measure_skill(population: Population, trials: Sequence[Trial]) -> Skill | None:
    """The skill over all the trials' rows, of which no two trials share any.

    In a history, users are compared within their period. None if no good user can be compared with a bad one.
    """
    trials = [trial for trial in trials if len(trial.rows)]
    if not trials:
        return None
    rows = np.concatenate([trial.rows for trial in trials])
    scores = np.concatenate([model.decision_function(population.x[own]) for model, own in trials])
    if math.isnan(found := _auc_of(population, rows, scores)):
        return None
    sides = [rows[population.y[rows] == label] for label in (1, -1)]
    variance = _variance_by_luck(*(np.array(_customers(population, side)) for side in sides))
    if (periods := population.periods) is not None:
        counts = (np.bincount(periods[side], minlength=periods.max() + 1) for side in sides)
        variance = max(variance, _variance_by_luck(*counts))
    chance = 0.5 + _STANDARD_ERRORS * variance**0.5
    return Skill(found, chance, _carrying(population, trials, rows) if found > chance else {})


def _auc_of(population: Population, rows: Indices, scores: Floats) -> float:
    periods = None if population.periods is None else population.periods[rows]
    return auc(population.y[rows], scores, weights_of(population, rows), periods)


def _variance_by_luck(good: NDArray[Any], bad: NDArray[Any]) -> float:
    """The variance of random scores' AUC, given the numbers of good and bad users in each stratum."""
    pairs = 1.0 * good * bad
    return float((pairs * (good + bad + 1)).sum() / (12 * pairs.sum() ** 2))


def _customers(population: Population, rows: Indices) -> float:
    """How many independent customers of equal weight these rows are worth (Kish)."""
    weights = weights_of(population, rows)
    if population.identities is not None:
        weights = np.bincount(population.identities[rows], weights).astype(np.float64)
    return float(1 / ((weights / weights.sum()) ** 2).sum())


def _carrying(population: Population, trials: Sequence[Trial], rows: Indices) -> dict[str, float]:
    """The few columns whose shuffling loses most AUC, with that loss."""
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
    whole, *without = (_auc_of(population, rows, row) for row in scores)
    if math.isnan(whole):
        return {}
    lost = {name: whole - rest for name, rest in zip(columns, without, strict=True)}
    first = sorted(lost, key=lambda name: -lost[name])[:_MOST_COLUMNS]
    return {
        name: lost[name] for name in first if lost[name] > max(_LEAST_LOSS, _LEAST_SHARE * lost[first[0]])
    }


CANDIDATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_FOLDS = 5
# C is the variance that weights are expected to have, so a sample has the same best C as the whole.
_MOST_IN_FOLDS_PER_CLASS = 20_000
_MOST_CELLS_PER_CLASS = 2_000_000
_MOST_COPIES = 2_000_000  # Beyond this total weight, a copy stands for several users.
_ACCURACY = 1e-5

_chosen: WeakKeyDictionary[Population, float] = WeakKeyDictionary()


def choose_C(population: Population) -> float:
    """The C for `Logistic` that five-fold cross-validation finds best, by log loss.

    It is worked out once for a population. Of a history, only the earlier half of the periods is read,
    since the later half is what gets measured. With under five good or bad customers it is 1.
    A row of weight n counts as n rows.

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
        weights = _weights(population)
        copies = np.ceil(weights / max(weights.sum() / _MOST_COPIES, 1)).astype(np.int64)
        _chosen[population] = _best(population, early.repeat(copies[early]), weights / copies)[0]
    return _chosen[population]


def cross_validate(population: Population, rows: Indices | None = None) -> Skill | None:
    """How well the best logistic model tells these rows apart. None with under five customers of a class.

    >>> import strategic_usage as su
    >>> x = np.random.default_rng(0).standard_normal((200, 3))
    >>> list(cross_validate(su.Population(x, x[:, 1] > 0)).columns)
    ['x2']
    """
    # Here a row stays whole in one fold, as a model that knew its copies would seem to find signal in noise.
    _, trials = _best(population, np.arange(len(population)) if rows is None else rows, _weights(population))
    return measure_skill(population, trials)


def fit_rows(population: Population, rows: Indices, C: float) -> LinearModel:
    """The logistic model of these rows, which must hold both classes, counted by their weights."""
    return next(_path(population, rows, _weights(population), [C]))


def _weights(population: Population) -> Floats:
    return weights_of(population, np.arange(len(population)))


def _best(population: Population, rows: Indices, weights: Floats) -> tuple[float, list[Trial]]:
    """The best C, and its model for each fold. Each time that a row is listed, it counts by its weight."""
    if not len(rows):
        return Logistic.C, []
    Logistic().check(population, None)
    per_class = min(_MOST_IN_FOLDS_PER_CLASS, _MOST_CELLS_PER_CLASS // population.x.shape[1])
    rows, turns = sample(population, rows, per_class)
    folds = turns % _FOLDS
    if any(len(np.unique(folds[population.y[rows] == label])) < _FOLDS for label in (1, -1)):
        return Logistic.C, []
    held_out = [rows[folds == k] for k in range(_FOLDS)]
    paths = [_path(population, rows[folds != k], weights, CANDIDATES) for k in range(_FOLDS)]
    least, best = np.inf, (Logistic.C, list[Trial]())
    for C, *models in zip(CANDIDATES, *paths, strict=True):
        loss = 0.0
        for model, own in zip(models, held_out, strict=True):
            margins = population.y[own] * linear_scores(population.x, model.weights, model.bias, own)
            loss += float((weights[own] * np.logaddexp(0, -margins)).sum())
        if loss >= least:
            break  # Past the best; the fits beyond are also the slowest.
        least, best = loss, (C, list(map(Trial, models, held_out)))
    return best


def _path(
    population: Population, rows: Indices, weights: Floats, Cs: Sequence[float]
) -> Iterator[LinearModel]:
    """A model of these rows for each C, fitted from the one before."""
    times = np.bincount(rows, minlength=len(population))
    rows, weights = times.nonzero()[0], frozen(times * weights)
    normal, bias = np.zeros(population.x.shape[1]), 0.0
    for C in Cs:
        problem = pose(population.x, population.y, rows, weights, float(C))
        normal, bias, _ = fit_logistic(problem, normal, bias, _ACCURACY)
        yield LinearModel(normal, bias)
