"""Defaults for replaying a history."""

from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.settings.market import Settings

_PARTS_OF_A_HISTORY = 10


def first_round(population: Population, delay: int) -> int:
    """The round after which a service first retrains: once it knows the first tenth of the periods' outcomes.

    A model from a single period can decline so many that it never learns better.
    """
    check_count("The delay", delay, 0)
    assert population.periods is not None
    return delay + (int(population.periods.max()) + 1) // _PARTS_OF_A_HISTORY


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
