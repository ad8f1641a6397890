"""Finding the data on a sheet, between its titles, headers and footers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Mask
from strategic_usage.core.errors import InputError
from strategic_usage.data.parsing import NO_VALUE
from strategic_usage.data.table import Heading, Table, fold

HEAD_ROWS = 100
"""How many rows from the top decide the layout."""

_MOST_HEADER_ROWS = 3
_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(grand |sub)?(totals?|totaal|totale|sum|summe|suma|gesamt|average|mean)\b.{0,12}")
_FIGURE = re.compile(r"[\W_]*\d[\d\W]*(e[-+]?\d+|t[\d\W]+z?)?|[-+]?inf")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where a sheet's data is: from row index `start` on, below the headers and `titles` other rows."""

    headings: tuple[Heading, ...]
    start: int
    titles: int

    def table(self, source: str, body: pl.DataFrame) -> Table:
        skipped = ((self.titles, "row{s} above the table"),) if self.titles else ()
        return Table(source, self.headings, body, self.start + 1 + np.arange(body.height), skipped)


def find_layout(source: str, head: Sequence[Row], label: str) -> Layout:
    """Tell header from data by how each row compares with those below it."""
    rows = {index: [fold(cell) for cell in row] for index, row in enumerate(head) if "".join(row).strip()}
    if not rows:
        raise InputError(f"{source} is empty.")
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    if not widths:
        raise InputError(f"{source} has only one column: it needs a label and at least one feature.")
    width = widths.most_common(1)[0][0]
    body = _Body([row for row in rows.values() if len(row) == width])
    label = fold(label)
    naming = (index for index, row in rows.items() if not _is_numeral(label) and body.names(row, label))
    named = next(naming, -1)

    headers: list[int] = []
    start = len(head)
    for index, row in rows.items():
        if index == named or (not headers and _counts_columns(row)):
            headers.append(index)
        elif index < named or (not headers and body.is_title(row)):  # No data yet.
            _, _, likenesses = body.compare(row)
            if len(row) == width and not body.is_title(row) and not likenesses:
                headers.append(index)
        elif body.is_header(row, len(headers)):
            headers.append(index)
        else:
            start = index
            break
    # Rows of units or of groups have gaps and repeats, so the most varied row gives the names.
    ranked = sorted(headers, key=lambda index: (len(set(rows[index]) - {""}), index))
    names = [_aligned(source, index, head[index], body) for index in reversed(ranked)]
    headings = tuple(tuple(filter(None, (row[k] for row in names))) for k in range(width))
    if headers and not headings[0]:  # Where pandas and R write their row names.
        headings = (("index",), *headings[1:])
    return Layout(headings, start, start - len(headers))


class _Body:
    """What the rows of the usual width are like, column by column."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = len(rows[0])
        self.filled = sorted(sum(map(bool, row)) for row in rows)[len(rows) // 2]
        self.tallies = [Counter(c for c in cells if c not in NO_VALUE) for cells in zip(*rows, strict=True)]
        self.numeric = [
            2 * sum(n for c, n in t.items() if _is_numeral(c)) >= t.total() > 0 for t in self.tallies
        ]

    def compare(self, row: Row) -> tuple[int, int, int]:
        """Count the words above numbers, the words unlike the categories below, and the cells like data."""
        words = novelties = likenesses = 0
        for cell, tally, numeric in zip(row, self.tallies, self.numeric, strict=False):
            if cell in NO_VALUE:
                continue
            if _is_numeral(cell) if numeric else tally[cell] > 1:
                likenesses += 1
            elif numeric:
                words += 1
            elif len(tally) < tally.total():
                novelties += 1
        return words, novelties, likenesses

    def names(self, row: Row, label: str) -> bool:
        """Whether the row has `label` as a name, rather than as a value or in a title."""
        if label not in row or len(row) < min(self.width - 1, 2 * self.filled // 3 + 1):
            return False
        words, novelties, likenesses = self.compare(row)
        recurs = any(tally[label] > 1 for tally in self.tallies)
        return 2 * sum(map(bool, row)) > self.filled and (not recurs or words + novelties >= likenesses)

    def is_header(self, row: Row, headers_above: int) -> bool:
        words, novelties, likenesses = self.compare(row)
        if headers_above:
            return words > 0 and not likenesses and headers_above < _MOST_HEADER_ROWS
        return words + novelties > likenesses and (words > 0 or not likenesses)

    def is_title(self, row: Row) -> bool:
        words, novelties, likenesses = self.compare(row)
        if len(row) != self.width:
            starts_like_data = _is_numeral(row[0]) or row[0] in self.tallies[0]
            return len(row) == 1 or words + novelties > likenesses or not starts_like_data
        sparse = sum(map(bool, row)) <= max(1, self.filled // 2)
        return sparse and (words + novelties > 0 or not likenesses)


def _is_numeral(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _counts_columns(row: Row) -> bool:
    """Whether this is the header that pandas writes for a frame without names: 0, 1, 2, …"""
    cells = row[1:] if not row[0] else row
    return len(cells) > 3 and list(cells) == [str(k) for k in range(len(cells))]


def _aligned(source: str, index: int, header: Row, body: _Body) -> list[str]:
    """A header's names, one for each column of the data."""
    names = [" ".join(cell.split()) for cell in header]
    if len(names) == body.width - 1 and body.tallies[-1] and len(body.tallies[0]) == body.tallies[0].total():
        return ["", *names]  # R leaves its column of row names out of the header.
    if any(names[body.width :]) or any(body.tallies[len(names) :]):
        raise InputError(
            f"{source}, row {index + 1}: the header has {len(names)} cells, but most rows have {body.width}."
        )
    return names + [""] * (body.width - len(names))


def trimmed(table: Table) -> Table:
    """Leave out the footer, empty rows, and the column that a separator at the end of each row makes."""
    table = table.without(_footer(table.frame), "row{s} of totals or remarks below the table")
    table = table.without(_empty_rows(table.frame), "empty row{s}")
    width = table.frame.width
    while width > 1 and not table.headings[width - 1] and _is_blank(table.frame.to_series(width - 1)).all():
        width -= 1
    return replace(table, headings=table.headings[:width], frame=table.frame[:, :width])


def _is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _empty_rows(frame: pl.DataFrame) -> Mask:
    empty = np.ones(frame.height, dtype=bool)
    for cells in frame:
        empty &= _is_blank(cells).to_numpy()
        if not empty.any():
            break
    return empty


def _footer(frame: pl.DataFrame) -> Mask:
    """Find totals and remarks: last rows that start with a word found nowhere above."""
    footer = np.zeros(frame.height, dtype=bool)
    for index in range(frame.height - 1, max(frame.height - 1 - _MOST_FOOTER_ROWS, 0), -1):
        if not (cells := _filled(frame.row(index))):
            continue
        column, first = cells[0]
        text = fold(str(first))
        if not isinstance(first, str) or _is_numeral(text) or (frame.to_series(column) == first).sum() > 1:
            break
        set_apart = 2 * len(cells) <= frame.width and not _filled(frame.row(index - 1))
        if not (_TOTAL.fullmatch(text) or (len(cells) == 1 and column == 0) or set_apart):
            break
        footer[index] = True
    return footer


def _filled(row: Sequence[object]) -> list[tuple[int, object]]:
    return [(column, cell) for column, cell in enumerate(row) if cell is not None and str(cell).strip()]
