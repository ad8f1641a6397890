"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import python_calamine as calamine

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import check_memory
from strategic_usage.data.files.file import File
from strategic_usage.data.files.in_memory import frame_of, from_objects
from strategic_usage.data.files.layout import HEAD_ROWS, find_layout
from strategic_usage.data.files.table import Table, fold
from strategic_usage.data.files.trimming import trimmed

_BYTES_A_CELL = 56  # A Python number, and its places in a row, a column and the frame.
_LIST_ROWS = 20  # A sheet of no more rows than this is more likely a list of codes than the data.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def read_workbook(file: File, label: str, wanted: str | int | None) -> Table:
    try:
        with file.open() as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            names = book.sheet_names
            visible = {s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible}
            sheets = (
                _load(book, name)
                for name in (names if wanted is None else [_sheet_name(file, names, wanted)])
            )
            sheet, merges = max(sheets, key=lambda loaded: _promise(loaded[0], visible, label))
    except calamine.CalamineError as error:
        if file.data.find(_ENCRYPTED, 0) >= 0:
            raise InputError(f"{file.name} is locked with a password: save a copy without one.") from None
        raise InputError(f"{file.name} is not a workbook that can be read: {error}.") from None

    source = f"{file.name} (sheet {sheet.name!r})" if len(names) > 1 else file.name
    layout = find_layout(source, _head(sheet), label)
    check_memory(f"Reading {source}", _BYTES_A_CELL * (sheet.total_height + 1) * (sheet.total_width + 1))
    rows = _rows(sheet)
    for (top, left), (bottom, _) in merges:
        if top >= layout.start:
            _fill_down(rows[top : bottom + 1], left)
    columns = list(zip(*rows[layout.start :], strict=True))[_first_column(sheet) :]
    table = layout.table(source, frame_of([_column(cells) for cells in columns]))
    return trimmed(table) if columns else table


def _load(book: calamine.CalamineWorkbook, name: str) -> tuple[calamine.CalamineSheet, list[Any]]:
    """A sheet, and the first and last cell of each of its merged ranges."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # In OpenDocument.
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _rows(sheet: calamine.CalamineSheet, count: int | None = None) -> list[list[Any]]:
    """Cells from A1 on, with "" for those that are empty or hold an error."""
    return sheet.to_python(skip_empty_area=False, nrows=count)


def _column(cells: Sequence[Any]) -> pl.Series:
    return from_objects([None if cell == "" else cell for cell in cells])


def _first_column(sheet: calamine.CalamineSheet) -> int:
    return sheet.start[1] if sheet.start else 0


def _head(sheet: calamine.CalamineSheet) -> list[list[str]]:
    """The top rows, as a text file would have them."""
    return [list(map(_shown, row[_first_column(sheet) :])) for row in _rows(sheet, HEAD_ROWS)]


def _shown(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _fill_down(merged: list[list[Any]], column: int) -> None:
    """A merged cell's value is kept in its first row, and holds for each of its rows that has data."""
    for row in merged[1:]:
        if column < len(row) and any(cell != "" for cell in row):
            row[column] = merged[0][column]


def _promise(sheet: calamine.CalamineSheet, visible: set[str], label: str) -> tuple[bool, ...]:
    """Ranks sheets, so that a cover page or a list of codes is passed over."""
    has_label = any(fold(label) in map(fold, row) for row in _head(sheet))
    is_table = sheet.width > 1
    return is_table, sheet.name in visible, has_label and not label.isdecimal(), sheet.height > _LIST_ROWS


def _sheet_name(file: File, names: list[str], wanted: str | int) -> str:
    choices = {str(k + 1): name for k, name in enumerate(names)} | {fold(name): name for name in names}
    if fold(str(wanted)) not in choices:
        raise InputError(f"{file.name} has no sheet {wanted!r}, only {listed(map(repr, names))}.")
    return choices[fold(str(wanted))]
