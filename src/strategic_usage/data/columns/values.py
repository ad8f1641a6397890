"""Cells as numbers or dates, by either of the conventions for writing them."""

import math
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.columns import parsing
from strategic_usage.data.columns.text import Text
from strategic_usage.data.files.table import Column

Kind = Literal["number", "date"]
CONVENTIONS: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": ("day-first", "month-first")}

NO_DATE = [0.0, 999912.0, 999999.0, 99991231.0, 99999999.0]
"""What stands for a gap among dates that are written as numbers."""

_FEW_MONTHS = 6
_FEW_CODES = 12
_SAMPLE = 200
_MOST_FLAGS = 5
_AMBIGUOUS = {
    "number": "may have a decimal mark or a thousands mark, so give --decimal . or --decimal ,",
    "date": "may have the day or the month first, so give --dates day-first or --dates month-first",
}


@dataclass(frozen=True, eq=False)
class Readings:
    """A column of text, parsed by each of the two conventions for its kind."""

    text: Text
    kind: Kind
    by_convention: dict[str, pl.Series]

    @classmethod
    def of(cls, text: Text, kind: Kind) -> "Readings":
        return cls(text, kind, _parse(text.tidy, kind))

    @cached_property
    def proven(self) -> str | None:
        """The convention that reads more rows than the other."""
        (first, by_first), (second, by_second) = self.by_convention.items()
        lead = self.text.rows(by_first.is_not_null()) - self.text.rows(by_second.is_not_null())
        return first if lead > 0 else second if lead < 0 else None

    @cached_property
    def readable(self) -> pl.Series:
        first, second = self.by_convention.values()
        return first.is_not_null() | second.is_not_null()

    def fits(self) -> bool:
        """Whether the column is of this kind, give or take stray words, which are then errors."""
        text, others = self.text, self.text.present & ~self.readable
        values, words, word_rows = int(self.readable.sum()), int(others.sum()), text.rows(others)
        share = word_rows / max(text.rows(text.present), 1)
        scale_with_words = values <= _FEW_CODES and word_rows >= 2 * words and share >= 0.02  # 0, 1, 2, 3+
        lettered = others & text.tidy.str.contains(r"\d")  # Ticket numbers, some with letters.
        codes = lettered.sum() > _FEW_CODES and share >= 0.1
        if self.kind == "date" and _is_one_word_numbered(text.tidy.filter(self.readable)):
            return False
        return values > 0 and (not words or (values >= words and not scale_with_words and not codes))

    def values(self, convention: str | None) -> pl.Series:
        """A number for each spelling. Without a convention, both must agree."""
        text, (first, second) = self.text, self.by_convention.values()
        values = self.by_convention[convention] if convention else first
        if (stray := text.present & ~self.readable).any():
            raise _refusal(text, stray, f"is not a {self.kind}")
        if (odd := text.present & values.is_null()).any():
            raise _refusal(text, odd, f"is not written like the column's other {self.kind}s")
        if not convention and (unclear := (first != second).fill_null(False)).any():
            raise text.column.fault(text.where(unclear), _AMBIGUOUS[self.kind])
        if self.kind == "number":
            _check_one_unit(text, (values != 0).fill_null(False))
        return values


def is_typed(column: Column) -> bool:
    """Whether the source has already made numbers or dates of the cells."""
    return column.cells.dtype.is_numeric() or column.cells.dtype.is_temporal()


def typed_kind(column: Column) -> Kind:
    """Lengths of time and times of day are numbers."""
    return "date" if column.cells.dtype in (pl.Date, pl.Datetime) else "number"


def typed_values(column: Column) -> pl.Series:
    cells = column.cells
    if typed_kind(column) == "date":
        return cells.dt.epoch("us") / 86_400e6
    if cells.dtype.is_temporal():
        return cells.cast(pl.Duration("us")).dt.total_microseconds() / 86_400e6
    return cells.cast(pl.Float64)


