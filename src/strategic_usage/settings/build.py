"""From settings to a market, with the defaults that fill their silences.

Each part is made by code that reads only the settings which that part takes. So a setting has an effect just
if something read it while the markets were made, and no list of what goes with what is kept.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, cast

from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError, check_count, check_type
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells
from strategic_usage.core.parts import Learner
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market, Sample, Service
from strategic_usage.rules.arrivals import Replay
from strategic_usage.rules.users import WholeLoans
from strategic_usage.settings import parts
from strategic_usage.settings.market import Reading, Settings
from strategic_usage.settings.parts import user_rule

_FIELDS = {field.name: field for field in fields(Settings)}
_OFF = (0, "none")  # To switch off what is not there is no mistake.


class _Watched:
    def __init__(self, settings: Settings, service: int | None, read: set[str]) -> None:
        self._values = settings if service is None else settings.of_service(service)
        own = () if service is None else settings.overrides(service)
        self._keys, self._read = {name: f"override.{service}.{name}" for name in own}, read

    def __getattr__(self, name: str) -> Any:
        self._read.add(self._keys.get(name, name))
        return getattr(self._values, name)


def watched(settings: Settings, read: set[str], service: int | None = None) -> Settings:
    """The common settings, or one service's. Each that is read from them adds its key to `read`."""
    return cast(Settings, _Watched(settings, service, read))


def refuse_unused(cells: Sequence[Settings], stated: Collection[str], read: set[str]) -> None:
    """A setting was asked for if it is `stated`, is an override, or differs from its default in any cell."""
    for settings in cells:
        asked = {
            name: name
            for name, field in _FIELDS.items()
            if getattr(settings, name) != field.default or (name in stated and field.default not in _OFF)
        }
        for j, own in (settings.override or {}).items():
            asked |= {f"override.{j}.{name}": name for name in own}
        for key, name in asked.items():
            if key not in read and name not in ("override", "name"):
                where = "here" if len(cells) == 1 else "in any cell"
                raise InputError(f"The setting {key} has no effect {where}: {_reason(settings, key, name)}.")


def _reason(settings: Settings, key: str, name: str) -> str:
    if key == name and all(name in settings.overrides(j) for j in range(settings.services)):
        return "every service overrides it"
    return f"it needs {_FIELDS[name].metadata['needs']}"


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


_OF_A_LEARNER = {"model", "gamma", "C"}


def make_services(
    population: Population, given: Settings, stakes: Stakes, read: set[str], *, sized: bool
) -> list[Service]:
    """`sized` says whether the users heed the services' sizes. `read` gains each setting that is used."""
    count, replay = given.services, population.periods is not None
    for j in given.override or {}:
        if not 0 <= j < count:
            raise InputError(f"An override names service {j}, but they run from 0 to {count - 1}.")
    sized = sized and count > 1 and any("size" in given.overrides(j) for j in range(count))

    @cache
    def common_learner() -> Learner:
        return parts.learner(watched(given, read), population)

    def service(j: int) -> Service:
        own, apart = watched(given, read, j), given.overrides(j)
        usual_first = first_round(population, own.delay) if replay else 0
        first = usual_first if own.first is None else own.first
        return Service(
            parts.learner(own, population) if apart.keys() & _OF_A_LEARNER else common_learner(),
            parts.memory(own.memory),
            None if replay else _start(own.start),
            name=apart.get("name"),
            schedule=replace(parts.schedule(own.schedule, j, count), first=first),
            delay=own.delay,
            audit=0.0 if own.sees_everyone else own.audit,
            keep_start=not replay and own.keep_start,
            size=own.size if sized else 1.0,
            stakes=_own_stakes(own, stakes) if apart.keys() & {"gain", "cost"} else None,
            approval_rate=own.approval_rate,
            sees_everyone=own.sees_everyone,
        )

    return [service(j) for j in range(count)]


