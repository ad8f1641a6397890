"""How well models rank users whom they were not trained on, and which columns do the work."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.answers import Model
from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.population import Population
from strategic_usage.learners.folds import sample, shuffled, weights_of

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
