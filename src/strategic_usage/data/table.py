"""A table as it was found, in a file or in memory: named columns of cells that know their row."""

import json
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Any, cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError

Heading = tuple[str, ...]
"""A column's names, the one to show first. Empty if it has none."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells, and what a message needs to point at one: `position` and `rows` count from 1."""

    source: str
    position: int
    heading: Heading
    cells: pl.Series
    rows: Indices

    @property
    def name(self) -> str:
        return self.heading[0] if self.heading else f"column {self.position}"

    @property
    def title(self) -> str:
        """The column as a sentence names it."""
        return f"column {self.name!r}" if self.heading else self.name

    @property
    def place(self) -> str:
        """The source and the column, as an error begins."""
        return f"{self.source}, {self.title}"

    def fault(self, where: pl.Series, problem: str) -> InputError:
        """The error for the first cell at which `where` holds."""
        index = int(where.arg_true()[0])
        value = self.cells[index]
        shown = "an empty cell" if value is None else quoted(value)
        return InputError(f"{self.source}, row {self.rows[index]}, {self.title}: {shown} {problem}.")


@dataclass(frozen=True, eq=False)
class Table:
    """The cells below the header, and each row's number. `skipped` counts the rows left out, by reason."""

    source: str
    headings: tuple[Heading, ...]
    frame: pl.DataFrame
    rows: Indices
    skipped: tuple[tuple[int, str], ...] = ()
    separator: str | None = None
    decimal: str | None = None  # The mark seen in columns that are already typed.

    def column(self, index: int) -> Column:
        return Column(self.source, index + 1, self.headings[index], self.frame.to_series(index), self.rows)

    def without(self, rows: Mask, reason: str) -> "Table":
        if not (count := int(np.count_nonzero(rows))):
            return self
        skipped = (*self.skipped, (count, reason))
        return replace(self, frame=self.frame.filter(~rows), rows=self.rows[~rows], skipped=skipped)

    def find(self, wanted: str | int) -> int:
        """The index of the column with this name, or else at this position counted from 1."""
        text, width = str(wanted), len(self.headings)
        found = named(self.headings, text)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.source} has {len(found)} columns named {text!r}: "
                f"give the position of one ({listed(str(index + 1) for index in found)})."
            )
        position = fold(text).removeprefix("column ")
        if position.isdecimal() and 1 <= int(position) <= width:
            return int(position) - 1
        if not (names := [heading[0] for heading in self.headings if heading]):
            raise InputError(
                f"{self.source} has no column {text!r}: with no header, give a position from 1 to {width}."
            )
        nearest = get_close_matches(text, names, n=1)
        hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise InputError(
            f"{self.source} has no column {text!r}{hint}: its {width} columns are {listed(names, most=30)}."
        )


def named(headings: Sequence[Heading], name: str) -> list[int]:
    """The columns with exactly this name, or else with this name in another case or padding."""
    exact = [index for index, heading in enumerate(headings) if name in heading]
    return exact or [index for index, heading in enumerate(headings) if fold(name) in map(fold, heading)]


def fold(text: str) -> str:
    """A name without differences of case, padding and forms of accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


_DAY = timedelta(days=1)
_MONTHS_A_PERIOD = {"M": 1, "Q-DEC": 3, "Y-DEC": 12, "A-DEC": 12}  # By pandas' names.

# Times counted in nanoseconds end on these days, so pandas and Parquet put the years 1 and 9999 there.
_ENDS_OF_TIME = [date(1677, 9, 21), date(1677, 9, 22), date(2262, 4, 11)]


def is_frame(value: Any) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or (hasattr(value, "iloc") and value.ndim == 2)


def from_frame(source: str, frame: Any) -> Table:
    """Make a table of a pandas or Polars frame."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = [_plain(cells) for cells in frame]
    else:
        columns = [_from_pandas(cells) for _, cells in frame.items()]
    levels = [name[::-1] if isinstance(name, tuple) else (name,) for name in frame.columns]
    return _table(source, [tuple(filter(None, map(str, names))) for names in levels], columns)


def from_rows(source: str, rows: Any) -> Table:
    array = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
    if array.ndim != 2:
        raise InputError(f"{source} must be a frame, or a list of rows of one length.")
    return _table(source, [()] * array.shape[1], [_from_array(cells) for cells in array.T])


