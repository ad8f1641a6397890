"""From a dated table to the history that can be replayed: where it ends, and how much time it covers.

The reader records a `Profile`, and every replay is cut by it here, since the end depends on the delay.
Only the end is ever cut, so periods keep their numbers.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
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
_MISSED_LABELS, _MOST_BLOCKS = 20, 200
_LAST_EVENT_SLACK = timedelta(days=7)  # Not every day has an event.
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
    """How much of these periods the table covers, in periods. Of a gap, only an off-season counts."""
    profile = population.origin.profile
    covered = sum(profile.covered[periods.start : periods.stop]) / profile.season if profile else 0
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
    return np.array(_stretches(population, range(len(population.applicants))) or [0])


def too_short(population: Population, delay: int, periods: int | None = None) -> InputError:
    """The error for a history that ends before enough outcomes are known."""
    calendar = population.origin.calendar
    unit = (calendar.unit if calendar else "period") + "{s}"
    length = counted(len(population.applicants) if periods is None else periods, unit)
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
        raise _still_running(origin, profile, ends[RUNNING])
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
    if not profile.trusted:
        loans = np.sum([profile.good[:end], profile.bad[:end], profile.running[:end]])
        if sum(profile.running[:end]) > _MOST_RUNNING * loans + _noise(_MOST_RUNNING, loans):
            raise _still_running(origin, profile, int(np.flatnonzero(profile.running)[0]))
        _check_closed_only(origin, profile, end, delay)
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
    share, before, since = pending.sum() / loans.sum(), loans[:first].sum(), loans[first:].sum()
    rises = pending[first:].sum() > share * since + _noise(share, before * since / loans.sum())
    return _first_above(pending, loans, max(level - running, 0)) if rises else len(loans)


def _first_above(pending: Floats, loans: Floats, usual: float) -> int:
    """The period from which the share that is pending stays well above the `usual` one, to the end."""
    allowed = usual + _MOST_RUNNING * (1 - usual)
    # Entry k is of the last k periods together.
    pending, loans = (np.r_[0, own[::-1].cumsum()] for own in (pending, loans))
    excess = pending - allowed * loans
    reaches_the_end = np.logical_and.accumulate(excess >= -_noise(allowed, loans))
    return len(loans) - 1 - int(np.where(reaches_the_end, excess, -np.inf).argmax())


def _noise(share: float, users: Floats) -> Floats:
    """How far chance may take a count from this share of the users."""
    return _STANDARD_ERRORS * np.sqrt(share * (1 - share) * users)


def _still_running(origin: Origin, profile: Profile, first: int) -> InputError:
    good = "".join(f" If they are good, add --good {shlex.quote(own)}." for own in profile.pending_labels[:1])
    return InputError(
        f"Over {_MOST_RUNNING:.0%} of the loans are still running from {origin.period_name(first)} on, and "
        f"those that have ended are not typical. Use {_CERTAIN_SOONER}.{good}"
    )


def _check_closed_only(origin: Origin, profile: Profile, end: int, delay: int) -> None:
    """Stop if the later dates break off before the last loans' outcomes can be known."""
    if not (profile.last_event and origin.calendar):
        return
    column, day, term = profile.last_event
    needed = max(term, delay or round(origin.later_dates.get(column, 0)))
    if origin.calendar.periods_ended_by(day + min(_LAST_EVENT_SLACK, date.max - day)) < end + needed:
        raise InputError(
            f"The dates in column {column!r} end on {day}, too soon to know the outcomes of "
            f"{origin.period_name(end - 1)}: the latest loans may be only those that closed early. To leave "
            f"them out, give --as-of {day} --delay {needed}. If no loan is missing and all labels are final, "
            f"give --trust {shlex.quote(profile.label)}."
        )


