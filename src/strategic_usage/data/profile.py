"""Looking at a dated table period by period, as an analyst would before trusting it.

What is found is only recorded: whether it matters depends on the span that `cut_history` keeps.
"""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.history import GAP
from strategic_usage.core.origin import PERIODS_A_YEAR, Change, LastEvent, Origin, Profile, Unit
from strategic_usage.data.columns import Format, Measures, holds_dates
from strategic_usage.data.dates import Timeline, as_date, equal_stretches, legible_days, whole_days
from strategic_usage.data.leaks import Audit
from strategic_usage.data.roles import Labels, Request
from strategic_usage.data.selection import Parsed, Selection
from strategic_usage.data.table import Table

_SAMPLE = 20_000
_MOST_BLOCKS, _FEWEST_IN_A_BLOCK, _FEWEST_VALUES = 200, 30, 5
_BLOCKS_COMPARED = 3, 5  # The fewest and the most, on each side of a change.
_JUMPS = np.log([5, 9, 5])  # Of a low, the middle and a high value: a factor of 10, less its noise.
_MISSED_EVENTS = 20
_FIRST_ROWS = 500


def without_outcome(whole: Table, labels: Labels, applied: Measures, weight: int | None) -> pl.DataFrame:
    """The rows with a `day` but no outcome: their `users`, and whether they are `declined` or `running`."""
    skipped = labels.is_empty | labels.is_other
    table = whole.without(~skipped, "")
    rows = pl.DataFrame({"declined": labels.is_declined[skipped], "running": labels.is_running[skipped]})
    days = legible_days(table.column(applied.column.position - 1), applied.format) if len(rows) else None
    users = pl.lit(1.0 if weight is None else table.column(weight).cells.cast(pl.Float64, strict=False))
    return rows.with_columns(
        day=pl.lit(days).cast(pl.Float64).floor().cast(pl.Int64),
        users=pl.when(users.is_finite() & (users > 0)).then(users).otherwise(1.0),
    ).drop_nulls()


def with_profile(
    origin: Origin,
    rows: Parsed,
    outcomeless: pl.DataFrame,
    chosen: Selection,
    found: Audit,
    request: Request,
    weights: Floats | None,
    as_of: date | None,
    period: Unit | None,
) -> Origin:
    """Add a dated table's calendar and profile to its origin."""
    timeline, label = rows.timeline, request.roles["label"]
    assert timeline
    outcomeless = outcomeless.with_columns(period=timeline.periods_of(outcomeless["day"].to_numpy()))
    length = int(np.max(outcomeless["period"].to_numpy(), initial=timeline.periods.max())) + 1
    each = 1.0 if weights is None else weights
    scale = min(1.0, float(np.mean(each)))  # Weights that are shares count one a row.

    def users(periods: Indices, weights: Floats) -> tuple[float, ...]:
        return tuple((np.bincount(periods, weights, length) / scale).tolist())

    def skipped(which: pl.Expr) -> tuple[float, ...]:
        some = outcomeless.filter(which, pl.col("period") >= 0)
        return users(some["period"].to_numpy(), some["users"].to_numpy())

    later = [*chosen.later.values(), *_unread_later_dates(rows, timeline, request)]
    waits = {own.column.name: timeline.wait(own, ~rows.good) for own in later}
    covered = tuple(timeline.covered(length).tolist())
    profile = Profile(
        good=users(timeline.periods, np.where(rows.good, each, 0.0)),
        bad=users(timeline.periods, np.where(rows.good, 0.0, each)),
        declined=skipped(pl.col("declined")),
        pending=skipped(~pl.col("declined")),
        running=skipped(pl.col("running")),
        covered=covered,
        left_out=tuple(None if share else GAP for share in covered),
        label=rows.table.column(label).name,
        trusted=label in request.trusted,
        as_of=as_of,
        last_event=max(_last_events(timeline, later), key=lambda event: event.day, default=None),
        first_number=0 if timeline.calendar else timeline.first,
        guessed=period is None and timeline.calendar is not None and timeline.unit != "month",
    )
    origin = replace(
        origin,
        calendar=timeline.calendar,
        date_column=timeline.applied.column.name,
        later_dates={name: wait for name, wait in waits.items() if wait is not None},
        profile=profile,
    )
    numbers = {
        k: content.values
        for k, content in rows.contents.items()
        if isinstance(content, Measures) and content.format.kind == "number" and k not in request.trusted
        if k in chosen.recipes or (k in request.roles.values() and k != request.roles.get("weight"))
    }
    jumps = _jumps(numbers, timeline.periods, found.shuffled[:_SAMPLE])
    return replace(
        origin, profile=replace(profile, changes=tuple(_changes(origin, rows.table, found, jumps)))
    )


