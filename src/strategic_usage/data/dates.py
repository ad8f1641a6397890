"""The day of application: which column has it, and the period of each row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import MOST_PERIODS
from strategic_usage.core.origin import PERIODS_A_YEAR, Calendar, Unit
from strategic_usage.data import parsing
from strategic_usage.data.columns import (
    Content,
    Format,
    Measures,
    Text,
    holds_dates,
    is_typed,
    missing_flags,
    read_contents,
    typed_kind,
)
from strategic_usage.data.roles import Request
from strategic_usage.data.table import Column, Table

FEWEST_PERIODS = 3

_YEAR = PERIODS_A_YEAR["day"]
_LONGEST_HISTORY = 30 * _YEAR
_SUITABLE_PERIODS = range(12, 181)
_SUITABLE_ROWS = 20  # In the average period.
_SLIPS = 0.01  # The share of a column's dates that may be mistakes.
_FEW_GAPS = 0.1
_PLACEHOLDER_DISTANCE = 11 * _YEAR
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FIRST_MONDAY = 4  # Days since 1970.


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows' days of application, which have no gaps, and their periods."""

    applied: Measures
    calendar: Calendar
    periods: Indices

    @classmethod
    def of(cls, applied: Measures, unit: Unit | None) -> "Timeline":
        days, column = _whole(applied.values), applied.column
        _check_no_strays(column, days)
        distinct = np.unique(days)
        unit = unit or _suitable_unit(distinct, len(days))
        where = f"{column.source}, {column.title}"
        if (filled := len(np.unique(_numbered(distinct, unit)))) < FEWEST_PERIODS:
            way_on = "give a shorter --period" if filled < len(distinct) else "leave --date out"
            raise InputError(
                f"{where}: the dates fall in only {counted(filled, unit + '{s}')}, and a replay needs "
                f"{FEWEST_PERIODS} periods, to learn from some and be tested on later ones, so {way_on}."
            )
        if _span(distinct, unit) > MOST_PERIODS:
            raise InputError(f"{where}: over {MOST_PERIODS:,} {unit}s, so give a longer --period.")
        numbers = _numbered(days, unit)
        first = int(numbers.min())
        return cls(applied, Calendar(_first_day(first, unit), unit), numbers - first)

    def is_before(self, other: Measures) -> bool:
        return _is_later(other.values, than=self.applied.values)

    def wait(self, later: Measures, rows: Mask) -> float | None:
        """The periods until nine in ten of these rows have their later date, if any has one."""
        age = ages(self.applied.values, later.values).filter(pl.Series(rows)).quantile(0.1, "lower")
        return None if age is None else max(0.0, -age * self.calendar.periods_a_year / _YEAR)

    def shares_of(self, skipped: Column) -> tuple[float, ...]:
        """For each period, the share of its rows that are among these skipped ones."""
        unit, length = self.calendar.unit, int(self.periods.max()) + 1
        first = _numbered(_whole(self.applied.values), unit).min()
        periods = _numbered(self._legible_days(skipped), unit) - first
        counts = np.bincount(periods[(periods >= 0) & (periods < length)], minlength=length)
        return tuple((counts / np.maximum(counts + np.bincount(self.periods), 1)).tolist())

    def _legible_days(self, column: Column) -> Indices:
        """A row with no outcome may be a remark, so what is no date is passed over."""
        format = self.applied.format
        if is_typed(column) and typed_kind(column) == "date":
            return _whole(format.read(column).values.drop_nulls())
        text = Text(column)
        days = parsing.days(text.words, format.convention or "day-first")
        if format.last_year:
            short = parsing.has_short_year(text.words)
            days = parsing.ending_in(format.last_year, days).zip_with(short, days)
        return _whole(text.spread(days).drop_nulls())


def ages(applied: pl.Series, dates: pl.Series) -> pl.Series:
    """Whole days from each date to the application."""
    return applied.floor() - dates.floor()


def _placeholders(days: pl.Series) -> tuple[float, ...]:
    """The first or last day, if it stands alone, over a decade from the next, as 1900-01-01 does."""
    distinct = np.unique(_whole(days.drop_nulls()))
    if len(distinct) <= FEWEST_PERIODS:
        return ()
    ends = [(distinct[0], distinct[1]), (distinct[-1], distinct[-2])]
    return tuple(float(end) for end, beside in ends if abs(end - beside) > _PLACEHOLDER_DISTANCE)


def without_placeholders(dates: Measures) -> Measures:
    """As an age, a placeholder would differ from row to row, and no flag could mark it."""
    format = replace(dates.format, placeholders=_placeholders(dates.values))
    return format.measures(dates.column, dates.values)


def find_application_date(contents: Mapping[int, Content]) -> int | None:
    """The one column that could be the day of application, or None. If several could, the caller must say."""
    nearly = {
        k: days
        for k, content in contents.items()
        if isinstance(content, Measures) and content.format.kind == "date"
        if _could_be_application(days := without_placeholders(content).values)
    }
    complete = [days for days in nearly.values() if not days.has_nulls()]
    # A few gaps in the true column must not hand its place to a later one, such as the day of closing.
    found = [
        k
        for k, days in nearly.items()
        if not days.has_nulls() or any(not _is_later(days, than=other) for other in complete)
    ]
    if len(found) > 1:
        columns = [contents[k].column for k in found]
        raise InputError(
            f"{columns[0].source}: the day of application could be any of "
            f"{listed(repr(column.name) for column in columns)}, so give one as --date, or give --date none."
        )
    return next(iter(found), None)


