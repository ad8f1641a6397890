"""The day of application: which column has it, which of its dates are strays, and each row's period."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.history import FEWEST_PERIODS
from strategic_usage.core.limits import MOST_PERIODS
from strategic_usage.core.origin import PERIODS_A_YEAR, Calendar, LastEvent, Unit
from strategic_usage.data import parsing
from strategic_usage.data.columns import Content, Format, Measures, Text, typed_kind
from strategic_usage.data.table import Column

_YEAR = PERIODS_A_YEAR["day"]
_LONGEST_HISTORY = 30 * _YEAR
_SUITABLE_PERIODS = range(12, 181)
_SUITABLE_ROWS = 20  # In the average period.
_SLIPS = 0.01  # The share of a column's dates that may be mistakes.
_FEW_MISSING = 0.1
_PLACEHOLDER_DISTANCE = 11 * _YEAR
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FIRST_MONDAY = 4  # Days since 1970.

_AN_END = re.compile(r"clos|matur|settle|default|charge|writ|(^|[\W_])(end|last)", re.IGNORECASE)
_MISSED_ROWS = 12  # A stretch without rows is no chance if it would usually hold this many.
_MISSED_FOR_EACH_STRAY, _MISSED_EVENTS = 10, 20
_JUST_BEGUN, _STRAGGLERS = 0.25, 0.001  # Shares of the usual volume, and of all rows.
_LONG_WEEKEND, _MONTH, _SHORT_HISTORY = 4, 30, 240  # In days.


@dataclass(frozen=True)
class Counted(Format):
    """Dates that are written as a count: `per_day` to a day, and `zero` as 1970 began.

    If they are the table's own `period_numbers`, they are no dates at all, and each stands in for a day.
    """

    per_day: float = 1
    zero: float = 0
    period_numbers: bool = False

    def read(self, column: Column) -> Measures:
        counts = Format("number", self.convention).read(column).values
        return self.measures(column, (counts - self.zero) / self.per_day)


_COUNTS = {  # By the range of a column's median.
    (0, 999): Counted("date", period_numbers=True),
    (20_000, 60_000): Counted("date", zero=25_569),  # A spreadsheet's days.
    (1e8, 1e10): Counted("date", per_day=86_400),  # Unix seconds.
    (1e11, 1e13): Counted("date", per_day=86_400_000),  # Unix milliseconds.
}


class Timeline:
    """The rows' `days` of application, of which none is missing, and their `periods`.

    Attributes:
        unit: The length of a period: as asked, or else one that suits. A day if the table numbers its own.
        guessed: Whether a unit other than the month was chosen unasked.
        first: Period 0, counted from 1970.
    """

    def __init__(self, applied: Measures, asked: Unit | None) -> None:
        self.applied, self.days = applied, whole_days(applied.values)
        distinct, where = _tally(self.days)[0], applied.column.place
        is_numbered = isinstance(applied.format, Counted) and applied.format.period_numbers
        if is_numbered and asked:
            raise InputError(f"{where}: these are the periods' own numbers, so leave --period out.")
        unit: Unit = "day" if is_numbered else asked or _suitable_unit(distinct, len(self.days))
        if (filled := len(np.unique(_numbered(distinct, unit)))) < FEWEST_PERIODS:
            way_on = "give a shorter --period" if filled < len(distinct) else "leave --date out"
            spanned = counted(filled, ("period" if is_numbered else unit) + "{s}")
            raise InputError(
                f"{where}: the dates fall in only {spanned}, and a replay needs {FEWEST_PERIODS} periods, "
                f"to learn from some and be tested on later ones, so {way_on}."
            )
        if _span(distinct, unit) > MOST_PERIODS:
            raise InputError(f"{where}: over {MOST_PERIODS:,} {unit}s, so give a longer --period.")
        numbers = _numbered(np.arange(distinct[0], distinct[-1] + 1), unit)
        self.unit, self.guessed = unit, asked is None and not is_numbered and unit != "month"
        self.first, self.periods = int(numbers[0]), (numbers - numbers[0])[self.days - distinct[0]]
        first_day = _first_days(numbers[0], unit).astype("datetime64[D]").item()
        self.calendar = None if is_numbered else Calendar(first_day, unit)

    def periods_of(self, days: Indices) -> Indices:
        return _numbered(days, self.unit) - self.first

    def is_before(self, other: Measures) -> bool:
        return _is_later(other.values, than=self.applied.values)

    def wait(self, later: Measures, rows: Mask) -> float | None:
        """The periods until nine in ten of these rows have their later date, if any has one."""
        age = ages(self.applied.values, later.values).filter(pl.Series(rows)).quantile(0.1, "lower")
        return None if age is None else max(0.0, -age * PERIODS_A_YEAR[self.unit] / _YEAR)

    def last_event(self, later: Measures) -> LastEvent | None:
        """The day on which later dates break off, if the usual waits would take many past it.

        A day of payout, which follows every application in full, says nothing of the extract.
        """
        body = without_strays(whole_days(later.values.drop_nulls()))
        days = whole_days(later.values.fill_null(body.stop))
        is_dated = (days >= body.start) & (days < body.stop)
        applied, dated = self.days[is_dated], days[is_dated]
        share_within = np.bincount(np.maximum(dated - applied, 0)).cumsum() / len(dated)
        if (1 - share_within.take(body[-1] - applied, mode="clip")).sum() < _MISSED_EVENTS:
            return None
        oldest = applied <= np.quantile(applied, 0.25)  # They have had the longest to close.
        term = int(np.quantile(self.periods_of(dated[oldest]) - self.periods_of(applied[oldest]), 0.9))
        # An open loan has no date, or a fresh one, as of its last payment.
        is_open = days[self.periods >= self.periods_of(np.array(body[-1])) - term] >= body[-1] - _MONTH
        precision = _precision(_tally(dated)[0])  # A date may stand for its whole month.
        last = (_first_days(_numbered(dated.max(), precision) + 1, precision) - 1).astype("datetime64[D]")
        return LastEvent(later.column.name, last.item(), 0 if 2 * is_open.sum() > len(is_open) else term)

    def covered(self, periods: int) -> tuple[Floats, float]:
        """The share of each period's days that the table covers, and of a year that is no gap in every year.

        A gap holds a whole month, or in a short history a week, so that weekends and holidays are none.
        """
        distinct = _tally(self.days)[0]
        start, stop = _first_days(self.first + np.array([0, periods]), self.unit)
        is_numbered = self.calendar is None
        precision = "day" if is_numbered else _precision(distinct)  # A date may stand for its whole month.
        stands_for = _numbered(distinct, precision)
        lows = np.r_[start, _first_days(stands_for + 1, precision)]
        highs = np.r_[_first_days(stands_for, precision), stop]
        whole: Unit = "day" if is_numbered else "week" if np.ptp(distinct) < _SHORT_HISTORY else "month"
        is_long = _numbered(highs, whole) - _numbered(lows - 1, whole) > 1
        is_long[[0, -1]] = (highs - lows)[[0, -1]] > _LONG_WEEKEND
        is_unusual = highs - lows >= np.median((highs - lows)[1:-1]) + 1
        missed_rows = (highs - lows) * len(self.days) / (lows[-1] - highs[0])
        is_gap = is_long & is_unusual & (missed_rows >= _MISSED_ROWS)
        is_covered = np.ones(stop - start)
        for low, high in zip(lows[is_gap], highs[is_gap], strict=True):
            is_covered[low - start : high - start] = 0
        days = np.arange(start, stop)
        period, in_year = self.periods_of(days), days - _first_days(_numbered(days, "year"), "year")
        covered = np.bincount(period, is_covered) / np.bincount(period)
        covered[-1] += max(lows[-1] - stop, 0) / np.bincount(period)[-1]  # The last date may stand for more.
        # Dates that only name their month do not show that the last has just begun, but its volume does.
        rows = np.bincount(self.periods)
        tail = min(int(rows.cumsum().searchsorted((1 - _STRAGGLERS) * rows.sum())) + 1, len(rows) - 1)
        usual = np.median(rows[:tail][-FEWEST_PERIODS:])
        if usual >= _MISSED_ROWS and rows[tail:].sum() < _JUST_BEGUN * usual:
            covered[tail : len(rows)] = np.minimum(covered[tail : len(rows)], rows[tail:] / usual)
        off_season = np.sum((np.bincount(in_year) > 1) & (np.bincount(in_year, is_covered) == 0))
        return covered, float(1 - off_season / _YEAR) if off_season > _MONTH / 2 else 1.0


def find_application_date(contents: Mapping[int, Content]) -> int | None:
    """The one column that could be the day of application, or None. If several could, the caller must say."""
    nearly = {
        k: content.values
        for k, content in contents.items()
        if isinstance(content, Measures) and content.format.kind == "date"
        if _could_be_application(content.values)
    }
    complete = [days for days in nearly.values() if not days.has_nulls()]

    def is_open(k: int) -> bool:
        is_later = [_is_later(nearly[k], than=other) for other in complete]
        if nearly[k].has_nulls():  # A few gaps in the true column must not hand its place to a later one.
            return not all(is_later)
        return not (any(is_later) and _AN_END.search(contents[k].column.name))

    found = list(filter(is_open, nearly))
    if len(found) > 1:
        columns = [contents[k].column for k in found]
        raise InputError(
            f"{columns[0].source}: the day of application could be any of "
            f"{listed(repr(column.name) for column in columns)}, so give one as --date, or give --date none."
        )
    return next(iter(found), None)


def read_days(column: Column, order: str | None, decimal: str | None) -> Measures:
    """Read a column that the caller names as the date, though it does not look like one."""
    with suppress(InputError):
        numbers = Format("number", decimal).read(column).values
        middle = cast(float, numbers.median()) if numbers.count() else math.nan
        for (low, high), format in _COUNTS.items():
            if low <= middle <= high and (not format.period_numbers or (numbers % 1 == 0).all()):
                return replace(format, convention=decimal).read(column)
    with suppress(InputError):
        return Format("date", order).read(column)
    raise InputError(
        f"{column.place}: the day of application must be a date, such as 2023-01-31, "
        "31/01/2023, 202301 or 2023, a spreadsheet's day number, Unix seconds, or a period's number."
    )


def legible_days(column: Column, format: Format) -> pl.Series:
    """Read the days of cells that may hold anything, such as remarks. What is no date is null."""
    if (kind := typed_kind(column)) == "date" or (kind and isinstance(format, Counted)):
        return format.read(column).values
    text = Text(column)
    if isinstance(format, Counted):
        days = (parsing.numbers(text.words, format.convention or ".") - format.zero) / format.per_day
    else:
        days = parsing.days(text.words, format.convention or "day-first")
    if format.last_year:
        days = parsing.ending_in(format.last_year, days).zip_with(parsing.has_short_year(text.words), days)
    return format.measures(column, text.spread(days)).values


def without_strays(days: Indices) -> range:
    """The days from the first to the last that are no strays.

    Strays lie beyond an empty stretch that would usually hold many times as many rows as they are.
    """
    distinct, rows = _tally(days)
    return range(_first_in_body(distinct, rows), 1 - _first_in_body(-distinct[::-1], rows[::-1]))


def without_placeholders(dates: Measures) -> Measures:
    """Make a missing value of the first or last day, if it is over a decade from the next, as 1900-01-01 is.

    As an age it would differ from row to row, and no flag could mark it.
    """
    distinct = _tally(whole_days(dates.values.drop_nulls()))[0]
    ends = [distinct[:2], distinct[:-3:-1]] if len(distinct) > FEWEST_PERIODS else []
    placeholders = tuple(float(end) for end, beside in ends if abs(end - beside) > _PLACEHOLDER_DISTANCE)
    return replace(dates.format, placeholders=placeholders).measures(dates.column, dates.values)


def equal_stretches(periods: Indices, count: int) -> Indices:
    """The first periods of up to `count` stretches of time that hold about as many of these rows each."""
    return np.unique(np.quantile(periods, np.arange(count) / count, method="lower"))


def ages(applied: pl.Series, dates: pl.Series) -> pl.Series:
    """Whole days from each date to the application."""
    return applied.floor() - dates.floor()


def whole_days(days: pl.Series) -> Indices:
    return days.floor().cast(pl.Int64).to_numpy()


def _is_later(days: pl.Series, *, than: pl.Series) -> bool:
    """Whether more of the days come later than slips would explain."""
    return (ages(than, days) < 0).sum() > _SLIPS * days.count()


def _could_be_application(times: pl.Series) -> bool:
    if times.null_count() > _FEW_MISSING * len(times):
        return False
    days = whole_days(times.drop_nulls())
    body, (distinct, rows) = without_strays(days), _tally(days)
    rows = rows[(distinct >= body.start) & (distinct < body.stop)]
    is_nearly_all = rows.sum() >= (1 - _FEW_MISSING) * len(times)
    return bool(len(body) < _LONGEST_HISTORY and len(rows) >= FEWEST_PERIODS and is_nearly_all)


def _tally(days: Indices) -> tuple[Indices, Indices]:
    """The distinct days in order, and the rows of each. Counting is much quicker than sorting."""
    earliest = days.min() if len(days) else 0
    rows = np.bincount(days - earliest)
    return np.flatnonzero(rows) + earliest, rows[rows > 0]


def _first_in_body(distinct: Indices, rows: Indices) -> int:
    """The first day after the strays at the start, if there are any."""
    up_to = rows.cumsum()
    late = int(up_to.searchsorted(0.9 * up_to[-1]))  # There may be strays at the other end too.
    early = np.arange(max(late - 1, 0))
    body = distinct[late] - distinct[early + 1]
    empty, spacing = np.diff(distinct)[early], np.median(np.diff(distinct)) if len(early) else 0
    missed = empty * (up_to[late] - up_to[early + 1]) / body
    is_stray = (
        (2 * up_to[early] < up_to[-1])
        & (empty >= np.maximum(3 * spacing, np.minimum(2 * _MONTH, body / 2)))
        & (missed >= _MISSED_FOR_EACH_STRAY * up_to[early])
    )
    return int(distinct[early[is_stray].max(initial=-1) + 1])


def _precision(distinct: Indices) -> Unit:
    """The longest unit that tells all these days apart."""
    return [unit for unit in PERIODS_A_YEAR if np.diff(_numbered(distinct, unit)).all()][-1]


def _suitable_unit(distinct: Indices, rows: int) -> Unit:
    """The month, unless it gives too few, too many or too thin periods. Never finer than the dates are."""
    units = list(PERIODS_A_YEAR)
    finest = units.index(_precision(distinct))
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


def _first_days(numbers: Indices, unit: Unit) -> Indices:
    """The first day of each period, both counted from 1970."""
    if unit in _MONTHS:
        return (numbers * _MONTHS[unit]).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return numbers if unit == "day" else 7 * numbers + _FIRST_MONDAY
