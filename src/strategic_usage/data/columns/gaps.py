"""Cells that the caller says are gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from strategic_usage.data.columns import parsing
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.values import is_typed, typed_kind, typed_values
from strategic_usage.data.files.table import Column, Table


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
    if not is_typed(column):
        text = Text(column)
        return text.where(parsing.canonical(text.tidy).is_in(wanted.implode()))
    if typed_kind(column) == "date":
        return typed_values(column).floor().is_in(parsing.days(wanted, "day-first").floor().implode())
    precision = pl.Float32 if column.cells.dtype == pl.Float32 else pl.Float64
    return typed_values(column).cast(precision).is_in(wanted.cast(precision, strict=False).implode())