def _is_later(days: pl.Series, *, than: pl.Series) -> bool:
    """Whether more of the days come later than slips would explain."""
    return (ages(than, days) < 0).sum() > _SLIPS * days.count()


def _could_be_application(times: pl.Series) -> bool:
    if times.null_count() > _FEW_GAPS * len(times):
        return False
    days = times.drop_nulls().floor()
    span = cast(float, days.max()) - cast(float, days.min())
    return span < _LONGEST_HISTORY and days.n_unique() >= FEWEST_PERIODS


def _check_no_strays(column: Column, days: Indices) -> None:
    """One 1900-01-01 would put a century of empty periods before the history."""
    early, late = np.quantile(days, [_SLIPS, 1 - _SLIPS], method="nearest")
    reach = 2 * (late - early) + 5 * _YEAR
    far = (days < early - reach) | (days > late + reach)
    if (stray := pl.Series(far | np.isin(days, _placeholders(pl.Series(days))))).any():
        flags = missing_flags(column.cells.filter(stray))
        raise column.fault(stray, f"is far from the other dates: correct it, or skip its row with {flags}")


def _suitable_unit(distinct: Indices, rows: int) -> Unit:
    """The month, unless it gives too few, too many or too thin periods. Never finer than the dates are."""
    units = list(PERIODS_A_YEAR)
    finest = max(k for k, unit in enumerate(units) if np.diff(_numbered(distinct, unit)).all())
    spans = [_span(distinct, unit) for unit in units]
    chosen = max(finest, units.index("month"))
    while chosen > finest and spans[chosen] < _SUITABLE_PERIODS.start:
        chosen -= 1
    most = min(_SUITABLE_PERIODS[-1], math.ceil(rows / _SUITABLE_ROWS))
    while chosen + 1 < len(units) and spans[chosen] > most and spans[chosen + 1] >= _SUITABLE_PERIODS.start:
        chosen += 1
    return units[chosen]


def _span(distinct: Indices, unit: Unit) -> int:
    return int(np.ptp(_numbered(distinct, unit))) + 1


def _numbered(days: Indices, unit: Unit) -> Indices:
    """Each day's period, counted from 1970. Weeks begin on Mondays."""
    if unit in _MONTHS:
        return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // _MONTHS[unit]
    return days if unit == "day" else (days - _FIRST_MONDAY) // 7


def _first_day(number: int, unit: Unit) -> date:
    return Calendar(date(1970, 1, 1 + _FIRST_MONDAY if unit == "week" else 1), unit).start(number)


def _whole(days: pl.Series) -> Indices:
    return days.floor().cast(pl.Int64).to_numpy()


@dataclass(frozen=True, eq=False)
class Rows:
    """`contents` are keyed by the column's index, and `date` is that of the day of application."""

    table: Table
    good: Mask
    contents: dict[int, Content]
    date: int | None = None
    timeline: Timeline | None = None


def read_rows(
    table: Table,
    good: Mask,
    request: Request,
    *,
    find_date: bool,
    period: Unit | None,
    dates: str | None,
    decimal: str | None,
) -> Rows:
    """The table has only rows with an outcome. If it is dated, those without a date are skipped."""
    needed = {*request.candidates, *(k for role, k in request.roles.items() if role in ("amount", "weight"))}
    if (date := request.roles.get("date")) is not None and holds_dates(table.column(date)):
        needed.add(date)
    if find_date:
        needed.update(k for k in request.spare - needed if holds_dates(table.column(k)))
    contents = read_contents(
        table, sorted(needed), categories=request.categories - {date}, dates=dates, decimal=decimal
    )
    if find_date:
        date = find_application_date({k: contents[k] for k in sorted(request.spare & needed)})
    if date is None:
        if period is not None:
            raise InputError(f"{table.source}: a --period needs the day of application, so give --date.")
        return Rows(table, good, contents)

    applied = contents.get(date)
    if not isinstance(applied, Measures) or applied.format.kind != "date":
        applied = _as_dates(table.column(date), dates)
    if not (dated := applied.values.is_not_null()).all():
        table, good = table.without(~dated.to_numpy(), "row{s} with no date"), good[dated.to_numpy()]
        if good.all() or not good.any():
            raise InputError(f"{table.source}, {applied.column.title}: good and bad rows both need dates.")
        applied = _some(applied, table.column(date), dated)
        contents = {
            k: Text(table.column(k)) if isinstance(content, Text) else _some(content, table.column(k), dated)
            for k, content in contents.items()
        }
    return Rows(table, good, contents, date, Timeline.of(applied, period))


def _as_dates(column: Column, convention: str | None) -> Measures:
    """A column that did not look like dates may still be years, or months such as 202301."""
    try:
        return Format("date", convention).read(column)
    except InputError:
        raise InputError(
            f"{column.source}, {column.title}: the day of application must be a date, such as 2023-01-31, "
            "31/01/2023, 202301 or 2023; if these are a spreadsheet's day numbers, format them as dates."
        ) from None


def _some(measures: Measures, column: Column, kept: pl.Series) -> Measures:
    return replace(measures, column=column, values=measures.values.filter(kept))
