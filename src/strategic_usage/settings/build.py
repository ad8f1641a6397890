"""From settings to a market."""

from strategic_usage.core.errors import InputError, check_choice, check_count
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.starts import Sample
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.rules.arrivals import Arrivals
from strategic_usage.settings import parts
from strategic_usage.settings.market import PER_SERVICE, Settings

HOLDOUT = 0.3


def build_market(population: Population, settings: Settings | None = None) -> Market:
    """The market that `strategic-usage run` plays.

    Unlike `Market`, it starts from an analyst's defaults: stakes at which approving everyone breaks
    even and, unless every learner is a hard margin, 30% of the users held out as newcomers.
    """
    settings = settings or Settings()
    count, overrides = settings.services, settings.override or {}
    check_count("The number of services", count, 1)
    check_count("The number of rounds", settings.rounds, 1)
    check_cells("Users × services", len(population) * count, MOST_USAGE_CELLS)
    stakes = Stakes.break_even(population, settings.gain, settings.cost)

    common = parts.learner(settings, population, stakes)
    for j in overrides:
        if not 0 <= j < count:
            raise InputError(f"An override names service {j}, but they run from 0 to {count - 1}.")

    services = []
    for j in range(count):
        override = dict(overrides.get(j, {}))
        for key in override:
            check_choice("setting of one service", key, PER_SERVICE)
        name = override.pop("name", None)
        own = settings.changed(override) if override else settings
        services.append(
            Service(
                parts.learner(own, population, stakes) if override.keys() & {"model", "gamma"} else common,
                parts.memory(own.memory),
                None if own.start is None else Sample(own.start),
                name=name,
                schedule=parts.schedule(own.schedule, j, count),
                delay=own.delay,
                audit=own.audit,
                keep_start=own.keep_start,
            )
        )

    noisy = not all(isinstance(service.learner, HardMargin) for service in services)
    arrivals = Arrivals(settings.active, settings.turnover)
    return Market(
        population,
        services,
        parts.users(settings),
        pools=parts.pools(settings.pool, count),
        arrivals=arrivals if arrivals.share < 1 else None,
        holdout=HOLDOUT * noisy if settings.holdout is None else settings.holdout,
        stakes=stakes,
        tolerance=settings.tolerance,
    )
