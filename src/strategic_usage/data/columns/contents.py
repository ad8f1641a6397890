"""Reading a table's columns together, so that one column's dates or decimals settle another's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from strategic_usage.data.columns.values import (
    Kind,
    Readings,
    Text,
    agreed,
    compact_dates,
    finite,
    is_typed,
    recognise,
    typed_values,
)
from strategic_usage.data.files.table import Column, Table


@dataclass(frozen=True, eq=False)
class Measures:
    """A column of numbers or dates, with null where one is missing."""

    column: Column
    kind: Kind
    convention: str | None
    values: pl.Series


def read_contents(
    table: Table, indices: Iterable[int], *, dates: str | None, decimal: str | None
) -> dict[int, Measures | Text]:
    """A convention comes from the column itself, else the caller, else the other columns."""
    columns = {index: table.column(index) for index in indices}
    texts = {index: Text(column) for index, column in columns.items() if not is_typed(column)}
    readings = {index: found for index, text in texts.items() if (found := recognise(text))}
    shown = [(found.kind, found.proven) for found in readings.values()]
    shown.append(("number", table.decimal))
    usual = {
        kind: given or agreed(convention for of, convention in shown if of == kind)
        for kind, given in [("number", decimal), ("date", dates)]
    }

    def read(index: int) -> Measures | Text:
        column = columns[index]
        if index not in texts:
            kind: Kind = "date" if column.cells.dtype.is_temporal() else "number"
            return Measures(column, kind, usual[kind], finite(column, typed_values(column)))
        if not (found := readings.get(index)):
            return texts[index]
        convention = found.proven or usual[found.kind] or _customary(found, table.separator)
        return Measures(column, found.kind, convention, finite(column, found.values(convention)))

    return {index: _dated(read(index)) for index in columns}


def read_as(column: Column, kind: Kind, convention: str | None) -> pl.Series:
    """The values of a column whose kind is already known."""
    if is_typed(column) and column.cells.dtype.is_temporal() == (kind == "date"):
        values = typed_values(column)
    else:
        cells = column.cells.cast(pl.String).str.strip_suffix(".0") if is_typed(column) else column.cells
        found = Readings.of(Text(replace(column, cells=cells)), kind)
        values = found.values(found.proven or convention or _customary(found, None))
    return _without_never(finite(column, values)) if kind == "date" else finite(column, values)


def _dated(content: Measures | Text) -> Measures | Text:
    if isinstance(content, Text):
        return content
    days = content.values if content.kind == "date" else compact_dates(content.values)
    if days is None:
        return content
    convention = content.convention if content.kind == "date" else None
    return Measures(content.column, "date", convention, _without_never(days))


def _without_never(days: pl.Series) -> pl.Series:
    """Databases write the year 9999, or 1, where there is no date."""
    return days.set(~days.is_between(-300_000, 300_000).fill_null(True), None)


def _customary(found: Readings, separator: str | None) -> str | None:
    """Files with decimal commas use these separators; elsewhere 1.234 means what it does in Python."""
    if found.kind == "date" or separator in (";", "\t", "|"):
        return None
    return "." if separator == "," or not found.text.tidy.str.contains(",", literal=True).any() else None