def _changes(
    origin: Origin, table: Table, found: Audit, jumps: Mapping[int, tuple[int, float]]
) -> Iterator[Change]:
    def change(index: int, period: int, problem: str, unless: str) -> Change:
        column = table.column(index)
        name = shlex.quote(column.name)
        way_on = f"Correct it, or leave it out with --drop {name}. If {unless}, give --trust {name}."
        return Change(period, f"{table.source}, {column.title}: {problem}. {way_on}")

    for index, period in found.partial_leaks.items():
        problem = f"it gives the label away from about {origin.period_name(period)}, but not in every period"
        yield change(index, period, problem, "you know it on the day of application")
    for index, (period, factor) in jumps.items():
        times = (
            f"{float(f'{max(factor, 1 / factor):.2g}'):,.0f} times {'larger' if factor > 1 else 'smaller'}"
        )
        problem = f"in {origin.period_name(period)} its values become about {times}, as if its unit changed"
        yield change(index, period, problem, "the jump is real")


def _jumps(
    columns: Mapping[int, pl.Series], periods: Indices, sample: Indices
) -> dict[int, tuple[int, float]]:
    """Find the columns whose values grow or shrink tenfold for good, each with the period and the factor.

    Only periods in which a column varies count, so that a base rate, or a filler before it began, is no jump.
    """
    firsts = equal_stretches(periods[sample], min(_MOST_BLOCKS, len(sample) // _FEWEST_IN_A_BLOCK + 1))
    block_of = firsts.searchsorted(periods[sample], "right") - 1
    sample, sizes = sample[block_of.argsort()], np.bincount(block_of)
    places, jumps = pl.Series(sample, dtype=pl.UInt32), {}
    # A row for each block, padded with NaN, which sorts last.
    is_filled = np.arange(sizes.max()) < sizes[:, None]
    for k, column in columns.items():
        values = np.full(is_filled.shape, np.nan)
        values[is_filled] = np.abs(column.gather(places).to_numpy())
        values[values == 0] = np.nan
        values.sort()
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        levels = np.log(np.take_along_axis(values, (counts[:, None] * [0.1, 0.5, 0.9]).astype(int), axis=1))
        varies = (counts >= _FEWEST_VALUES) & (levels[:, 0] < levels[:, 2])
        if jump := _largest_jump(levels[varies]):
            jumps[k] = int(firsts[varies][jump[0]]), jump[1]
    return jumps


def _largest_jump(levels: Floats) -> tuple[int, float] | None:
    """The block at which all these logarithms step up or down, and the factor, if they do."""
    fewest, most = _BLOCKS_COMPARED
    if len(levels) < 2 * fewest or np.ptp(levels[:, 1]) < _JUMPS[1]:
        return None
    for t in range(fewest, len(levels) - fewest + 1):
        start = max(t - most, 0)
        step = np.median(levels[t : t + most], axis=0) - np.median(levels[start:t], axis=0)
        if (step * np.sign(step[1]) >= _JUMPS).all():
            steps = np.diff(levels[start : t + most, 1]) * np.sign(step[1])
            if 2 * steps.max() >= 0.9 * abs(step[1]):  # In two steps at most, as within a period.
                return start + 1 + int(steps.argmax()), float(np.exp(step[1]))
    return None


def _unread_later_dates(rows: Parsed, timeline: Timeline, request: Request) -> Iterator[Measures]:
    """The columns of later dates that the caller left out. They still tell when the extract was made."""
    unread = (request.dropped | request.spare) - request.candidates - {rows.date} if timeline.calendar else ()
    for column in map(rows.table.column, sorted(unread)):
        if holds_dates(replace(column, cells=column.cells.drop_nulls().head(_FIRST_ROWS))):
            format = Format("date", timeline.applied.format.convention)
            if timeline.is_before(dates := Measures(column, format, legible_days(column, format))):
                yield dates


def _last_events(timeline: Timeline, later: list[Measures]) -> Iterator[LastEvent]:
    """The last day of each column of later dates that breaks off: the usual waits would take many past it.

    A day of payout, which follows every application in full, says nothing of the extract.
    """
    for dates in later:
        is_dated = dates.values.is_not_null().to_numpy()
        applied, days = timeline.days[is_dated], whole_days(dates.values.drop_nulls())
        last = int(days.max())
        share_within = np.bincount(np.maximum(days - applied, 0)).cumsum() / len(days)
        if (1 - share_within.take(last - applied, mode="clip")).sum() >= _MISSED_EVENTS:
            lag = (last - timeline.days.max()) * PERIODS_A_YEAR[timeline.unit] / PERIODS_A_YEAR["day"]
            yield LastEvent(dates.column.name, as_date(last), float(timeline.periods.max() + 1 + lag))
