"""What each column holds: numbers, dates or categories."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data import parsing
from strategic_usage.data.table import Column, Table

Kind = Literal["number", "date"]
CONVENTIONS: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": ("day-first", "month-first")}
_AMBIGUOUS = {
    "number": "may have a decimal mark or a thousands mark, so give --decimal . or --decimal ,",
    "date": "may have the day or the month first, so give --dates day-first or --dates month-first",
}

_NO_DATE = [0.0, 999912.0, 999999.0, 99991231.0, 99999999.0]  # Gaps among dates that are written as numbers.
_MOST_DAYS = 300_000  # From 1970. Databases write the year 9999, or 1, where there is no date.
_FEW_MONTHS = 6
_FEW_CODES = 12
_FEW_PADDED = 30
_ROWS_FOR_EACH_CODE = 3
_SAMPLE = 200
_MOST_FLAGS = 5

_IDENTIFIER = re.compile(
    r"(^|[\W_])(id|uuid|guid)($|[\W_])|[\W_](no|nr|num|number|key|ref)\.?$"
    r"|^(index|idx|key|no\.?|nr|#|row|rownames|unnamed: \d+|__index_level_\d+__)$"
    r"|(nummer|numero|número)$|^(account|acct|iban|phone|telephone|mobile|ssn|e-?mail)$"
    r"|^(account|application|case|client|customer|loan|member|order|passenger|row|transaction|user)"
    r"(id|number)$"
)
_QUANTITY = re.compile(r"(^|[\W_])(age|days|months|years|amount|amt|count|cnt|score)($|[\W_])")
_CODE = re.compile(
    r"(^|[\W_])((zip|post|postal)?code|cd|(zip|sic|naics|nace)\d?|plz|mcc|id)$"
    r"|^(branch|county|dealer|district|industry|occupation|product|province|purpose|region|sector|state)$"
)


def names_an_identifier(column: Column) -> bool:
    """Whether the name is like `customer_id`, and not like `days_since_id_change` or `id_score`."""
    return _matches(_IDENTIFIER, column) and (_matches(_CODE, column) or not _matches(_QUANTITY, column))


def _matches(pattern: re.Pattern[str], column: Column) -> bool:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().strip() for name in column.heading)
    return any(map(pattern.search, spaced))


class Text:
    """A column's distinct spellings, so that each is parsed once however often it occurs."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._cells = column.cells.cast(pl.String) if column.cells.dtype == pl.Null else column.cells
        tally = self._cells.alias("cell").value_counts()
        self.spellings, self.counts = tally["cell"], tally["count"].cast(pl.Int64)
        self.tidy = parsing.tidy(self.spellings).fill_null("")

    @cached_property
    def words(self) -> pl.Series:
        """The category of each spelling; empty if missing."""
        gaps = self._plain.is_in(parsing.MISSING)
        # Where gaps are spelled otherwise, NA is North America or Namibia.
        other_gaps = gaps & (self._plain != "na")
        return self._plain.set(other_gaps if other_gaps.any() else gaps, "")

    @cached_property
    def present(self) -> pl.Series:
        """Which spellings are no gap in a column of numbers or dates."""
        return ~self.tidy.is_in(parsing.NO_VALUE)

    @cached_property
    def _plain(self) -> pl.Series:
        return parsing.with_point(self.tidy)

    def codes(self, words: Sequence[str]) -> pl.Series:
        """For each row, the place of its category among `words`, or -1."""
        exact = {word: place for place, word in enumerate(words)}
        # A frame of new rows may hold the code 06378 as the number 6378.
        unpadded = {word.lstrip("0") or "0": place for word, place in exact.items() if word.isdecimal()}
        places = dict.fromkeys(parsing.MISSING, exact.get("", -1)) | unpadded | exact
        return self.spread(self._plain.replace_strict(places, default=-1, return_dtype=pl.Int64))

    def spread(self, values: pl.Series) -> pl.Series:
        """From a value for each spelling to a value for each row."""
        if self._cells.is_empty():
            return values
        return self._cells.replace_strict(self.spellings, values, return_dtype=values.dtype)

    def where(self, spellings: pl.Series) -> pl.Series:
        """From some of the spellings to the rows that have them."""
        return self._cells.is_in(self.spellings.filter(spellings).implode(), nulls_equal=True)

    def sizes(self, words: pl.Series) -> dict[str, int]:
        """The number of rows for each of the spellings' `words`, in sorted order."""
        tally = pl.DataFrame({"word": words, "rows": self.counts})
        return dict(tally.group_by("word").sum().sort("word").rows())

    def names(self, words: pl.Series) -> dict[str, str]:
        """The commonest spelling of each of the spellings' `words`."""
        spelled = parsing.with_point(self.spellings.cast(pl.String).str.strip_chars())
        tally = pl.DataFrame({"word": words, "name": spelled, "count": self.counts})
        commonest = tally.sort("count", "name", descending=[True, False]).unique("word", keep="first")
        return dict(commonest.drop("count").rows())

    def rows(self, spellings: pl.Series) -> int:
        return int(self.counts.filter(spellings).sum())


