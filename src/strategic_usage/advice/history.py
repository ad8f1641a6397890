"""A lender's table as a history, and the slightly different tables that stand in for its luck."""

from dataclasses import dataclass, replace

import numpy as np

from strategic_usage.advice.clock import Clock
from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.parts import random_stream
from strategic_usage.core.population import Population
from strategic_usage.learners.cross_validation import shuffled, weights_of

DEALT_PERIODS = 24
MOST_UNFINISHED = 0.1  # Of a period's rows. Beyond this, those that remain are too unlike the rest.

_FEWEST_PERIODS = 6
_NEARLY_EMPTY = 0.02, 0.2  # Under 10 rows is nearly empty, but within these shares of the median period.
_FEWEST_BLOCKS, _MOST_BLOCKS = 3, 24
_WEIGHT_VARIANCE = 0.05  # Enough to change a path. Much more would cost a model as much as losing rows does.
_WAYS_OUT = "Choose a shorter --period, or deal the rows at random with --date none."


@dataclass(frozen=True, eq=False)
class History:
    """What every replay shares.

    Attributes:
        population: The rows that are replayed.
        periods: How many periods there are, or are dealt.
        first: The table's period that is period 0 here.
        unfinished: The periods that were left out for their unfinished rows, counted from `first`.
        strays: How many rows were left out, in nearly empty periods at either end.
        outcomes: The finished rows, without features. Strays are among them: stakes that broke even without
            those few would give their labels away.
        customers: Each row's customer, numbered in a random order that does not depend on the table's.
    """

    population: Population
    periods: int
    clock: Clock
    first: int
    unfinished: Indices
    strays: int
    outcomes: Population
    customers: Indices

    @classmethod
    def of(
        cls, population: Population, rounds: int | None, span: float | None, months: float | None
    ) -> "History":
        """`rounds` cuts a dated table short, and is the number of periods that an undated one is dealt into.

        `months` between retrainings is the length of a period where nothing else gives one.
        """
        rows = finished = np.arange(len(population))
        first, period_of, unfinished = 0, None, np.empty(0, np.int64)
        if population.periods is None:
            periods = rounds or (round(span) if span else DEALT_PERIODS)
            clock = Clock("application", weights_of(population, rows).sum() / periods)
        else:
            finished, unfinished = _finished(population, rounds)
            rows = finished[_in_full_swing(population.periods[finished])]
            first = int(population.periods[rows].min())
            period_of = population.periods - first
            periods = int(period_of[rows].max()) + 1
            calendar = population.origin.calendar
            clock = (
                Clock(calendar.unit) if calendar else Clock("month", months) if months else Clock("period")
            )
            if span and calendar:
                raise InputError("--span is for a table without dates. Leave it out, or add --date none.")
            if span:
                span *= periods / (population.periods.max() + 1)
        if periods < _FEWEST_PERIODS:
            way_out = "Raise --rounds." if population.periods is None else _WAYS_OUT
            raise InputError(f"Advice needs {_FEWEST_PERIODS} periods or more, and has {periods}. {way_out}")
        strays, outcomes = len(finished) - len(rows), _outcomes(population, finished)
        population = _subset(population, rows, period_of, population.weights)
        clock = Clock("month", span / periods) if span else clock
        return cls(
            population, periods, clock, first, unfinished - first, strays, outcomes, _customers(population)
        )

    @property
    def dated(self) -> bool:
        return self.population.periods is not None

    def periods_from(self, start: int) -> int:
        """How many periods there are from `start` on, less those that were left out."""
        return len(np.setdiff1d(np.arange(start, self.periods), self.unfinished))

    def table(self, seed: int) -> Population:
        """An undated table is dealt afresh. In a dated one, each customer's training weight is shaken."""
        people, count = self.population, int(self.customers.max()) + 1
        periods, weights, rows = people.periods, people.weights, np.arange(len(people))
        if periods is None:
            places = random_stream(seed, "deal").permutation(count)
            periods = (places * self.periods // count)[self.customers]
        else:
            shakes = random_stream(seed, "shake").gamma(1 / _WEIGHT_VARIANCE, _WEIGHT_VARIANCE, count)
            weights = weights_of(people, rows) * shakes[self.customers]
        return _subset(people, rows, periods, weights)

    def measured(self, start: int) -> Mask:
        """The rows that some seed measures, when the periods from `start` on are measured."""
        periods = self.population.periods
        return np.ones(len(self.population), bool) if periods is None else periods >= start

    def blocks(self, start: int) -> Indices:
        """For each row, the block of evidence that it counts in: a stretch of time, or a set of customers.

        A block has the same rows for every seed, so that more seeds do not pass for more evidence.
        """
        periods, rows = self.population.periods, int(self.measured(start).sum())
        if periods is None:
            wanted = min(_MOST_BLOCKS, (int(self.customers.max()) + 1) // FEWEST_DESCRIBED)
            blocks = self.customers % max(wanted, 1)
        else:
            sizes = np.bincount(periods)
            sizes[:start] = 0
            # Two thirds, so that periods of about the right size are not paired off by chance.
            blocks = _stretches(sizes, max(FEWEST_DESCRIBED, 2 / 3 * rows / _MOST_BLOCKS))[periods]
        if blocks.max() + 1 < _FEWEST_BLOCKS:
            way_out = "Bring more rows." if periods is None else _WAYS_OUT
            raise InputError(f"Too little is left to measure profit on: {counted(rows, 'row{s}')}. {way_out}")
        return blocks


def _stretches(sizes: Indices, least: float) -> Indices:
    """Number runs of periods that each hold `least` rows or more."""
    stretch_of, stretch, held = np.zeros(len(sizes), np.int64), 0, 0
    for period, size in enumerate(sizes):
        stretch_of[period], held = stretch, held + size
        if held >= least:
            stretch, held = stretch + 1, 0
    return np.minimum(stretch_of, max(stretch - 1, 0))


def _finished(population: Population, rounds: int | None) -> tuple[Indices, Indices]:
    """The rows to replay, and the periods that are left out."""
    assert population.periods is not None
    unfinished = np.flatnonzero(np.array(population.origin.unfinished[:rounds]) > MOST_UNFINISHED)
    kept = ~np.isin(population.periods, unfinished) & (population.periods < (rounds or np.inf))
    if kept.sum() < FEWEST_DESCRIBED or len(np.unique(population.periods[kept])) < min(
        _FEWEST_PERIODS, len(unfinished)
    ):
        raise InputError(
            f"Too few periods are left once those with over {MOST_UNFINISHED:.0%} of their rows unfinished "
            "are left out. Use a label that is certain after a fixed time, such as default in the first year."
        )
    return np.flatnonzero(kept), unfinished


def _in_full_swing(periods: Indices) -> Mask:
    """All rows but those of nearly empty periods at either end.

    One mistyped date would add years of nothing to the history, and move the half that is measured.
    """
    occupied, sizes = np.unique(periods, return_counts=True)
    full = occupied[sizes >= np.clip(FEWEST_DESCRIBED, *np.multiply(_NEARLY_EMPTY, np.median(sizes)))]
    return np.asarray((full[0] <= periods) & (periods <= full[-1]))


def _customers(population: Population) -> Indices:
    order = shuffled(population, np.arange(len(population)))
    known_as = order if population.identities is None else population.identities[order]
    _, firsts, which = np.unique(known_as, return_index=True, return_inverse=True)
    customers = np.empty(len(order), np.int64)
    customers[order] = firsts.argsort().argsort()[which]
    return customers


def _outcomes(people: Population, rows: Indices) -> Population:
    amount = None if people.amount is None else people.amount[rows]
    return Population(
        np.zeros((len(rows), 1)), people.y[rows], amount=amount, weights=weights_of(people, rows)
    )


def _subset(people: Population, rows: Indices, periods: Indices | None, weights: Floats | None) -> Population:
    """These rows, without what a replay has no use for. If they are all the rows, nothing is copied."""
    index = slice(None) if len(rows) == len(people) else rows
    optional = {
        "amount": people.amount,
        "identities": people.identities,
        "periods": periods,
        "weights": weights,
    }
    return Population(
        people.x[index],
        people.y[index],
        group=people.groups and replace(people.groups, codes=people.groups.codes[index]),
        feature_names=people.feature_names,
        origin=people.origin,
        **{name: values[index] for name, values in optional.items() if values is not None},  # type: ignore[arg-type]
    )
