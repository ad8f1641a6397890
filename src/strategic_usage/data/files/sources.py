"""Opening a file or a frame as a table. A file's first bytes say what it is, not its name."""

import logging
import os
from pathlib import Path
from typing import Any

import polars as pl

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import check_memory
from strategic_usage.data.files.delimited import read_delimited
from strategic_usage.data.files.in_memory import from_frame, is_frame
from strategic_usage.data.files.layout import HEAD_ROWS, find_layout
from strategic_usage.data.files.table import Table, fold
from strategic_usage.data.files.trimming import trimmed

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(source: Any, *, label: str, decimal: str | None, sheet: str | int | None) -> Table:
    if is_frame(source):
        return from_frame("The frame", source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The source must be a path, or a pandas or Polars frame, not {type(source).__name__}."
        )
    try:
        return _open_file(Path(source).expanduser(), label, decimal, sheet)
    except FileNotFoundError:
        raise InputError(f"There is no file {source}.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be read: {(error.strerror or str(error)).lower()}.") from None


def _open_file(path: Path, label: str, decimal: str | None, sheet: str | int | None) -> Table:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file.")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError(f"{path.name} is empty.")
    check_memory(f"Reading {path.name}", 2 * path.stat().st_size)
    if start.startswith(_WORKBOOKS):
        return _read_workbook(path, label, sheet)
    if sheet is not None:
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if start.startswith(_PARQUET) and not start.decode("latin-1").isprintable():
        return _read_parquet(path)
    return read_delimited(path, label, decimal)


def _read_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            return from_frame(path.name, pl.read_parquet(file))
    except pl.exceptions.PolarsError:
        raise InputError(f"{path.name} is a damaged Parquet file.") from None


def _read_workbook(path: Path, label: str, wanted: str | int | None) -> Table:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.

    try:
        book = fastexcel.read_excel(path.read_bytes())
        names = book.sheet_names
        tops = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            for name in (names if wanted is None else [_sheet_name(path, names, wanted)])
        }
        name, top = max(tops.items(), key=lambda item: _promise(item[1], label))
        source = f"{path.name} (sheet {name!r})" if len(names) > 1 else path.name
        layout = find_layout(source, top.to_polars().fill_null("").rows(), label)
        if layout.start >= top.total_height:
            return layout.table(source, pl.DataFrame())
        body = book.load_sheet(name, header_row=None, skip_rows=layout.start, schema_sample_rows=None)
        cells = from_frame(source, body.to_polars()).frame
    except fastexcel.FastExcelError:
        raise InputError(
            f"{path.name} is not a workbook that can be read: damaged, locked or zipped."
        ) from None
    return trimmed(layout.table(source, cells))


def _promise(top: Any, label: str) -> tuple[bool, ...]:
    """Ranks sheets, so that a cover page or a list of codes is passed over."""
    has_label = any(fold(label) in map(fold, row) for row in top.to_polars().fill_null("").rows())
    is_table = top.width > 1
    return is_table, top.visible == "visible", has_label and not label.isdecimal(), top.total_height > 20


def _sheet_name(path: Path, names: list[str], wanted: str | int) -> str:
    choices = {str(k + 1): name for k, name in enumerate(names)} | {fold(name): name for name in names}
    if fold(str(wanted)) not in choices:
        raise InputError(f"{path.name} has no sheet {wanted!r}, only {listed(map(repr, names))}.")
    return choices[fold(str(wanted))]
