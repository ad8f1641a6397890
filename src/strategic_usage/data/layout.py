"""Finding the data on a sheet, between its titles, headers and footers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.parsing import NO_VALUE
from strategic_usage.data.table import Heading, Table, fold, numbered

HEAD_ROWS = 100
"""How many rows from the top decide the layout."""

_MOST_HEADER_ROWS = 3
_FIGURE = re.compile(r"[\W_]*\d[\d\W]*(e[-+]?\d+|t[\d\W]+z?)?|[-+]?inf")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The data starts at index `start` of the sheet's rows, below `titles` rows that are no header."""

    headings: tuple[Heading, ...]
    start: int
    titles: int

    def table(self, source: str, body: pl.DataFrame) -> Table:
        skipped = ((self.titles, "row{s} above the table"),) if self.titles else ()
        return Table(source, self.headings, body, numbered(self.start + 1, body.height), skipped)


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
    naming = [] if is_figure(label) else [index for index, row in rows.items() if body.names(row, label)]
    first_named = min(naming, default=-1)

    headers: list[int] = []
    start = len(head)
    for index, row in rows.items():
        words, novelties, likenesses = body.compare(row)
        if index == first_named or (not headers and _counts_columns(row)):
            headers.append(index)
        elif index < first_named or (not headers and body.is_title(row)):
            if len(row) == width and not body.is_title(row) and not likenesses:
                headers.append(index)
        elif (
            (words and not likenesses and len(headers) < _MOST_HEADER_ROWS)
            if headers
            else (words + novelties > likenesses and (words or not likenesses))
        ):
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
            2 * sum(n for c, n in t.items() if is_figure(c)) >= t.total() > 0 for t in self.tallies
        ]

    def compare(self, row: Row) -> tuple[int, int, int]:
        """Count words above numbers, words unlike the categories below, and cells that look like data."""
        words = novelties = likenesses = 0
        for cell, tally, numeric in zip(row, self.tallies, self.numeric, strict=False):
            if cell in NO_VALUE:
                continue
            if is_figure(cell) if numeric else tally[cell] > 1:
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

    def is_title(self, row: Row) -> bool:
        words, novelties, likenesses = self.compare(row)
        if len(row) != self.width:
            return (
                len(row) == 1 or words + novelties > likenesses or not _is_like_data(row[0], self.tallies[0])
            )
        sparse = sum(map(bool, row)) <= max(1, self.filled // 2)
        return sparse and (words + novelties > 0 or not likenesses)


def _is_like_data(cell: str, tally: Counter[str]) -> bool:
    return is_figure(cell) or cell in tally


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _counts_columns(row: Row) -> bool:
    """The header that pandas writes for a frame without names: 0, 1, 2, …"""
    cells = row[1:] if not row[0] else row
    return len(cells) > 3 and list(cells) == [str(k) for k in range(len(cells))]


def _aligned(source: str, index: int, header: Row, body: _Body) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    if len(names) == body.width - 1 and body.tallies[-1] and len(body.tallies[0]) == body.tallies[0].total():
        return ["", *names]  # R leaves its column of row names out of the header.
    if any(names[body.width :]) or any(body.tallies[len(names) :]):
        raise InputError(
            f"{source}, row {index + 1}: the header has {len(names)} cells, but most rows have {body.width}."
        )
    return names + [""] * (body.width - len(names))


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
