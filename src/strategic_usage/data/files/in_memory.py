"""Tables that are already in memory: Polars and pandas frames, arrays and lists of rows."""

import json
import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.files.table import Heading, Table, numbered

_DAY = timedelta(days=1)
_MONTHS_A_PERIOD = {"M": 1, "Q-DEC": 3, "Y-DEC": 12, "A-DEC": 12}  # By pandas' names.

# Times counted in nanoseconds end on these days, so pandas and Parquet put the years 1 and 9999 there.
_ENDS_OF_TIME = [date(1677, 9, 21), date(1677, 9, 22), date(2262, 4, 11)]


def is_frame(value: Any) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or (hasattr(value, "iloc") and value.ndim == 2)


def from_frame(source: str, frame: Any) -> Table:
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
    """A column of Python values. Where they are of several kinds, it is text that loses none of them."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float}:
        return pl.Series(cells, dtype=pl.Float64).fill_nan(None)
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if kinds != {bool} and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return from_objects([None if cell is None else float(cell) for cell in cells])
    if all(issubclass(kind, timedelta | time) for kind in kinds):
        return pl.Series(
            [None if cell is None else _duration(cell) for cell in cells], dtype=pl.Duration("us")
        )
    return pl.Series([_spelled(cell) for cell in cells], dtype=pl.String)


def _spelled(cell: object) -> str | None:
    """A number gets a raised point, as in 1·125, which no convention takes for a mark of thousands."""
    if isinstance(cell, timedelta | time):
        cell = _duration(cell) / _DAY
    if isinstance(cell, float | np.floating | Decimal):
        return None if math.isnan(cell) else str(cell).removesuffix(".0").replace(".", "·")
    if isinstance(cell, datetime) and cell.date() in _ENDS_OF_TIME:
        return None
    return None if cell is None else str(cell)


def _duration(cell: timedelta | time) -> timedelta:
    """A time of day counts from midnight."""
    if isinstance(cell, timedelta):
        return cell
    return datetime.combine(date.min, cell, tzinfo=None) - datetime.min


def _table(source: str, headings: Sequence[Heading], columns: Sequence[pl.Series]) -> Table:
    frame = frame_of(columns)
    return Table(source, tuple(headings), frame, numbered(1, frame.height))


def _plain(cells: pl.Series) -> pl.Series:
    """Numbers, dates or text. Lists and the like hold nothing that a feature could use."""
    if isinstance(cells.dtype, pl.Extension):
        return _from_extension(cells.dtype, cells.ext.storage())
    if cells.dtype == pl.Object:
        return from_objects(cells.to_list())
    if cells.dtype == pl.Datetime:
        times = cells.dt.epoch("us").cast(pl.Datetime("us"))  # In UTC, whatever its zone.
        return times.set(times.dt.date().is_in(_ENDS_OF_TIME).fill_null(False), None)
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if cells.dtype.is_decimal():
        return cells.cast(pl.Float64)
    return cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else cells.cast(pl.String)


def _from_extension(kind: pl.Extension, stored: pl.Series) -> pl.Series:
    """The types that pandas adds to Parquet. A period is stored as a count of periods since 1970."""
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
        cells = cells.dt.tz_convert(None)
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
