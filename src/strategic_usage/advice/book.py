"""A lender's table, made ready to replay: its periods, its market, and the half that is measured."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError
from strategic_usage.core.history import (
    cut_history,
    first_visits,
    periods_covered,
    stretches,
    subset,
    too_short,
)
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import PERIODS_A_YEAR
from strategic_usage.core.parts import random_stream
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market, Service
from strategic_usage.learners.cross_validation import shuffled
from strategic_usage.rules.gates import Register
from strategic_usage.rules.users import MOST_COPIES
from strategic_usage.settings.build import build_markets, check_period, first_retraining, longest_delay
from strategic_usage.settings.market import Settings

Covers = Literal["book", "market"]

_DEALT_PERIODS, _FEWEST_PERIODS, _FEWEST_MEASURED = 24, 6, 3
_MIMICRY_TRIES, _FALSE_MATCHES = 3, 0.005
_ROUND_MONTHS = (1, 3, 6, 12, 24, 36, 60, 120, 240)
_ROUND_LENGTHS = {
    "day": (1, 7, 14, 30, 91, 182, 365, 730, 1825),
    "week": (1, 4, 13, 26, 52, 104, 156, 260, 520),
    "quarter": (1, 2, 4, 8, 12, 20, 40, 80),
    "year": (1, 2, 3, 5, 10, 20),
    "application": (),
}
_SHARES_OF_TABLE = (1 / 24, 1 / 8, 1 / 4, 1 / 2)


@dataclass(frozen=True)
class Clock:
    """How long a period lasts: `size` days, weeks, months, quarters, years, periods or applications."""

    unit: str
    size: float = 1

    @property
    def periods_a_year(self) -> float | None:
        return next((count / self.size for unit, count in PERIODS_A_YEAR.items() if unit == self.unit), None)

    def length(self, periods: int) -> float:
        """So many periods in the clock's unit. Applications are rounded to three digits."""
        length = periods * self.size
        return round(float(f"{length:.3g}")) if self.unit == "application" else round(length, 2)

    def words(self, periods: int) -> str:
        length = self.length(periods)
        return counted(int(length), self.unit + "{s}") if length % 1 == 0 else f"{length} {self.unit}s"

    def windows(self, periods: int, delay: int) -> list[int]:
        """The windows to try in a history: round lengths of time or, failing those, shares of the table."""
        longest = 2 / 3 * (periods - delay)  # A longer one is much like keeping everything.

        def fitting(lengths: Sequence[float]) -> list[int]:
            return sorted({k for length in lengths if (k := max(1, round(length))) <= longest})

        round_lengths = [length / self.size for length in _ROUND_LENGTHS.get(self.unit, _ROUND_MONTHS)]
        return fitting(round_lengths) or fitting([share * periods for share in _SHARES_OF_TABLE])