def _start(per_class: int | None) -> Sample | None:
    if per_class is None:
        return None
    check_count("The setting start", per_class, 1)
    return Sample(per_class)


def _own_stakes(own: Settings, common: Stakes) -> Stakes:
    return Stakes(
        common.gain if own.gain is None else own.gain, common.cost if own.cost is None else own.cost
    )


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
        return settings.gaming_cost is not None or any(map(parts.is_hard_margin, models))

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
    rule = parts.user_rule(settings, population)
    services = make_services(population, given, stakes, read, sized=parts.heeds_sizes(rule))
    can_learn_from_others = count > 1 and not all(service.sees_everyone for service in services)
    usual_holdout = 0.0 if replay or all(service.learner.exact for service in services) else HOLDOUT
    return Market(
        population,
        services,
        parts.users(rule, settings, services),
        pools=parts.pools(settings.pool, count) if can_learn_from_others else (),
        arrivals=Replay() if replay else parts.arrivals(settings),
        comeback=parts.comeback(settings, population),
        gaming=parts.gaming(settings, population),
        register=parts.register(settings),
        holdout=usual_holdout if settings.holdout is None else settings.holdout,
        stakes=stakes,
        tolerance=settings.tolerance,
    )


def values_in_use(market: Market, settings: Settings) -> dict[str, Any]:
    """Every setting, with the value that a default came to where the services share one."""
    firsts = {service.schedule.first for service in market.services}
    filled = {
        "C": _chosen_C(market, settings),
        "first": firsts.pop() if market.periods and len(firsts) == 1 else None,
        "users": user_rule(settings, market.population),
        "copies": market.choice.copies if isinstance(market.choice, WholeLoans) else None,
        "holdout": market.holdout,
        "gain": market.stakes.gain,
        "cost": market.stakes.cost,
        "rounds": market.rounds(settings.rounds),
    }
    return {name: filled.get(name) if value is None else value for name, value in vars(settings).items()}


def assumptions(market: Market, settings: Settings) -> list[str]:
    """The same in sentences, where a reader could not guess it."""
    said = [_stakes(market, settings)]
    if C := _chosen_C(market, settings):
        rows = "the earlier half of the history" if market.periods else "the table"
        said.append(
            f"The logistic model has C = {C:g}, by cross-validation on {rows}; lower is more cautious."
        )
    if market.holdout:
        said.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    return [*said, *(_replay(market, settings) if market.periods else ())]


def _chosen_C(market: Market, settings: Settings) -> float | None:
    for j, learner in enumerate(market.learners):
        own = settings.of_service(j)
        if own.model == "logistic" and own.C is None:
            return vars(learner)["C"]
    return None


def _stakes(market: Market, settings: Settings) -> str:
    loans = isinstance(market.choice, WholeLoans)
    good, bad = ("good loan", "bad one") if loans else ("unit of good usage", "unit of bad usage")
    stakes = f"A {good} gains {market.stakes.gain:.4g} and a {bad} costs {market.stakes.cost:.4g}"
    if market.population.amount is not None:
        stakes += ", times its amount"
    return stakes + (
        ", so approving everyone breaks even." if None in (settings.gain, settings.cost) else "."
    )


def _replay(market: Market, settings: Settings) -> Iterator[str]:
    calendar = market.population.origin.calendar
    rounds = sorted({first_model_round(market, j) for j in range(len(market.services))})
    when = calendar.name(rounds[0]) if calendar else f"round {rounds[0]}"
    yield f"Each service approves everyone until it has a model of its own. The first is due in {when}."
    if not any(service.delay for service in market.services):
        yield "Outcomes are taken to be known as soon as a period ends; if they take longer, give a delay."
    if isinstance(market.choice, WholeLoans) and settings.copies is None and len(market.services) > 1:
        yield (
            f"The table is taken for service {market.names[0]}'s own book, so each row stands for "
            f"{market.choice.copies:.3g} applicants. If it is the whole market, set copies to 1."
        )
