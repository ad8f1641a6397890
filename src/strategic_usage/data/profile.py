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
from strategic_usage.core.origin import ColumnChange, Origin, Profile
from strategic_usage.data.columns import Format, Measures, holds_dates
from strategic_usage.data.dates import Timeline, equal_stretches, legible_days
from strategic_usage.data.leaks import Screening
from strategic_usage.data.roles import Labels
from strategic_usage.data.selection import Parsed, Selection
from strategic_usage.data.table import Table

_SAMPLE = 20_000
_MOST_BLOCKS, _FEWEST_IN_A_BLOCK, _FEWEST_VALUES = 200, 30, 5
_BLOCKS_COMPARED = 3, 5  # The fewest and the most, on each side of a change.
_LEVELS = {"low": 0.1, "middle": 0.5, "high": 0.9}
_JUMPS = np.log([5, 9, 5])  # Of those levels: a factor of 10, less its noise.
_FIRST_ROWS = 500
_MANY_DAYS = 200  # With fewer, the dates may be months or weeks, of which one can well be a burst.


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


def dated_origin(
    rows: Parsed, chosen: Selection, found: Screening, weights: Floats | None, as_of: date | None
) -> Origin:
    """The origin of a dated table, with its calendar and profile."""
    timeline, outcomeless, label = rows.timeline, rows.outcomeless, rows.request.roles["label"]
    assert timeline and outcomeless is not None
    outcomeless = outcomeless.with_columns(period=timeline.periods_of(outcomeless["day"].to_numpy()))
    length = int(np.max(outcomeless["period"].to_numpy(), initial=timeline.periods.max())) + 1
    each = 1.0 if weights is None else weights
    scale = min(1.0, float(np.mean(each)))  # Weights that are shares count one a row.

    def users(periods: Indices, weights: Floats) -> tuple[float, ...]:
        return tuple((np.bincount(periods, weights, length) / scale).tolist())

    def skipped(which: pl.Expr) -> tuple[float, ...]:
        some = outcomeless.filter(which, pl.col("period") >= 0)
        return users(some["period"].to_numpy(), some["users"].to_numpy())

    later = [*chosen.later.values(), *_unread_later_dates(rows, timeline)]
    waits = {own.column.name: timeline.wait(own, ~rows.good) for own in later}
    events = filter(None, map(timeline.last_event, later))
    covered, season = timeline.covered(length)
    profile = Profile(
        good=users(timeline.periods, np.where(rows.good, each, 0.0)),
        bad=users(timeline.periods, np.where(rows.good, 0.0, each)),
        declined=skipped(pl.col("declined")),
        pending=skipped(~pl.col("declined")),
        running=skipped(pl.col("running")),
        covered=tuple(covered.tolist()),
        season=season,
        left_out=tuple(None if share else GAP for share in covered),
        label=rows.table.column(label).name,
        pending_labels=rows.labels.pending,
        trusted=label in rows.request.trusted,
        as_of=as_of,
        last_event=max(events, key=lambda event: event.day, default=None),
        first_number=0 if timeline.calendar else timeline.first,
        guessed=timeline.guessed,
    )
    origin = Origin(
        calendar=timeline.calendar,
        date_column=timeline.applied.column.name,
        later_dates={name: wait for name, wait in waits.items() if wait is not None},
        profile=profile,
    )
    return replace(origin, profile=replace(profile, changes=tuple(_changes(origin, rows, chosen, found))))


def _changes(origin: Origin, rows: Parsed, chosen: Selection, found: Screening) -> Iterator[ColumnChange]:
    request = rows.request

    def change(index: int, period: int, problem: str, unless: str) -> ColumnChange:
        column = rows.table.column(index)
        name = shlex.quote(column.name)
        # An amount or a stake is used even if it is dropped.
        drop = "" if index in request.roles.values() else f", or leave it out with --drop {name}"
        way_on = f"Correct it{drop}. If {unless}, give --trust {name}."
        return ColumnChange(period, f"{column.place}: {problem}. {way_on}")

    for index, period in found.partial_leaks.items():
        problem = f"it gives the label away from about {origin.period_name(period)}, but not in every period"
        yield change(index, period, problem, "you know it on the day of application")
    used = {*chosen.recipes, *request.roles.values()} - {request.roles.get("weight"), *request.trusted}
    numbers = {
        k: own.values
        for k, own in rows.contents.items()
        if k in used and isinstance(own, Measures) and own.format.kind == "number"
    }
    assert rows.timeline
    if rows.date not in request.trusted and (row := _placeholder_day(rows.timeline.days)) is not None:
        column = rows.timeline.applied.column
        day, name = shlex.quote(str(column.cells[row])), shlex.quote(column.name)
        yield ColumnChange(
            rows.timeline.periods[row],
            f"{column.place}: {day} has far more rows than any other day, as a placeholder "
            f"would. To skip them, give --missing {day}. If they are real, give --trust {name}.",
        )
    for index, (period, factor) in _jumps(numbers, rows.timeline.periods, found.shuffled[:_SAMPLE]).items():
        times, way = float(f"{max(factor, 1 / factor):.2g}"), "larger" if factor > 1 else "smaller"
        problem = f"in {origin.period_name(period)} its values become about {times:,.0f} times {way}"
        yield change(index, period, f"{problem}, as if its unit changed", "the jump is real")


def _placeholder_day(days: Indices) -> int | None:
    """A row of the day that holds a tenth of a table of many days, and ten times as much as any other."""
    counts = np.bincount(days - days.min())
    if np.count_nonzero(counts) < _MANY_DAYS or counts.max() < max(len(days) / 10, 10 * np.sort(counts)[-2]):
        return None
    return int(np.argmax(days == days.min() + counts.argmax()))


def _jumps(
    columns: Mapping[int, pl.Series], periods: Indices, sample: Indices
) -> dict[int, tuple[int, float]]:
    """Find the columns whose values grow or shrink tenfold for good, each with the period and the factor.

    Only periods in which a column varies count, so that a base rate, or a filler before it began, is no jump.
    """
    firsts = equal_stretches(periods[sample], min(_MOST_BLOCKS, len(sample) // _FEWEST_IN_A_BLOCK + 1))
    blocks, jumps = firsts[firsts.searchsorted(periods[sample], "right") - 1], {}
    size = pl.col("size")
    levels = [size.quantile(share, "lower").log().alias(name) for name, share in _LEVELS.items()]
    for k, column in columns.items():
        sizes = pl.DataFrame({"first": blocks, "size": column.gather(sample).abs()}).filter(size > 0)
        own = sizes.group_by("first").agg(pl.len(), *levels).sort("first")
        own = own.filter(pl.col("len") >= _FEWEST_VALUES, pl.col("low") < pl.col("high"))
        if jump := _largest_jump(own.select(*_LEVELS).to_numpy()):
            jumps[k] = own["first"][jump[0]], jump[1]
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


def _unread_later_dates(rows: Parsed, timeline: Timeline) -> Iterator[Measures]:
    """The columns of later dates that the caller left out. They still tell when the extract was made."""
    request = rows.request
    unread = (request.dropped | request.spare) - request.candidates - {rows.date} if timeline.calendar else ()
    for column in map(rows.table.column, sorted(unread)):
        if holds_dates(replace(column, cells=column.cells.drop_nulls().head(_FIRST_ROWS))):
            format = Format("date", timeline.applied.format.convention)
            if timeline.is_before(dates := Measures(column, format, legible_days(column, format))):
                yield dates