@dataclass(frozen=True, eq=False)
class Book:
    """What all replays of a table share. We are service 0.

    Attributes:
        population: The rows that are replayed.
        tables: For each seed, those rows with their periods. A table without dates is dealt at random.
        market: The analyst's market, on the first seed's table. It has a register, whoever belongs to it.
        settings: The analyst's, with the delay in use.
        stated: The settings that the analyst gave, for all services or for us.
        covers: Whether the table is our own book or the whole market.
        start: The first period that is measured.
    """

    population: Population
    tables: Mapping[int, Population]
    market: Market
    settings: Settings
    stated: frozenset[str]
    covers: Covers
    clock: Clock
    periods: int
    start: int

    @property
    def us(self) -> Service:
        return self.market.services[0]

    @property
    def register(self) -> Register:
        assert isinstance(self.market.register, Register)
        return self.market.register

    @property
    def register_members(self) -> set[int]:
        """The services that the analyst has put on a register."""
        return set() if self.settings.register == "none" else set(self.register.members or ())

    @property
    def dated(self) -> bool:
        return self.population.periods is not None

    @property
    def table_size(self) -> float:
        """The size of the lenders that the table's rows were meant for. Any others get copies of them."""
        return self.us.size if self.covers == "book" else sum(own.size for own in self.market.services)

    @property
    def windows(self) -> list[int]:
        return self.clock.windows(self.periods, self.us.delay)

    @cached_property
    def applications(self) -> Floats:
        """How many there are in each period."""
        table = self.market.population
        assert table.periods is not None
        return np.bincount(table.periods, table.weights, self.periods).astype(np.float64)

    @cached_property
    def blocks(self) -> Indices:
        """The first period of each block in which profit is counted. A block has ten customers or more."""
        firsts = stretches(self.market.population)
        return firsts[(firsts >= self.start) & (np.add.reduceat(self.applications, firsts) > 0)]

    @cached_property
    def money(self) -> tuple[str, float]:
        """What sums of money are quoted for, and how many of those the measured periods come to."""
        covered = periods_covered(self.market.population, range(self.blocks[0], self.periods))
        if (a_year := self.clock.periods_a_year) and self.periods >= a_year / 2:
            return "a year", covered / a_year
        if self.clock.unit == "period" and self.population.origin.date_column:
            return "a period", covered
        return "per 1,000 applications", float(self.applications[self.blocks[0] :].sum()) / 1000

    @cached_property
    def feedback(self) -> Indices:
        """For each measured period, the periods of model-chosen loans that our model could learn from."""
        refits = np.array([t for t in range(self.us.delay, self.periods) if self.us.schedule.due(t)])
        latest = refits[refits.searchsorted(np.arange(self.start, self.periods)) - 1]
        return np.maximum(latest - self.us.delay - refits[0], 0)

    @property
    def longest_tested(self) -> float:
        """The longest window that held only loans which a model chose, in half of the measured periods."""
        return float(np.median(self.feedback))

    @property
    def bad_applicants_return(self) -> bool:
        """Whether the analyst or the table's identities say so."""
        people = self.population
        if self.settings.comeback is not None or people.identities is None or not self.dated:
            return bool(self.settings.comeback)
        return len(np.unique(people.identities[~first_visits(people) & (people.y < 0)])) >= FEWEST_DESCRIBED


