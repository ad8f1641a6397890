"""Defaults for replaying a history."""

import numpy as np

from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.settings.market import Settings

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


def first_model_round(market: Market, service: int) -> int:
    """The first round in which a service can have a model that it trained."""
    own = market.services[service]
    return max(own.schedule.first + own.schedule.offset, own.delay) + 1


def check_length(market: Market, settings: Settings) -> None:
    """Refuse a replay that ends before any service has learned anything."""
    if market.periods is None:
        return
    rounds = market.rounds(settings.rounds)
    needed = 1 + min(first_model_round(market, j) for j in range(len(market.services)))
    if rounds < needed:
        raise InputError(
            f"The replay has {counted(rounds, 'period{s}')}, too few: no service could use a model of its "
            f"own before period {needed:,}. Lower delay or first, or bring more periods."
        )
