"""From a dated table to the history that can be replayed: where it ends, and how much time it covers.

The reader records a `Profile`, and every replay is cut by it here, since the end depends on the delay.
Only the end is ever cut, so periods keep their numbers.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.english import counted
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import Origin, Profile
from strategic_usage.core.population import Population

FEWEST_PERIODS = 3
"""A replay learns from some periods, and is tested on later ones."""

GAP, RUNNING, YOUNG, UNASKED = "gap", "still running", "too young", "not asked for"
"""Why a period is left out."""

_MOST_RUNNING = 0.1  # Of a period's loans. Beyond this, those that have ended are too unlike the rest.
_STANDARD_ERRORS = 3.7  # Chance goes further about once in 10,000 tries.
_COLLAPSED, _HALVED = 0.25, 0.5  # Shares of the earlier bad rate. Real rates do halve.
_MISSED_LABELS = 20
_LAST_EVENT_SLACK = 0.25  # In periods: not every day has an event.
_CERTAIN_SOONER = "a label that is certain sooner, such as default in the first six months"


def cut_history(population: Population, delay: int, periods: int | None = None) -> Population:
    """Keep the rows whose outcomes are certain, and say in the notes what was left out.

    Args:
        population: One that was not read from a dated table is taken as it is, but for `periods`.
        delay: The periods that an outcome takes: the longest delay of all that are to be compared.
        periods: The most periods to keep.

    Raises:
        InputError: If the table may mislead, with the cause and the way on.
    """
    if population.periods is None:
        return population
    origin, notes = population.origin, population.notes
    end, left_out = _span(population, delay, periods)
    kept = population.periods < end
    if profile := origin.profile:
        if left_out == profile.left_out and not profile.guessed:
            return population
        notes += tuple(_notes(origin, profile, left_out, delay))
        later = _stretches(population, range(end, min(profile.stretches, default=len(left_out))))
        profile = replace(
            profile,
            guessed=False,
            delay=max(delay, profile.delay or 0),
            left_out=left_out,
            stretches=(*later, *profile.stretches),
        )
    elif kept.all():
        return population
    return subset(population, kept, notes=notes, origin=replace(origin, profile=profile))


def certain_periods(population: Population, delay: int) -> int:
    """The number of periods that `cut_history` keeps."""
    return _span(population, delay, None)[0]


def periods_covered(population: Population, periods: range) -> float:
    """How much of these periods the table covers, in periods. A gap does not count, nor a missing part."""
    profile = population.origin.profile
    covered = sum(profile.covered[periods.start : periods.stop]) if profile else 0
    return covered or len(periods)


def first_visits(population: Population) -> Mask:
    """The rows of each customer's first period, when no model of a replay can have learnt from them."""
    periods, identities = population.periods, population.identities
    if periods is None or identities is None:
        return np.ones(len(population), bool)
    first = np.full(len(population), periods.max())
    np.minimum.at(first, identities, periods)
    return np.asarray(periods == first[identities])


def stretches(population: Population) -> Indices:
    """The first period of each stretch, if a period with too few customers to describe runs on into the next.

    Too few at the end join the stretch before them. An empty period describes nobody, so it may stand alone.
    """
    assert population.periods is not None
    return np.array(_stretches(population, range(population.periods.max() + 1)) or [0])


def too_short(population: Population, delay: int, periods: int | None = None) -> InputError:
    """The error for a history that ends before enough outcomes are known."""
    assert population.periods is not None
    calendar = population.origin.calendar
    unit = (calendar.unit if calendar else "period") + "{s}"
    length = counted(int(population.periods.max()) + 1 if periods is None else periods, unit)
    return InputError(
        f"A history of {length} is too short for a delay of {counted(delay, unit)}: too little is left to "
        f"measure on. Bring a longer history, or use {_CERTAIN_SOONER}."
    )


def subset(population: Population, kept: Mask | None = None, **changes: Any) -> Population:
    """A population with only the `kept` rows, and with `changes` to the arguments of `Population`."""
    rows = slice(None) if kept is None or kept.all() else kept  # A slice copies nothing.
    by_row = ("x", "y", "amount", "gain", "cost", "periods", "identities", "weights")
    same = {
        name: getattr(population, name) for name in (*by_row, "feature_names", "encoder", "notes", "origin")
    }
    same |= {name: same[name][rows] for name in by_row if same[name] is not None}
    groups = population.groups and replace(population.groups, codes=population.groups.codes[rows])
    return Population(group=groups, **same | changes)


