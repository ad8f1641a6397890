"""Opening a text file, a workbook, a Parquet file or a frame as a table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
import python_calamine as calamine

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import check_memory
from strategic_usage.data.delimited import read_delimited
from strategic_usage.data.layout import HEAD_ROWS, find_layout, trimmed
from strategic_usage.data.table import Table, fold, frame_of, from_frame, from_objects, is_frame
from strategic_usage.data.unpacking import PACKED, File, format_of, unpacked

_MOST_DECIMAL_DIGITS = 38


def read_parquet(file: File) -> Table:
    try:
        with patch.dict(os.environ, POLARS_IGNORE_TIMEZONE_PARSE_ERROR="1"), file.open() as stream:
            cells = pl.scan_parquet(stream)
            schema = cells.collect_schema()
            _check_types(file, schema)
            # A small file can hold any number of rows.
            check_memory(f"Reading {file.name}", 8 * len(schema) * cells.select(pl.len()).collect().item())
            return from_frame(file.name, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is a damaged Parquet file, or one of an unusual kind: {cause}"
        ) from None


def _check_types(file: File, schema: pl.Schema) -> None:
    for name, kind in schema.items():
        if isinstance(kind, pl.Decimal) and kind.precision > _MOST_DECIMAL_DIGITS:
            raise InputError(
                f"{file.name}, column {name!r}: decimals of over {_MOST_DECIMAL_DIGITS} digits "
                "cannot be read, so save it as floating-point numbers."
            )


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


def open_table(source: Any, *, label: str, decimal: str | None, sheet: str | int | None) -> Table:
    if is_frame(source):
        return from_frame("The frame", source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The source must be a path, or a pandas or Polars frame, not {type(source).__name__}."
        )
    try:
        return _read(File.at(Path(source).expanduser()), label, decimal, sheet)
    except FileNotFoundError:
        raise InputError(f"There is no file {source}.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be read: {(error.strerror or str(error)).lower()}.") from None


def _read(file: File, label: str, decimal: str | None, sheet: str | int | None) -> Table:
    if (kind := format_of(file)) in PACKED:
        file = unpacked(file, kind)
        if (kind := format_of(file)) in PACKED:
            raise InputError(f"{file.name} is itself compressed: unpack it first.")
    if kind == "workbook":
        return read_workbook(file, label, sheet)
    if sheet is not None:
        raise InputError(f"{file.name} is not a workbook, so it has no sheet {sheet!r}.")
    return read_parquet(file) if kind == "parquet" else read_delimited(file, label, decimal)