def compact_dates(values: pl.Series) -> pl.Series | None:
    """Numbers such as 20230105, or 202301, as days since 1970 began, if every one of them is a date."""
    top = values.head(20)
    if not (top.is_in(NO_DATE) | top.is_between(190001, 209912) | top.is_between(19000101, 20991231)).all():
        return None
    values = values.set(values.is_in(NO_DATE).fill_null(False), None)
    if values.is_between(190001, 209912).all() and values.drop_nulls().n_unique() > _FEW_MONTHS:
        values = 100 * values + 1
    if not (values.count() and values.is_between(19000101, 20991231).all() and (values % 1 == 0).all()):
        return None
    days = values.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False).cast(pl.Float64)
    return days if days.count() == values.count() else None


def finite(column: Column, values: pl.Series) -> pl.Series:
    """`values` with NaN as missing. Infinity is an error."""
    if math.isfinite(values.sum()):
        return values
    if (infinite := values.is_infinite()).any():
        flags = missing_flags(column.cells.filter(infinite))
        raise column.fault(infinite, f"is not a finite number: if it stands for a gap, give {flags}")
    return values.fill_nan(None)


def is_constant(values: pl.Series) -> bool:
    """Whether the values that are present are all one. The first few usually tell."""
    return all(part.min() == part.max() for part in (values.head(100), values))


def missing_flags(cells: pl.Series) -> str:
    """The flags that would make gaps of these cells."""
    spellings = cells.cast(pl.String).str.replace_all(r"\s+", " ").str.strip_chars().unique().sort()
    flags = " ".join(f"--missing {shlex.quote(cell)}" for cell in spellings.head(_MOST_FLAGS))
    return flags if len(spellings) <= _MOST_FLAGS else f"{flags} and so on"


def recognise(text: Text) -> Readings | None:
    """The column as numbers or dates, or None if it holds words."""
    sample = text.tidy.filter(text.present).sort()
    sample = sample.gather_every(len(sample) // _SAMPLE + 1)
    if not sample.str.contains(r"\d").any():
        return None
    if len(sample) <= _FEW_CODES and sample.str.contains(parsing.TIME_UNIT).any():
        return None  # A short scale, such as 36 months and 60 months.
    for kind in CONVENTIONS:
        may_fit = len(text.tidy) <= _SAMPLE or any(v.count() for v in _parse(sample, kind).values())
        if may_fit and (readings := Readings.of(text, kind)).fits():
            return readings
    return None


def agreed(conventions: Iterable[str | None]) -> str | None:
    """The convention, if all that show one show the same."""
    shown = set(conventions) - {None}
    return shown.pop() if len(shown) == 1 else None


def _parse(text: pl.Series, kind: Kind) -> dict[str, pl.Series]:
    parse = parsing.numbers if kind == "number" else parsing.days
    text = parsing.without_unit(text) if kind == "number" else text
    return {convention: parse(text, convention) for convention in CONVENTIONS[kind]}


def _check_one_unit(text: Text, nonzero: pl.Series) -> None:
    percent = text.tidy.str.contains("%", literal=True)
    groups = sorted([percent & nonzero, ~percent & nonzero], key=text.rows)
    if groups[0].any():
        raise _refusal(text, groups[0], "is in a column that has % on only some numbers")
    signs = text.tidy.str.extract(r"(\p{Sc})")
    if len(currencies := signs.drop_nulls().unique().sort()) > 1:
        rarest = min((signs.eq_missing(sign) for sign in currencies), key=text.rows)
        raise _refusal(text, rarest, "is in a column that mixes currencies")


def _is_one_word_numbered(spellings: pl.Series) -> bool:
    """As in Gen 10 and Gen 11, which are no Italian Januaries."""
    words = spellings.str.extract(r"^(\p{L}+)\W?\d\d$")
    return not words.has_nulls() and words.n_unique() == 1


def _refusal(text: Text, spellings: pl.Series, problem: str) -> InputError:
    """The error for cells that cannot be read, with the flags that read the table as it is."""
    name = shlex.quote(text.column.name)
    return text.column.fault(
        text.where(spellings),
        f"{problem}: correct it, or give {missing_flags(text.spellings.filter(spellings))} for a gap, "
        f"--categories {name} for a column of categories, or --drop {name}",
    )
