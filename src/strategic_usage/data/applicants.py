"""The rows that become users: what their columns hold and, in a dated table, when they applied."""

from dataclasses import dataclass, replace

import polars as pl

from strategic_usage.core.arrays import Mask
from strategic_usage.core.calendar import Unit
from strategic_usage.core.errors import InputError
from strategic_usage.data.columns.contents import Content, Format, Measures, holds_dates, read_contents
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.timeline import Timeline, find_application_date
from strategic_usage.data.files.table import Column, Table
from strategic_usage.data.request import Request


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
