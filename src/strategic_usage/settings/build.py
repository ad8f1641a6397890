"""From settings to markets, with the defaults that fill their silences, and those defaults in words.

Each part is made by code that reads only the settings which that part takes. So a setting has an effect just
if something read it while the markets were made, and no list of what goes with what is kept.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, cast

from strategic_usage.core.english import counted, listed
from strategic_usage.core.errors import InputError, check_count, check_type
from strategic_usage.core.history import cut_history, too_short
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells
from strategic_usage.core.parts import Learner
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market, Sample, Service
from strategic_usage.rules.arrivals import Arrivals, Replay
from strategic_usage.rules.memory import Window
from strategic_usage.rules.users import WholeLoans
from strategic_usage.settings import spelling
from strategic_usage.settings.market import Reading, Settings

_HOLDOUT = 0.3
_FIELDS = {field.name: field for field in fields(Settings)}
_OFF = (0, "none")  # To switch off what is not there is no mistake.
_OF_A_LEARNER = {"model", "gamma", "C"}
_STAKES = ("gain", "cost")
_PARTS_OF_A_HISTORY = 10


def build_market(population: Population, settings: Settings | None = None) -> Market:
    """Make the market that `strategic-usage run` plays. A setting that can have no effect is refused.

    Unlike `Market`, it starts from an analyst's defaults: a C chosen from the data, stakes at which
    approving everyone breaks even and, unless every learner is a hard margin, 30% of the users held out as
    newcomers. A population with periods is replayed, with whole loans and no holdout, and without the
    periods whose outcomes are not certain.

    >>> import strategic_usage as su
    >>> build_market(su.marketplace(), Settings(services=2)).holdout
    0.3
    """
    return build_markets(population, [Settings() if settings is None else settings])[0]


def build_markets(
    population: Population, cells: Sequence[Settings], stated: Collection[str] = ()
) -> list[Market]:
    """Make a market for each cell, all on one span of a history. A setting must have an effect in some cell.

    `stated` names the settings that were spelled out, which count even if they have their default value.
    """
    check_type("The population", population, Population)
    for settings in cells:
        check_type("The settings", settings, Settings)
        check_count("The number of services", settings.services, 1)
        check_cells("Users × services", len(population) * settings.services, MOST_USAGE_CELLS)
    check_period(population, cells)
    population = cut_history(population, longest_delay(cells))
    used: set[str] = set()
    markets = [_market(population, settings, used) for settings in cells]
    for market, settings in zip(markets, cells, strict=True):
        _refuse_unused(settings, stated, used, "here" if len(cells) == 1 else "in any cell")
        _check_length(market, settings)
    return markets


def with_preparation(reading: Reading, cells: Sequence[Settings]) -> Reading:
    """Complete a reading with what the markets need of it.

    Those are the columns of their stakes and, unless it says otherwise, plain numbers if any measures
    distances: for a margin, or a move.
    """
    for side in _STAKES:
        given = {getattr(settings, side) for settings in cells}
        if any(isinstance(value, str) for value in given):
            if len(given | ({getattr(reading, side)} - {None})) > 1:
                raise InputError(
                    f"A column as the {side} must be the only {side}, and the same in every cell."
                )
            reading = reading.changed({side: given.pop()})
    measures_distances = (
        own.gaming_cost is not None or spelling.is_hard_margin(own.model) for own in _each_service(cells)
    )
    if reading.prepare is None and any(measures_distances):
        return replace(reading, prepare="standard")
    return reading


def longest_delay(cells: Sequence[Settings]) -> int:
    """The longest delay of any service in any cell."""
    delays = [own.delay for own in _each_service(cells)]
    check_count("The delay", min(delays, default=0), 0)
    return max(delays, default=0)


def check_period(population: Population, cells: Sequence[Settings]) -> None:
    """Refuse a setting that counts periods if the reader chose their length, and it is not a month."""
    profile, calendar = population.origin.profile, population.origin.calendar
    if not (profile and profile.guessed and calendar):
        return
    for own in _each_service(cells):
        counts_periods = {
            "delay": own.delay,
            "memory": isinstance(spelling.memory(own.memory), Window),
            "schedule": spelling.schedule(own.schedule, 0, 1).every > 1,
            "first": own.first,
            "register_expiry": own.register_expiry,
            "rounds": own.rounds,
        }
        if names := [name for name, counts in counts_periods.items() if counts]:
            raise InputError(
                f"The dates suit a period of a {calendar.unit}, so {listed(names)} would count "
                f"{calendar.unit}s. Say which you mean: give --period {calendar.unit}, or --period month."
            )


def first_retraining(population: Population, delay: int) -> int:
    """The round after which a service first retrains: once it knows the first tenth of the periods' outcomes.

    A model from a single period can decline so many that it never learns better.
    """
    assert population.periods is not None
    return delay + (int(population.periods.max()) + 1) // _PARTS_OF_A_HISTORY


def first_model_round(service: Service) -> int:
    """The first round in which a service can have a model that it trained."""
    return max(service.schedule.first + service.schedule.offset, service.delay) + 1


def values_in_use(market: Market, settings: Settings) -> dict[str, Any]:
    """Every setting, with the value that a default came to where the services share one."""
    firsts = {service.schedule.first for service in market.services}
    filled = {
        "C": _chosen_C(market, settings),
        "first": firsts.pop() if market.periods and len(firsts) == 1 else None,
        "users": spelling.user_rule(settings, market.population),
        "copies": market.choice.copies if isinstance(market.choice, WholeLoans) else None,
        "holdout": market.holdout,
        "gain": market.stakes.gain,
        "cost": market.stakes.cost,
        "rounds": market.rounds(settings.rounds),
    }
    return {name: filled.get(name) if value is None else value for name, value in vars(settings).items()}


def assumptions(market: Market, settings: Settings) -> list[str]:
    """Say what the defaults came to, where a reader could not guess it."""
    said = [stakes_sentence(market, settings)]
    if C := _chosen_C(market, settings):
        rows = "the earlier half of the history" if market.periods else "the table"
        said.append(
            f"The logistic model has C = {C:g}, by cross-validation on {rows}; lower is more cautious."
        )
    if market.holdout:
        said.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    return [*said, *(_replay_sentences(market, settings) if market.periods else ())]


def stakes_sentence(market: Market, settings: Settings) -> str:
    """Say what a good user gains and a bad one costs."""
    people = market.population

    def worth(side: str) -> str:
        factor, own = getattr(market.stakes, side), people.origin.stakes.get(side, f"own {side}")
        if getattr(people, side) is None:
            return f"{factor:.4g}"
        if not isinstance(own, str):
            return f"{factor * own:.4g}"
        return f"its {own}" if factor == 1 else f"{factor:.4g} times its {own}"

    loans = isinstance(market.choice, WholeLoans)
    good, bad = ("good loan", "bad one") if loans else ("unit of good usage", "unit of bad usage")
    sentence = f"A {good} gains {worth('gain')} and a {bad} costs {worth('cost')}"
    if people.amount is not None:
        sentence += ", times its amount"
    is_open = any(getattr(settings, side) is None and getattr(people, side) is None for side in _STAKES)
    return sentence + (", so approving everyone breaks even." if is_open else ".")


class _Watched:
    """The common settings, or one service's. Each that is read from it adds its key to `used`."""

    def __init__(self, settings: Settings, used: set[str], service: int | None = None) -> None:
        self._values = settings if service is None else settings.of_service(service)
        own = () if service is None else settings.overrides(service)
        self._keys, self._used = {name: f"override.{service}.{name}" for name in own}, used

    def __getattr__(self, name: str) -> Any:
        self._used.add(self._keys.get(name, name))
        return getattr(self._values, name)