def open_book(
    population: Population,
    settings: Settings,
    stated: Collection[str],
    seeds: Sequence[int],
    covers: Covers = "book",
    span: float | None = None,
    months_per_round: float | None = None,
) -> Book:
    """Cut or deal the table, and build its market. The arguments are those of `advise`."""
    ours = frozenset({*stated, *settings.overrides(0)})
    if population.periods is None:
        periods = settings.rounds or (round(span) if span else _DEALT_PERIODS)
    else:
        check_period(population, [settings])
        periods = int(population.periods.max()) + 1
    _check_periods(population, periods)
    clock = _clock(population, periods, span, months_per_round)
    if "delay" not in ours:
        asked = min(periods, settings.rounds or periods)
        settings = replace(settings, delay=_assumed_delay(population, clock, asked))
    elif span and population.periods is None:  # It is in months, and outcomes never come sooner.
        settings = replace(settings, delay=math.ceil(round(settings.delay / clock.size, 6)))
    if months_per_round and clock.periods_a_year:
        if "schedule" in stated:
            raise InputError("Give --months-per-round or --schedule, not both.")
        every = max(1, round(months_per_round * clock.periods_a_year / 12))
        settings = replace(settings, schedule=f"every:{every}")

    own = [settings.of_service(j) for j in range(settings.services)]
    if population.periods is None:
        tables = {seed: _dealt(population, periods, seed) for seed in seeds}
    else:
        population = cut_history(population, longest_delay([settings]), settings.rounds)
        tables, periods = dict.fromkeys(seeds, population), len(population.applicants)
        _check_periods(population, periods)
    if sum(service.size for service in own) > MOST_COPIES * own[0].size:
        raise InputError(f"Competitors can together be at most {MOST_COPIES - 1} times our size. Name fewer.")

    table = tables[seeds[0]]
    wait = _wait_for_first_model(table, own[0])
    firsts = [service.delay + wait if service.first is None else service.first for service in own]
    if max(firsts[0], own[0].delay) + _FEWEST_MEASURED >= periods:
        assumed = "" if "delay" in ours else " We assumed that delay: give your own with --delay."
        raise InputError(f"{too_short(table, own[0].delay)}{assumed}")
    [market] = build_markets(table, [_for_replay(settings, stated)], set(stated) - {"start"})
    services = [
        replace(service, schedule=replace(service.schedule, first=first))
        for service, first in zip(market.services, firsts, strict=True)
    ]
    us = services[0]
    first_model = 1 + next((t for t in range(us.delay, periods) if us.schedule.due(t)), periods)
    start, market = max(periods // 2, first_model), replace(market, services=services)
    book = Book(population, tables, market, settings, ours, covers, clock, periods, start)
    if len(book.blocks) < _FEWEST_MEASURED or periods - start < 2 * us.schedule.every:
        rows = counted(round(book.applications[start:].sum()), "row{s}")
        raise InputError(
            f"Too little is left to measure profit on: {rows} in the last {periods - start} periods"
            f", with a retraining every {us.schedule.every}. Bring more rows or a longer history, retrain "
            "more often, or use a label that is certain sooner."
        )
    return book


def _check_periods(population: Population, periods: int) -> None:
    if periods < _FEWEST_PERIODS:
        dated = "Choose a shorter --period, or deal the rows at random with --date none."
        way_on = "Raise --rounds." if population.periods is None else dated
        raise InputError(f"Advice needs {_FEWEST_PERIODS} periods or more, and has {periods}. {way_on}")


def _clock(population: Population, periods: int, span: float | None, months_per_round: float | None) -> Clock:
    if population.periods is not None and (calendar := population.origin.calendar):
        if span:
            raise InputError("--span is for a table without dates. Leave it out, or add --date none.")
        return Clock(calendar.unit)
    if span:
        return Clock("month", span / periods)
    if population.periods is not None:
        return Clock("month", months_per_round) if months_per_round else Clock("period")
    rows = len(population) if population.weights is None else population.weights.sum()
    return Clock("application", float(rows) / periods)


def _assumed_delay(population: Population, clock: Clock, periods: int) -> int:
    """What the table's later dates suggest, or else the lesser of a year and a sixth of the history."""
    waits = () if population.periods is None else population.origin.later_dates.values()
    return math.ceil(max(waits, default=0)) or round(min(clock.periods_a_year or periods, periods / 6))


def _wait_for_first_model(table: Population, ours: Settings) -> int:
    """The periods of outcomes, less one, before a first fit. A fit on too few is a self-feeding fluke."""
    periods = len(table.applicants)
    if ours.start:
        rarer = min(table.counts["good"], table.counts["bad"])
        return min(ours.start * periods // max(rarer, 1), periods // 4)
    return max(first_retraining(table, 0), (periods - ours.delay) // 8)


def _for_replay(settings: Settings, stated: Collection[str]) -> Settings:
    """The settings as a market takes them, with a register for the row that prices one."""
    if settings.gaming_cost is not None:
        raise InputError("Advice takes no --gaming-cost. Name the columns that can be faked with --movable.")
    if settings.users not in (None, "whole-loans"):
        raise InputError("Advice counts whole loans, so it takes no other rule for --users.")
    if settings.copies is not None:
        raise InputError("Advice takes no --copies. Say what the table covers with --table book or market.")
    if settings.of_service(0).sees_everyone:
        raise InputError("Advice takes no --sees-everyone for you: it prices seeing every outcome by itself.")
    changes: dict[str, object] = {"start": None}
    if settings.movable and settings.mimicry is None:
        changes["mimicry"] = _MIMICRY_TRIES
    if settings.register == "none":
        changes["register"] = "all"
    if "false_matches" not in stated:
        changes["false_matches"] = _FALSE_MATCHES
    return settings.changed(changes)


def _dealt(people: Population, periods: int, seed: int) -> Population:
    """The rows in random periods, each customer's in one. The order of the table changes nothing."""
    order = shuffled(people, np.arange(len(people)))
    known_as = order if people.identities is None else people.identities[order]
    _, firsts, customers = np.unique(known_as, return_index=True, return_inverse=True)
    places = random_stream(seed, "deal").permutation(len(firsts))[firsts.argsort().argsort()]
    dealt = np.empty(len(people), np.int64)
    dealt[order] = (places * periods // len(firsts))[customers]
    return subset(people, periods=dealt)