def _span(population: Population, delay: int, most: int | None) -> tuple[int, tuple[str | None, ...]]:
    """The number of periods to replay, and for each of the table's periods why it is left out, if it is."""
    assert population.periods is not None
    origin, profile = population.origin, population.origin.profile
    end = length = int(population.periods.max()) + 1
    if profile is None:
        return min(end, most or end), ()
    delay = max(delay, profile.delay or 0)
    ends = {RUNNING: _first_running(profile)}
    if profile.as_of and origin.calendar:
        ends[YOUNG] = origin.calendar.periods_ended_by(profile.as_of) - delay
    if ends[RUNNING] < FEWEST_PERIODS:
        raise InputError(
            f"Loans are still running from {origin.period_name(ends[RUNNING])} on, which leaves too few "
            f"periods to replay. Use {_CERTAIN_SOONER}."
        )
    if ends.get(YOUNG, FEWEST_PERIODS) < FEWEST_PERIODS:
        if ends[YOUNG] + delay < FEWEST_PERIODS:
            raise InputError(
                f"The day of the extract, {profile.as_of}, leaves too few periods of a history that runs "
                f"from {origin.span_name(range(end))}. Check --as-of."
            )
        raise too_short(population, delay, min(end, ends[YOUNG] + delay))
    if most:
        ends[UNASKED] = most

    finished = np.flatnonzero(np.add(profile.good, profile.bad)[: min(end, *ends.values())])
    end = int(finished[-1]) + 1
    _check_closed_only(origin, profile, end, delay)
    if not profile.trusted:
        _check_labels(origin, profile, end, delay)
    for change in profile.changes:
        if change.period < end:
            raise InputError(change.problem)
    left_out = list(profile.left_out)
    for period in range(end, len(left_out) if profile.delay is None else length):
        left_out[period] = next((why for why, first in ends.items() if first <= period), GAP)
    return end, tuple(left_out)


def _first_running(profile: Profile) -> int:
    """The period from which too many loans are still running, or else the number of periods.

    A share without an outcome that stays level is of applicants who got no loan, and hides nothing. If it
    rises, the oldest loans give its level, less any whose label says that they too are running.
    """
    pending = np.array(profile.pending)
    loans = pending + profile.good + profile.bad
    oldest = loans.cumsum() - loans < loans.sum() / 4
    level, running = (np.array(own)[oldest].sum() / loans[oldest].sum() for own in (pending, profile.running))
    first = max(_first_above(pending, loans, level), 1)
    if not loans[first:].any():
        return len(loans)
    sizes, overall = np.add.reduceat(loans, [0, first]), pending.sum() / loans.sum()
    before, since = np.add.reduceat(pending, [0, first]) / sizes
    rises = since - before > _STANDARD_ERRORS * np.sqrt(overall * (1 - overall) * (1 / sizes).sum())
    return _first_above(pending, loans, max(level - running, 0)) if rises else len(loans)


def _first_above(pending: Floats, loans: Floats, usual: float) -> int:
    """The period from which the share that is pending stays well above the `usual` one, to the end."""
    allowed = usual + _MOST_RUNNING * (1 - usual)
    # Entry k is of the last k periods together.
    pending, loans = (np.r_[0, own[::-1].cumsum()] for own in (pending, loans))
    excess, noise = pending - allowed * loans, _STANDARD_ERRORS * np.sqrt(allowed * (1 - allowed) * loans)
    reaches_the_end = np.logical_and.accumulate(excess >= -noise)
    return len(loans) - 1 - int(np.where(reaches_the_end, excess, -np.inf).argmax())


def _check_closed_only(origin: Origin, profile: Profile, end: int, delay: int) -> None:
    """Stop if the later dates break off before the last loans' outcomes can be known."""
    if not profile.last_event or (profile.as_of and delay):
        return
    column, day, position = profile.last_event
    if position + _LAST_EVENT_SLACK < end + (delay or origin.later_dates.get(column, 0)):
        raise InputError(
            f"The dates in column {column!r} end on {day}, too soon to know the outcomes of "
            f"{origin.period_name(end - 1)}: the latest loans may be only those that closed early. "
            f"{_day_and_delay(profile, delay, f' {day}')}."
        )