def _check_labels(origin: Origin, profile: Profile, end: int, delay: int) -> None:
    """Stop if one of the labels all but vanishes for a stretch."""
    periods = np.flatnonzero(np.add(profile.good, profile.bad)[:end])
    counts = np.array([profile.good, profile.bad])[:, periods]
    blocks = np.arange(0, len(periods), len(periods) // _MOST_BLOCKS + 1)
    good, bad = np.add.reduceat(counts, blocks, axis=1) / _overdispersion(*counts)
    edges, users = np.r_[periods[blocks], end], good + bad
    for name, labelled in ("bad", bad), ("good", good):
        if not (found := _collapse(labelled, users, may_be_young=name == "bad")):
            continue
        first, stop, usual = found
        way_on = f"Add any other name for {name} with --{name} or, if labels were lost, take those rows out"
        if name == "bad" and stop == len(users):
            way_on = (
                "Those loans may be too young to have gone bad. To leave them out, "
                f"{'check' if profile.as_of and delay else 'give'} both the day of the extract, --as-of, and "
                "the periods that an outcome takes, --delay"
            )
        rate, span = labelled[first:stop].sum() / users[first:stop].sum(), range(edges[first], edges[stop])
        raise InputError(
            f"The {name} rate falls from {usual:.1%} to {rate:.1%} in {origin.span_name(span)}, far beyond "
            f"chance. {way_on}. If the labels are right, give --trust {shlex.quote(profile.label)}."
        )


def _overdispersion(good: Floats, bad: Floats) -> float:
    """How many users count as one: more than one if the rate always jumps about further than chance would."""
    users = good + bad
    rate = bad.sum() / users.sum()
    if len(users) < 2 or not 0 < rate < 1:
        return 1.0
    jumps = np.diff(bad / users) ** 2 / (rate * (1 - rate) * (1 / users[1:] + 1 / users[:-1]))
    return max(1.0, float(np.median(jumps)))  # By chance alone the median is 0.45.


def _collapse(labelled: Floats, users: Floats, may_be_young: bool) -> tuple[int, int, float] | None:
    """Find a stretch whose rate is under a quarter of the usual one on each side, and surely under half.

    Returns its start, its stop and the usual rate. With little on one side it may be the calm beside a
    downturn, so it must have no label at all, unless it is of the latest loans and they `may_be_young`.
    """
    labelled, users, length = np.r_[0, labelled.cumsum()], np.r_[0, users.cumsum()], len(users)
    first, stop = np.triu_indices(length + 1, 1)
    seen, sides = labelled[stop] - labelled[first], np.array([labelled[first], labelled[-1] - labelled[stop]])
    with np.errstate(all="ignore"):
        usual = np.fmin(*sides / [users[first], users[-1] - users[stop]])
        expected = usual * (users[stop] - users[first])
        halved = _HALVED * expected
        deviance = 2 * (halved - seen + np.nan_to_num(seen * np.log(seen / halved)))  # Poisson's.
    is_young = may_be_young & (stop == length) & (2 * first > length)
    is_lost = (expected >= _MISSED_LABELS) & ((seen == 0) | (sides.min(axis=0) >= _MISSED_LABELS))
    is_collapse = (is_young | is_lost) & (seen < _COLLAPSED * expected) & (deviance > _STANDARD_ERRORS**2)
    worst = np.where(is_collapse, deviance, 0).argmax()
    return (first[worst], stop[worst], usual[worst]) if is_collapse[worst] else None


def _notes(origin: Origin, profile: Profile, left_out: tuple[str | None, ...], delay: int) -> Iterator[str]:
    unit = (origin.calendar.unit if origin.calendar else "period") + "{s}"
    labels = " or ".join(map(repr, profile.pending_labels))
    doubt = labels and f". If {labels} means something else, give it as --good or --bad, or take its rows out"
    reasons = {
        YOUNG: f"outcomes that take {counted(delay, unit)} were not certain by {profile.as_of}",
        RUNNING: f"over {_MOST_RUNNING:.0%} of the loans are still running, and those that ended early are "
        f"not typical{doubt}",
    }
    for why, reason in reasons.items():
        if newly := [t for t, own in enumerate(left_out) if own == why != profile.left_out[t]]:
            span = origin.span_name(range(newly[0], newly[-1] + 1))
            yield f"Left out {counted(len(newly), unit)}, {span}: {reason}."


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
