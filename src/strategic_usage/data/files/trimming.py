"""Trimming what lies in and around the data without being data: empty rows, footers, unused columns."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from strategic_usage.data.files.layout import is_figure
from strategic_usage.data.files.table import Table, fold

_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(grand |sub)?(totals?|totaal|totale|sum|summe|suma|gesamt|average|mean)\b.{0,12}")


def trimmed(table: Table) -> Table:
    return _without_unused_columns(_without_empty_rows(_without_footer(table)))


def _is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(table.frame.height, dtype=bool)
    for cells in table.frame:
        empty &= _is_blank(cells).to_numpy()
        if not empty.any():
            break
    return table.without(empty, "empty row{s}")


def _without_footer(table: Table) -> Table:
    """Leave out totals and remarks: last rows that start with a word found nowhere above."""
    frame = table.frame
    footer = np.zeros(frame.height, dtype=bool)
    for index in range(frame.height - 1, max(frame.height - 1 - _MOST_FOOTER_ROWS, 0), -1):
        if not (cells := _filled(frame.row(index))):
            continue
        column, first = cells[0]
        text = fold(str(first))
        if not isinstance(first, str) or is_figure(text) or (frame.to_series(column) == first).sum() > 1:
            break
        set_apart = 2 * len(cells) <= frame.width and not _filled(frame.row(index - 1))
        if not (_TOTAL.fullmatch(text) or (len(cells) == 1 and column == 0) or set_apart):
            break
        footer[index] = True
    return table.without(footer, "row{s} of totals or remarks below the table")


def _filled(row: Sequence[object]) -> list[tuple[int, object]]:
    return [(column, cell) for column, cell in enumerate(row) if cell is not None and str(cell).strip()]


def _without_unused_columns(table: Table) -> Table:
    """A separator at the end of each row makes no column."""
    width = table.frame.width
    while width > 1 and not table.headings[width - 1] and _is_blank(table.frame.to_series(width - 1)).all():
        width -= 1
    return replace(table, headings=table.headings[:width], frame=table.frame[:, :width])