def frame_of(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({f"column_{k}": cells for k, cells in enumerate(columns)})


def from_objects(cells: Sequence[Any]) -> pl.Series:
    """Make a column of Python values. If they are of several kinds, it is text that loses none of them."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float}:
        return pl.Series(cells, dtype=pl.Float64).fill_nan(None)
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if kinds != {bool} and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return from_objects([None if cell is None else float(cell) for cell in cells])
    if all(issubclass(kind, timedelta | time) for kind in kinds):
        durations = [None if cell is None else _duration(cell) for cell in cells]
        return pl.Series(durations, dtype=pl.Duration("us"))
    return pl.Series([_spelled(cell) for cell in cells], dtype=pl.String)


def _spelled(cell: object) -> str | None:
    """Write a cell as text. A number gets a raised point, as in 1·125, which never marks thousands."""
    if isinstance(cell, timedelta | time):
        cell = _duration(cell) / _DAY
    if isinstance(cell, float | np.floating | Decimal):
        return None if math.isnan(cell) else str(cell).removesuffix(".0").replace(".", "·")
    if isinstance(cell, datetime) and cell.date() in _ENDS_OF_TIME:
        return None
    return None if cell is None else str(cell)


def _duration(cell: timedelta | time) -> timedelta:
    """A length of time as it is, or a time of day as the time since midnight."""
    if isinstance(cell, timedelta):
        return cell
    return datetime.combine(date.min, cell, tzinfo=None) - datetime.min


def _table(source: str, headings: Sequence[Heading], columns: Sequence[pl.Series]) -> Table:
    frame = frame_of(columns)
    return Table(source, tuple(headings), frame, 1 + np.arange(frame.height))


def _plain(cells: pl.Series) -> pl.Series:
    """Convert a column to numbers, times or text. Lists and the like, which no feature can use, are gaps."""
    if isinstance(cells.dtype, pl.Extension):
        return _from_extension(cells.dtype, cells.ext.storage())
    if cells.dtype == pl.Object:
        return from_objects(cells.to_list())
    if cells.dtype == pl.Datetime:
        times = _local(cells)
        return times.set(times.dt.date().is_in(_ENDS_OF_TIME).fill_null(False), None)
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if cells.dtype.is_decimal():
        return cells.cast(pl.Float64)
    return cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else cells.cast(pl.String)


def _local(times: pl.Series) -> pl.Series:
    """Times as a clock in their own zone shows them."""
    zone = cast(pl.Datetime, times.dtype).time_zone or ""
    if zone.startswith(("+", "-")):  # Polars stores an offset such as +05:30, but cannot apply it.
        start = datetime.fromisoformat(f"1970-01-01T00:00{zone}")
        return (times.dt.epoch("us") - int(1e6 * start.timestamp())).cast(pl.Datetime("us"))
    return times.dt.replace_time_zone(None).dt.cast_time_unit("us")


def _from_extension(kind: pl.Extension, stored: pl.Series) -> pl.Series:
    """Convert the types that pandas adds to Parquet. A period is stored as a count of periods since 1970."""
    if kind.ext_name() == "pandas.interval":
        return stored.struct.unnest().select(pl.format("{} to {}", "left", "right")).to_series()
    if kind.ext_name() == "pandas.period":
        unit = json.loads(kind.ext_metadata() or "{}").get("freq", "")
        if unit in _MONTHS_A_PERIOD:
            months = pl.lit(stored) * _MONTHS_A_PERIOD[unit]
            return pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
        if unit == "D":
            return stored.cast(pl.Date)
    return _plain(stored)


def _from_pandas(cells: Any) -> pl.Series:
    # Polars' own conversion needs pyarrow for all but NumPy's types.
    if cells.dtype.name.startswith("period["):
        cells = cells.dt.to_timestamp()
    if getattr(cells.dtype, "tz", None) is not None:
        cells = cells.dt.tz_localize(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return _from_array(cells.to_numpy())
    if cells.dtype.kind in "iuf":
        return _from_array(cells.to_numpy(dtype=np.float64, na_value=np.nan))
    return from_objects(np.where(cells.isna(), np.array(None), cells.to_numpy(dtype=object)).tolist())


def _from_array(cells: Any) -> pl.Series:
    if cells.dtype.kind in "mM":
        return _plain(pl.Series(cells.astype(f"{cells.dtype.kind}8[us]")))
    if cells.dtype.kind in "biuf":
        return _plain(pl.Series(cells, nan_to_null=True))
    return from_objects(cells.tolist())