def _each_service(cells: Sequence[Settings]) -> Iterator[Settings]:
    """The settings of each service that is set apart, and the common ones if any service is not."""
    for settings in cells:
        apart = [j for j in settings.override or {} if 0 <= j < settings.services]
        yield from map(settings.of_service, apart)
        if len(apart) < settings.services:
            yield settings


def _market(population: Population, given: Settings, used: set[str]) -> Market:
    settings = cast(Settings, _Watched(given, used))
    count, replay = settings.services, population.periods is not None
    if settings.rounds is not None:
        check_count("The number of rounds", settings.rounds, 1)
    stakes = Stakes.break_even(population, *_stated_stakes(population, settings))
    rule = spelling.user_rule(settings, population)
    services = _services(population, given, stakes, used, sized=spelling.heeds_sizes(rule))
    can_learn_from_others = count > 1 and not all(service.sees_everyone for service in services)
    usual_holdout = 0.0 if replay or all(service.learner.exact for service in services) else _HOLDOUT
    usual_arrivals = Replay() if replay else None
    some_stay_away = not replay and settings.active != 1
    return Market(
        population,
        services,
        spelling.users(rule, settings, services),
        pools=spelling.pools(settings.pool, count) if can_learn_from_others else (),
        arrivals=Arrivals(settings.active, settings.turnover) if some_stay_away else usual_arrivals,
        comeback=spelling.comeback(settings, population),
        gaming=spelling.gaming(settings, population),
        register=spelling.register(settings),
        holdout=usual_holdout if settings.holdout is None else settings.holdout,
        stakes=stakes,
        tolerance=settings.tolerance,
    )


