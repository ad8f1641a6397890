"""What each column holds. They are read together, so that one's dates or decimals settle another's."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from strategic_usage.data.columns import centuries, headings, parsing
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.values import (
    NO_DATE,
    Kind,
    Readings,
    agreed,
    compact_dates,
    finite,
    is_typed,
    recognise,
    typed_kind,
    typed_values,
)
from strategic_usage.data.files.table import Column, Table

_ROWS_FOR_EACH_CODE = 3
_FEW_CODES = 30
_MOST_DAYS = 300_000  # From 1970. Databases write the year 9999, or 1, where there is no date.


@dataclass(frozen=True)
class Format:
    """How a column's numbers or dates are written, so that new rows are read alike."""

    kind: Kind
    convention: str | None = None
    last_year: int | None = None  # Two-digit years lie in the hundred that end with this one.
    placeholders: tuple[float, ...] = ()  # Days that stand for a gap.

    def read(self, column: Column) -> "Measures":
        if is_typed(column) and typed_kind(column) == self.kind:
            return self.measures(column, typed_values(column))
        cells = column.cells.cast(pl.String).str.strip_suffix(".0") if is_typed(column) else column.cells
        if self.kind == "date":
            cells = cells.cast(pl.String)
            cells = cells.set(cells.cast(pl.Float64, strict=False).is_in(NO_DATE).fill_null(False), None)
        found = Readings.of(Text(replace(column, cells=cells)), self.kind)
        convention = found.proven or self.convention or _customary(found, None)
        return _parsed(found, replace(self, convention=convention))

    def measures(self, column: Column, values: pl.Series) -> "Measures":
        values = finite(column, values)
        if self.kind == "date":
            no_date = (values.abs() > _MOST_DAYS) | values.floor().is_in(list(self.placeholders))
            values = values.set(no_date.fill_null(False), None)
        return Measures(column, self, values)


@dataclass(frozen=True, eq=False)
class Measures:
    """A column of numbers, or of dates as days since 1970, with null where one is missing."""

    column: Column
    format: Format
    values: pl.Series


Content = Measures | Text


def read_contents(
    table: Table,
    indices: Iterable[int],
    *,
    dates: str | None,
    decimal: str | None,
    categories: Collection[int] = (),
) -> dict[int, Content]:
    """A convention comes from the column itself, else the caller, else the other columns."""
    columns = {index: table.column(index) for index in indices}
    texts = {k: Text(column) for k, column in columns.items() if k in categories or not is_typed(column)}
    readings = {k: found for k, text in texts.items() if k not in categories and (found := recognise(text))}
    shown = [(found.kind, found.proven) for found in readings.values()]
    shown.append(("number", table.decimal))
    usual = {
        kind: given or agreed(convention for of, convention in shown if of == kind)
        for kind, given in [("number", decimal), ("date", dates)]
    }

    def read(index: int) -> Content:
        column = columns[index]
        if index not in texts:
            kind = typed_kind(column)
            return _reconsidered(Format(kind, usual[kind]).read(column))
        if not (found := readings.get(index)) or _has_padded_codes(found.text) or _has_mixed_codes(found):
            return texts[index]
        convention = found.proven or usual[found.kind] or _customary(found, table.separator)
        return _reconsidered(_parsed(found, Format(found.kind, convention)))

    return {index: read(index) for index in columns}


def holds_dates(column: Column) -> bool:
    if is_typed(column):
        return typed_kind(column) == "date" or compact_dates(typed_values(column)) is not None
    found = recognise(Text(column))
    return found is not None and found.kind == "date"


def _parsed(found: Readings, format: Format) -> Measures:
    text, values, last_year = found.text, found.values(format.convention), format.last_year
    if found.kind == "date" and (short := parsing.has_short_year(text.tidy) & text.present).any():
        last_year = last_year or centuries.last_year(values.filter(short))
        values = centuries.ending_in(last_year, values).zip_with(short, values)
    return replace(format, last_year=last_year).measures(text.column, text.spread(values))


def _reconsidered(measures: Measures) -> Content:
    """Whole numbers may be dates, such as 20230105 or 202301, or codes."""
    column, values = measures.column, measures.values
    if measures.format.kind == "date":
        return measures
    if (days := compact_dates(values)) is not None:
        return Measures(column, Format("date"), days)
    if headings.names_a_code(column) and (values == values.floor()).all() and _repeat(values.drop_nulls()):
        return Text(column)
    return measures


def _has_padded_codes(text: Text) -> bool:
    """Digits of one width that repeat, some with a zero in front. Many, mostly so, are padded quantities."""
    spellings = text.tidy.filter(text.present)
    padded = text.rows(text.tidy.str.contains(r"^0\d"))
    return (
        padded > 0
        and (len(spellings) <= _FEW_CODES or 2 * padded < text.rows(text.present))
        and spellings.str.contains(r"^\d+$").all()
        and spellings.str.len_chars().n_unique() == 1
        and _repeat(text.column.cells.drop_nulls())
    )


def _has_mixed_codes(found: Readings) -> bool:
    """Under a name like `zip`, a cell such as K1A 0B1 among the digits is one more code, and no mistake."""
    text = found.text
    has_words = (text.present & ~found.readable).any()
    return found.kind == "number" and has_words and headings.names_a_code(text.column)


def _repeat(values: pl.Series) -> bool:
    return _ROWS_FOR_EACH_CODE * values.n_unique() <= len(values)


def _customary(found: Readings, separator: str | None) -> str | None:
    """Files with decimal commas use these separators; elsewhere 1.234 means what it does in Python."""
    if found.kind == "date" or separator in (";", "\t", "|"):
        return None
    return "." if separator == "," or not found.text.tidy.str.contains(",", literal=True).any() else None
