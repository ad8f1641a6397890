"""The markets that advice compares."""

from collections.abc import Iterator
from typing import Any

from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.settings.build import build_market
from strategic_usage.settings.market import Settings
from strategic_usage.study.cells import Cell

FORGET, KEEP_ALL, SUPPORT, SHORT = "window:1", "everything", "support", "window:2"
TODAY = "the memory set"
CHEAPER: dict[str, dict[str, Any]] = {
    f"{SHORT} + keep the start": {"keep_start": True},
    f"{SHORT} + audit 5%": {"audit": 0.05},
}
UTILITIES = ("capped", "binary")

_EXPIRIES = 4  # Of the longest window in a run; twice in the half that is measured.
_MOST_ROTATIONS = 5


def windows(rounds: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16, …"""
    longest = rounds // _EXPIRIES
    return sorted(
        {k for power in range(longest.bit_length()) for k in (2**power, 3 * 2**power) if k <= longest}
    )


def market_sizes(services: int) -> list[int]:
    return sorted({max(1, services // 2), services, 2 * services})


def design(population: Population, settings: Settings) -> list[Cell]:
    if settings.override or settings.pool not in ("none", "all"):
        raise InputError(
            "Advice rotates which service is us, so it takes no override, and a pool of none or all."
        )
    hard = build_market(population, settings).learners[0].finds_support
    cells = []
    for question, policy, us, changes in _variants(settings, hard):
        own = settings.changed(changes)
        labels = {
            "question": question,
            "policy": policy,
            "services": own.services,
            "utility": own.utility,
            "us": us,
        }
        cells.append(Cell(labels, build_market(population, own), own.rounds))
    services = [cell.market.services[0] for cell in cells]
    least = 2 * _EXPIRIES * max(service.schedule.every + service.delay for service in services)
    if settings.rounds < least:
        raise InputError(
            f"Advice needs at least {least} rounds here, for services to retrain often on what they learn."
        )
    return cells


def _variants(settings: Settings, hard: bool) -> Iterator[tuple[str, str, int | None, dict[str, Any]]]:
    count = settings.services
    for services in market_sizes(count):
        for memory in [*(f"window:{k}" for k in windows(settings.rounds)), KEEP_ALL]:
            yield "policy", memory, None, {"memory": memory, "services": services}
    if hard:
        yield "policy", SUPPORT, None, {"memory": SUPPORT}
    for policy, changes in CHEAPER.items():
        yield "policy", policy, None, {"memory": SHORT, **changes}
    yield "policy", TODAY, None, {}
    if count == 1:
        return
    rotations = range(min(count, _MOST_ROTATIONS))
    for us in rotations:
        yield "alone", KEEP_ALL, us, {"memory": FORGET, f"override.{us}.memory": KEEP_ALL}
    for utility in UTILITIES:
        yield "pool", "inside", None, {"pool": "all", "utility": utility}
        for us in rotations:
            yield "pool", "outside", us, {"pool": [[j for j in range(count) if j != us]], "utility": utility}