def _services(
    population: Population, given: Settings, stakes: Stakes, used: set[str], *, sized: bool
) -> list[Service]:
    """Make each service from its own settings. `sized` says whether the users heed the services' sizes."""
    count, replay = given.services, population.periods is not None
    for j in given.override or {}:
        if not 0 <= j < count:
            raise InputError(f"An override names service {j}, but they run from 0 to {count - 1}.")
    sized = sized and count > 1 and any("size" in given.overrides(j) for j in range(count))

    @cache
    def common_learner() -> Learner:
        return spelling.learner(cast(Settings, _Watched(given, used)), population)

    def service(j: int) -> Service:
        own, apart = cast(Settings, _Watched(given, used, j)), given.overrides(j)
        usual_first = first_retraining(population, own.delay) if replay else 0
        if not replay and own.start is not None:
            check_count("The setting start", own.start, 1)
        gain, cost = _stated_stakes(population, own)
        own_stakes = Stakes(stakes.gain if gain is None else gain, stakes.cost if cost is None else cost)
        misses_outcomes = not own.sees_everyone and own.audit < 1 and own.approval_rate != 1
        return Service(
            spelling.learner(own, population) if apart.keys() & _OF_A_LEARNER else common_learner(),
            spelling.memory(own.memory),
            None if replay or own.start is None else Sample(own.start),
            name=apart.get("name"),
            schedule=replace(
                spelling.schedule(own.schedule, j, count),
                first=usual_first if own.first is None else own.first,
            ),
            delay=own.delay,
            audit=0.0 if own.sees_everyone else own.audit,
            infer=own.infer if misses_outcomes else 0.0,
            keep_start=not replay and own.keep_start,
            size=own.size if sized else 1.0,
            stakes=own_stakes if apart.keys() & set(_STAKES) else None,
            approval_rate=own.approval_rate,
            sees_everyone=own.sees_everyone,
        )

    return [service(j) for j in range(count)]


def _stated_stakes(population: Population, settings: Settings) -> Iterator[float | None]:
    """The gain and the cost as numbers, where they are given. A column of the population counts once."""
    for side in _STAKES:
        value = getattr(settings, side)
        if isinstance(value, str) and value != population.origin.stakes.get(side):
            raise InputError(
                f"The {side} must be a number or the column that the table was read with, as in "
                f"read_population(..., {side}={value!r}). One service cannot have a column of its own."
            )
        yield 1.0 if isinstance(value, str) else value


def _refuse_unused(settings: Settings, stated: Collection[str], used: set[str], where: str) -> None:
    """Refuse what was asked for in vain: by being `stated`, being an override, or not being the default."""
    asked = {
        name: name
        for name, field in _FIELDS.items()
        if getattr(settings, name) != field.default or (name in stated and field.default not in _OFF)
    }
    for j, own in (settings.override or {}).items():
        asked |= {f"override.{j}.{name}": name for name in own}
    for key, name in asked.items():
        if key not in used and name not in ("override", "name"):
            why = f"it needs {_FIELDS[name].metadata['needs']}"
            if key == name and all(name in settings.overrides(j) for j in range(settings.services)):
                why = "every service overrides it"
            raise InputError(f"The setting {key} has no effect {where}: {why}.")


def _check_length(market: Market, settings: Settings) -> None:
    """Refuse a replay that ends before any service has learned anything."""
    rounds, earliest = market.rounds(settings.rounds), min(market.services, key=first_model_round)
    if market.periods is None or rounds > first_model_round(earliest):
        return
    if earliest.delay and market.periods <= first_retraining(market.population, earliest.delay) + 1:
        raise too_short(market.population, earliest.delay)
    raise InputError(
        f"The replay has {counted(rounds, 'period{s}')}, too few: no service could use a model of its own "
        f"before period {first_model_round(earliest) + 1:,}. Retrain sooner, or replay more periods."
    )


def _chosen_C(market: Market, settings: Settings) -> float | None:
    for j, learner in enumerate(market.learners):
        own = settings.of_service(j)
        if own.model == "logistic" and own.C is None:
            return vars(learner)["C"]
    return None


def _replay_sentences(market: Market, settings: Settings) -> Iterator[str]:
    origin, first = market.population.origin, min(map(first_model_round, market.services))
    when = origin.period_name(first) if origin.profile or origin.calendar else f"round {first}"
    yield f"Each service approves everyone until it has a model of its own. The first is due in {when}."
    if not any(service.delay for service in market.services):
        yield "Outcomes are taken to be known as soon as a period ends; if they take longer, give a delay."
    if isinstance(market.choice, WholeLoans) and settings.copies is None and len(market.services) > 1:
        yield (
            f"The table is taken for service {market.names[0]}'s own book, so each row stands for "
            f"{market.choice.copies:.3g} applicants. If it is the whole market, set copies to 1."
        )