class Readings:
    """A column of text, parsed by each of the two conventions for its kind. Neither reads its `strays`."""

    def __init__(self, text: Text, kind: Kind) -> None:
        self.text, self.kind, self.by_convention = text, kind, _parse(text.tidy, kind)
        first, second = self.by_convention.values()
        self.readable = first.is_not_null() | second.is_not_null()
        self.strays = text.present & ~self.readable

    @cached_property
    def proven(self) -> str | None:
        """The convention that reads more rows than the other."""
        (first, by_first), (second, by_second) = self.by_convention.items()
        lead = self.text.rows(by_first.is_not_null()) - self.text.rows(by_second.is_not_null())
        return first if lead > 0 else second if lead < 0 else None

    def fits(self) -> bool:
        """Whether the column is of this kind, give or take stray words, which are then errors."""
        text, strays = self.text, self.strays
        values, words, word_rows = int(self.readable.sum()), int(strays.sum()), text.rows(strays)
        share = word_rows / max(text.rows(text.present), 1)
        scale_with_words = values <= _FEW_CODES and word_rows >= 2 * words and share >= 0.02  # 0, 1, 2, 3+
        lettered = strays & text.tidy.str.contains(r"\d")  # Ticket numbers, some with letters.
        codes = lettered.sum() > _FEW_CODES and share >= 0.1
        if self.kind == "date" and _is_one_word_numbered(text.tidy.filter(self.readable)):
            return False
        return values > 0 and (not words or (values >= words and not scale_with_words and not codes))

    def values(self, convention: str | None) -> pl.Series:
        """Give each spelling its number, or refuse the column. Without a convention, both must agree."""
        text, (first, second) = self.text, self.by_convention.values()
        values = self.by_convention[convention] if convention else first
        if self.strays.any():
            raise _refusal(text, self.strays, f"is not a {self.kind}")
        if (odd := text.present & values.is_null()).any():
            raise _refusal(text, odd, f"is not written like the column's other {self.kind}s")
        if not convention and (unclear := (first != second).fill_null(False)).any():
            raise text.column.fault(text.where(unclear), _AMBIGUOUS[self.kind])
        if self.kind == "number":
            _check_one_unit(text, (values != 0).fill_null(False))
        return values


def typed_kind(column: Column) -> Kind | None:
    """Whether the source made dates or numbers of the cells, if either. Other times count as numbers."""
    dtype = column.cells.dtype
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if dtype.is_numeric() or dtype.is_temporal() else None


def typed_values(column: Column) -> pl.Series:
    """Typed cells as numbers, with times in days."""
    cells = column.cells
    if typed_kind(column) == "date":
        return cells.dt.epoch("us") / 86_400e6
    if cells.dtype.is_temporal():
        return cells.cast(pl.Duration("us")).dt.total_microseconds() / 86_400e6
    return cells.cast(pl.Float64)


def compact_dates(values: pl.Series) -> pl.Series | None:
    """Numbers such as 20230105, or 202301, as days since 1970 began, if every one of them is a date."""
    top = values.head(20)
    if not (top.is_in(_NO_DATE) | top.is_between(190001, 209912) | top.is_between(19000101, 20991231)).all():
        return None
    values = values.set(values.is_in(_NO_DATE).fill_null(False), None)
    if values.is_between(190001, 209912).all() and values.drop_nulls().n_unique() > _FEW_MONTHS:
        values = 100 * values + 1
    if not (values.count() and values.is_between(19000101, 20991231).all() and (values % 1 == 0).all()):
        return None
    days = values.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False).cast(pl.Float64)
    return days if days.count() == values.count() else None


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
        if may_fit and (readings := Readings(text, kind)).fits():
            return readings
    return None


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
    """Whether all are one word and a number, as Gen 10 and Gen 11, which are no Italian Januaries."""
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


