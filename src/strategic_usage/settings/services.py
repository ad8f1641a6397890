"""From settings to the services of a market."""

from dataclasses import replace
from functools import cache

from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.parts import Learner
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.service import Service
from strategic_usage.engine.starts import Sample
from strategic_usage.settings import spelling
from strategic_usage.settings.market import Settings
from strategic_usage.settings.replay import first_round
from strategic_usage.settings.unused import watched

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
        return spelling.learner(watched(given, read), population)

    def service(j: int) -> Service:
        own, apart = watched(given, read, j), given.overrides(j)
        usual_first = first_round(population, own.delay) if replay else 0
        first = usual_first if own.first is None else own.first
        return Service(
            spelling.learner(own, population) if apart.keys() & _OF_A_LEARNER else common_learner(),
            spelling.memory(own.memory),
            None if replay else _start(own.start),
            name=apart.get("name"),
            schedule=replace(spelling.schedule(own.schedule, j, count), first=first),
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
