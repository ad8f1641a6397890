"""Defaults for replaying a history."""

import numpy as np

from strategic_usage.core.population import Population

_OUTCOMES_OF_EACH_CLASS = 30
_LATEST_SHARE = 0.25  # Of the history: waiting longer would eat into the half that is measured.


def first_round(population: Population, delay: int) -> int:
    """The round after which a service first retrains: once it knows 30 good and 30 bad outcomes.

    Failing that, it knows those of the first quarter of the history. No label is read before it is due.
    """
    assert population.periods is not None
    latest = int(_LATEST_SHARE * population.periods.max())
    known = (np.bincount(population.periods, population.y == label).cumsum()[:latest] for label in (1, -1))
    return delay + int(np.count_nonzero(np.minimum(*known) < _OUTCOMES_OF_EACH_CLASS))