def _check_labels(origin: Origin, profile: Profile, end: int, delay: int) -> None:
    """Stop if the bad rate collapses at the end, or if one of the labels is missing for a stretch."""
    periods = np.flatnonzero(np.add(profile.good, profile.bad)[:end])
    good, bad = np.array(profile.good)[periods], np.array(profile.bad)[periods]
    scale = _overdispersion(good, bad)
    good, bad = good / scale, bad / scale
    trust = f"--trust {shlex.quote(profile.label)}"
    if not (profile.as_of and delay) and (k := _first_collapsed(good, bad)):
        before, since = (bad[part].sum() / (good + bad)[part].sum() for part in (slice(k), slice(k, None)))
        raise InputError(
            f"The bad rate falls from {before:.1%} to {since:.1%} in "
            f"{origin.span_name(range(periods[k], end))}: those loans may be too young to have gone bad. "
            f"{_day_and_delay(profile, delay, '')}. If their labels are final, give {trust}."
        )
    for name, users in ("bad", bad), ("good", good):
        for first, last in _blackouts(users, good + bad):
            raise InputError(
                f"Column {profile.label!r} has no {name} label in "
                f"{origin.span_name(range(periods[first], periods[last] + 1))}, far beyond chance. If labels "
                f"were lost, take those periods' rows out of the file. If they are right, give {trust}."
            )


def _day_and_delay(profile: Profile, delay: int, day: str) -> str:
    """Ask for whichever is missing of the two things that say where outcomes are certain."""
    asked = [] if profile.as_of else [f"the day of the extract with --as-of{day}"]
    asked += [] if delay else ["the periods that an outcome takes with --delay"]
    return f"To leave them out, give {', and '.join(asked)}"


def _overdispersion(good: Floats, bad: Floats) -> float:
    """How many users count as one: more than one if the rate always jumps about further than chance would."""
    users = good + bad
    rate = bad.sum() / users.sum()
    if len(users) < 2 or not 0 < rate < 1:
        return 1.0
    jumps = np.diff(bad / users) ** 2 / (rate * (1 - rate) * (1 / users[1:] + 1 / users[:-1]))
    return max(1.0, float(np.median(jumps)))  # By chance alone the median is 0.45.


def _first_collapsed(good: Floats, bad: Floats) -> int | None:
    """Where a last stretch begins whose bad rate is under a quarter of the earlier, and surely under half."""
    users = good + bad
    for k in range(len(users) // 2 + 1, len(users)):
        seen, expected = bad[k:].sum(), users[k:].sum() * bad[:k].sum() / users[:k].sum()
        if seen < _COLLAPSED * expected:
            halved = _HALVED * expected
            deviance = 2 * (halved - seen + (seen and seen * np.log(seen / halved)))  # Poisson's.
            if deviance > _STANDARD_ERRORS**2:
                return k
    return None


def _blackouts(labelled: Floats, users: Floats) -> Iterator[tuple[int, int]]:
    """The first and last of each run without a label, where the rates before and after both promise many."""
    edges = np.flatnonzero(np.diff(np.r_[False, labelled == 0, False]))
    for first, stop in edges.reshape(-1, 2).tolist():
        sides = [side for side in (slice(first), slice(stop, None)) if users[side].any()]
        rate = min((labelled[side].sum() / users[side].sum() for side in sides), default=0)
        if rate * users[first:stop].sum() >= _MISSED_LABELS:
            yield first, stop - 1


def _notes(origin: Origin, profile: Profile, left_out: tuple[str | None, ...], delay: int) -> Iterator[str]:
    unit = (origin.calendar.unit if origin.calendar else "period") + "{s}"
    reasons = {
        RUNNING: f"over {_MOST_RUNNING:.0%} of the loans are still running, and those that ended early are "
        "not typical",
        YOUNG: f"outcomes that take {counted(delay, unit)} were not certain by {profile.as_of}",
    }
    newly = [t for t, why in enumerate(left_out) if why in reasons and why != profile.left_out[t]]
    for why, run in groupby(newly, left_out.__getitem__):
        periods = list(run)
        span = origin.span_name(range(periods[0], periods[-1] + 1))
        yield f"Left out {counted(len(periods), unit)}, {span}: {reasons[str(why)]}."


def _stretches(population: Population, periods: range) -> list[int]:
    """As `stretches`, for some of the periods. There is none if together they have too few customers."""
    firsts: list[int] = []
    customers, last_full = set[int](), -1
    for period in periods:
        if not customers:
            firsts.append(period)
        own = population.applicants[period] if period < len(population.applicants) else np.empty(0, np.int64)
        known = own if population.identities is None else np.unique(population.identities[own])
        customers.update(known[:FEWEST_DESCRIBED].tolist())
        if len(customers) >= FEWEST_DESCRIBED:
            customers, last_full = set(), len(firsts) - 1
    return firsts[: last_full + 1] if customers else firsts
