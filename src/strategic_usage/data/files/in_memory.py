"""Tables that are already in memory: Polars and pandas frames, arrays and lists of rows."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.files.table import Heading, Table, numbered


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


def _table(source: str, headings: Sequence[Heading], columns: Sequence[pl.Series]) -> Table:
    frame = pl.DataFrame({f"column_{k}": cells for k, cells in enumerate(columns)})
    return Table(source, tuple(headings), frame, numbered(1, frame.height))


def _plain(cells: pl.Series) -> pl.Series:
    """Numbers, dates or text. Lists and the like hold nothing that a feature could use."""
    if cells.dtype == pl.Object:
        return _from_objects(cells.to_list())
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if cells.dtype.is_decimal():
        return cells.cast(pl.Float64)
    return cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else cells.cast(pl.String)


def _from_pandas(cells: Any) -> pl.Series:
    # Polars' own conversion needs pyarrow for all but NumPy's types.
    if getattr(cells.dtype, "tz", None) is not None:
        cells = cells.dt.tz_convert(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return _from_array(cells.to_numpy())
    if cells.dtype.kind in "iuf":
        return _from_array(cells.to_numpy(dtype=np.float64, na_value=np.nan))
    return _from_objects(np.where(cells.isna(), np.array(None), cells.to_numpy(dtype=object)).tolist())


def _from_array(cells: Any) -> pl.Series:
    if cells.dtype.kind in "mM":
        return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
    if cells.dtype.kind in "biuf":
        return _plain(pl.Series(cells, nan_to_null=True))
    return _from_objects(cells.tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if types and bool not in types and all(issubclass(kind, Real | Decimal) for kind in types):
        return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    if types - {str}:
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)
