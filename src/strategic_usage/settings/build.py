"""From settings to a market."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from strategic_usage.core.errors import check_count, check_type
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market
from strategic_usage.rules.arrivals import Replay
from strategic_usage.settings import fighting, spelling
from strategic_usage.settings.market import Settings
from strategic_usage.settings.reading import Reading
from strategic_usage.settings.replay import check_length
from strategic_usage.settings.services import make_services
from strategic_usage.settings.unused import refuse_unused, watched

HOLDOUT = 0.3


def build_market(population: Population, settings: Settings | None = None) -> Market:
    """The market that `strategic-usage run` plays. A setting that can have no effect is refused.

    Unlike `Market`, it starts from an analyst's defaults: a C chosen from the data, stakes at which
    approving everyone breaks even and, unless every learner is a hard margin, 30% of the users held out as
    newcomers. A population with periods is replayed, with whole loans and no holdout.

    >>> import strategic_usage as su
    >>> build_market(su.marketplace(), Settings(services=2)).holdout
    0.3
    """
    return build_markets(population, [Settings() if settings is None else settings])[0]


def build_markets(
    population: Population, cells: Sequence[Settings], stated: Collection[str] = ()
) -> list[Market]:
    """A market for each cell. A setting is refused if it has no effect in any of them.

    `stated` names the settings that were spelled out, which count even if they have their default value.
    """
    read: set[str] = set()
    markets = [_assemble(population, settings, read) for settings in cells]
    refuse_unused(cells, stated, read)
    for market, settings in zip(markets, cells, strict=True):
        check_length(market, settings)
    return markets


def with_preparation(reading: Reading, cells: Sequence[Settings]) -> Reading:
    """Unless told otherwise, read plain numbers if any cell measures distances: for a margin, or a move."""

    def measures_distances(settings: Settings) -> bool:
        models = [own["model"] for own in (settings.override or {}).values() if "model" in own]
        if len(models) < settings.services:
            models.append(settings.model)
        return settings.gaming_cost is not None or any(map(spelling.is_hard_margin, models))

    if reading.prepare is None and any(map(measures_distances, cells)):
        return replace(reading, prepare="standard")
    return reading


def _assemble(population: Population, given: Settings, read: set[str]) -> Market:
    check_type("The population", population, Population)
    check_type("The settings", given, Settings)
    settings = watched(given, read)
    count = settings.services
    check_count("The number of services", count, 1)
    if settings.rounds is not None:
        check_count("The number of rounds", settings.rounds, 1)
    check_cells("Users × services", len(population) * count, MOST_USAGE_CELLS)
    replay, stakes = (
        population.periods is not None,
        Stakes.break_even(population, settings.gain, settings.cost),
    )
    rule = spelling.user_rule(settings, population)
    services = make_services(population, given, stakes, read, sized=spelling.heeds_sizes(rule))
    can_learn_from_others = count > 1 and not all(service.sees_everyone for service in services)
    usual_holdout = 0.0 if replay or all(service.learner.exact for service in services) else HOLDOUT
    return Market(
        population,
        services,
        spelling.users(rule, settings, services),
        pools=spelling.pools(settings.pool, count) if can_learn_from_others else (),
        arrivals=Replay() if replay else spelling.arrivals(settings),
        comeback=fighting.comeback(settings, population),
        gaming=fighting.gaming(settings, population),
        register=fighting.register(settings),
        holdout=usual_holdout if settings.holdout is None else settings.holdout,
        stakes=stakes,
        tolerance=settings.tolerance,
    )