@dataclass(frozen=True)
class Format:
    """How a column's numbers or dates are written, so that new rows are read alike."""

    kind: Kind
    convention: str | None = None
    last_year: int | None = None  # Two-digit years lie in the hundred that end with this one.
    placeholders: tuple[float, ...] = ()  # Days that stand for a gap.

    def read(self, column: Column) -> "Measures":
        """Read a column that is known to be of this kind."""
        if typed_kind(column) == self.kind:
            return self.measures(column, typed_values(column))
        cells = column.cells.cast(pl.String).str.strip_suffix(".0") if typed_kind(column) else column.cells
        if self.kind == "date":
            cells = cells.cast(pl.String)
            cells = cells.set(cells.cast(pl.Float64, strict=False).is_in(_NO_DATE).fill_null(False), None)
        found = Readings(Text(replace(column, cells=cells)), self.kind)
        convention = found.proven or self.convention or _customary(found, None)
        return _parsed(found, replace(self, convention=convention))

    def measures(self, column: Column, values: pl.Series) -> "Measures":
        """Make gaps of NaN and of placeholders among dates, and refuse infinity."""
        if not math.isfinite(values.sum()):
            if (infinite := values.is_infinite()).any():
                flags = missing_flags(column.cells.filter(infinite))
                raise column.fault(infinite, f"is not a finite number: if it stands for a gap, give {flags}")
            values = values.fill_nan(None)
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
    """Read columns as numbers, dates or categories.

    A convention, such as the decimal mark, comes from the column itself, else the caller, else the others.
    """
    columns = {index: table.column(index) for index in indices}
    texts = {k: Text(column) for k, column in columns.items() if k in categories or not typed_kind(column)}
    readings = {k: found for k, text in texts.items() if k not in categories and (found := recognise(text))}
    usual = {"number": decimal, "date": dates}
    for kind, typed in [("number", table.decimal), ("date", None)]:
        shown = {typed, *(found.proven for found in readings.values() if found.kind == kind)} - {None}
        usual[kind] = usual[kind] or (shown.pop() if len(shown) == 1 else None)

    def read(index: int) -> Content:
        column = columns[index]
        if index not in texts and (kind := typed_kind(column)):
            return _reconsidered(Format(kind, usual[kind]).read(column))
        if not (found := readings.get(index)) or _has_padded_codes(found.text):
            return texts[index]
        if found.kind == "number" and found.strays.any() and _matches(_CODE, column):
            return texts[index]  # The words are more codes, as K1A 0B1 is under a name like `zip`.
        convention = found.proven or usual[found.kind] or _customary(found, table.separator)
        return _reconsidered(_parsed(found, Format(found.kind, convention)))

    return {index: read(index) for index in columns}


def holds_dates(column: Column) -> bool:
    if typed_kind(column):
        return typed_kind(column) == "date" or compact_dates(typed_values(column)) is not None
    found = recognise(Text(column))
    return found is not None and found.kind == "date"


def _parsed(found: Readings, format: Format) -> Measures:
    text, values, last_year = found.text, found.values(format.convention), format.last_year
    if found.kind == "date" and (short := parsing.has_short_year(text.tidy) & text.present).any():
        last_year = last_year or parsing.last_year(values.filter(short))
        values = parsing.ending_in(last_year, values).zip_with(short, values)
    return replace(format, last_year=last_year).measures(text.column, text.spread(values))


def _reconsidered(measures: Measures) -> Content:
    """Take whole numbers for dates, such as 20230105 or 202301, or for codes, if they look like them."""
    column, values = measures.column, measures.values
    if measures.format.kind == "date":
        return measures
    if (days := compact_dates(values)) is not None:
        return Measures(column, Format("date"), days)
    if _matches(_CODE, column) and (values == values.floor()).all() and _repeat(values.drop_nulls()):
        return Text(column)
    return measures


def _has_padded_codes(text: Text) -> bool:
    """Whether the cells are codes such as 06378. Many values, mostly after a zero, are padded quantities."""
    spellings = text.tidy.filter(text.present)
    padded = text.rows(text.tidy.str.contains(r"^0\d"))
    return (
        padded > 0
        and (len(spellings) <= _FEW_PADDED or 2 * padded < text.rows(text.present))
        and spellings.str.contains(r"^\d+$").all()
        and spellings.str.len_chars().n_unique() == 1
        and _repeat(text.column.cells.drop_nulls())
    )


def _repeat(values: pl.Series) -> bool:
    return _ROWS_FOR_EACH_CODE * values.n_unique() <= len(values)


def _customary(found: Readings, separator: str | None) -> str | None:
    """Assume a decimal point, unless the file or the column looks as if it could have decimal commas."""
    if found.kind == "date" or separator in (";", "\t", "|"):
        return None
    return "." if separator == "," or not found.text.tidy.str.contains(",", literal=True).any() else None


def with_gaps(table: Table, indices: Iterable[int], missing: Sequence[str]) -> Table:
    """The table, with each cell of these columns emptied if it is one of `missing`."""
    if not missing:
        return table
    wanted = parsing.canonical(parsing.tidy(pl.Series(missing)))
    emptied = [
        pl.when(~_is_any_of(column, wanted).fill_null(False)).then(pl.nth(index)).alias(column.cells.name)
        for index in indices
        for column in [table.column(index)]
    ]
    return replace(table, frame=table.frame.with_columns(emptied))


def _is_any_of(column: Column, wanted: pl.Series) -> pl.Series:
    if not typed_kind(column):
        text = Text(column)
        return text.where(parsing.canonical(text.tidy).is_in(wanted.implode()))
    if typed_kind(column) == "date":
        return typed_values(column).floor().is_in(parsing.days(wanted, "day-first").floor().implode())
    precision = pl.Float32 if column.cells.dtype == pl.Float32 else pl.Float64
    return typed_values(column).cast(precision).is_in(wanted.cast(precision, strict=False).implode())
