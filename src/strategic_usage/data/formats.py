"""Opening a frame or a file as a table. A file is known by its first bytes, not by its name."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
import python_calamine as calamine

from strategic_usage.core import limits
from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.data.delimited import read_delimited
from strategic_usage.data.layout import HEAD_ROWS, find_layout, trimmed
from strategic_usage.data.table import Table, fold, frame_of, from_frame, from_objects, is_frame

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1(?![\t\r\n -~]{4})",
    "text": rb"",
}
_SAVE = "save it as xlsx or CSV"
_REFUSED = {
    f"in a format of Excel from before 1995: open it in Excel and {_SAVE}": (
        rb"\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00"
    ),
    f"a web page or XML, as some exports named .xls are: open it in Excel and {_SAVE}": (
        rb"(?i)(\xef\xbb\xbf)?\s*(<(\?xml|!doctype|html|table|meta|style|head)[\s>]|mime-version:)"
    ),
    f"an SPSS file: {_SAVE}": rb"\$FL[23]@",
    f"a SAS file: {_SAVE}": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    f"a Stata file: {_SAVE}": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00",
    "an Arrow or Feather file: save it as Parquet or CSV": rb"ARROW1\0\0",
    "an SQLite database: save the table as CSV": rb"SQLite format 3\0",
    "a PDF document: export the table from its source as xlsx or CSV": rb"%PDF-\d",
    "a tar, 7z, RAR or Zstandard archive: unpack it first": (
        rb"(?s).{257}ustar( {2})?\0|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd"
    ),
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_STREAMS: dict[str, Callable[[BytesIO], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_COMPRESSED = ("zip", *_STREAMS)
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, UnicodeError, NotImplementedError
_COPIES = 2  # A file's bytes and its cells are in memory together.


def open_table(source: Any, *, label: str, decimal: str | None, sheet: str | int | None) -> Table:
    """Read the cells of a frame or a file. The `label` helps to find the sheet and the header."""
    if is_frame(source):
        return from_frame("The frame", source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The source must be a path, or a pandas or Polars frame, not {type(source).__name__}."
        )
    name, data = Path(source).name, _read_bytes(source)
    try:
        if (kind := _kind(name, data)) in _COMPRESSED:
            name, data = _unzip(name, data) if kind == "zip" else (name, _inflate(name, data, kind))
            if (kind := _kind(name, data)) in _COMPRESSED:
                raise InputError(f"{name} is itself compressed: unpack it first.")
    except _DAMAGE:
        raise InputError(f"{name} is damaged or cut short: it cannot be unpacked.") from None
    if kind == "workbook":
        return _read_workbook(name, data, label, sheet)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {sheet!r}.")
    return _read_parquet(name, data) if kind == "parquet" else read_delimited(name, data, label, decimal)


def _read_bytes(source: str | os.PathLike[str]) -> bytes:
    path = Path(source).expanduser()
    try:
        limits.check_free_memory(f"Reading {path.name}", _COPIES * path.stat().st_size)
        if path.is_file():
            return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"There is no file {source}.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be read: {(error.strerror or str(error)).lower()}.") from None
    raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file.")


def _kind(name: str, data: bytes) -> str:
    """Name the file's format, or refuse it with the way on."""
    if not data:
        raise InputError(f"{name} is empty.")
    for what, signature in _REFUSED.items():
        if re.match(signature, data):
            raise InputError(f"{name} is {what}.")
    kind = next(kind for kind, signature in _SIGNATURES.items() if re.match(signature, data))
    if kind == "zip":
        members = zipfile.ZipFile(BytesIO(data)).infolist()
        _check_unpacked_size(name, len(data), sum(member.file_size for member in members))
        if _WORKBOOK_PARTS & {member.filename.replace("\\", "/").lower() for member in members}:
            return "workbook"
    return kind


def _unzip(name: str, data: bytes) -> tuple[str, bytes]:
    """The name and bytes of the one file inside. Hidden files, such as macOS adds, do not count."""
    archive = zipfile.ZipFile(BytesIO(data))
    files = [m for m in archive.infolist() if not m.is_dir() and PurePosixPath(m.filename).name[:1] != "."]
    if not files:
        return name, b""
    if len(files) > 1:
        names = listed(repr(file.filename) for file in files)
        raise InputError(f"{name} holds {len(files):,} files ({names}): unpack the one to read.")
    (file,) = files
    if file.flag_bits & 1:
        raise InputError(f"{name} is locked with a password: unpack it first.")
    if file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Others ignore the size asked.
        raise InputError(f"{name} is zipped by an unusual method: unpack it first.")
    return f"{PurePosixPath(file.filename).name} in {name}", archive.open(file).read(file.file_size)


def _inflate(name: str, data: bytes, kind: str) -> bytes:
    """Unpack a stream. It does not say how long it is, so the limits are checked as it grows."""
    stream, content = _STREAMS[kind](BytesIO(data)), BytesIO()
    while content.write(stream.read(1 << 24)):
        _check_unpacked_size(name, len(data), content.tell())
    return content.getvalue()


def _check_unpacked_size(name: str, packed: int, size: int) -> None:
    if size > max(limits.ALWAYS_UNPACKED, limits.MOST_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to over {limits.MOST_EXPANSION} times its size, which is unlike a table: "
            "if you trust it, unpack it or save it as CSV yourself."
        )
    limits.check_free_memory(f"Reading {name}", _COPIES * size)


def _read_parquet(name: str, data: bytes) -> Table:
    from unittest.mock import patch

    try:
        with patch.dict(os.environ, POLARS_IGNORE_TIMEZONE_PARSE_ERROR="1"):  # For a zone such as +05:30.
            cells = pl.scan_parquet(data)
            schema = cells.collect_schema()
            for column, kind in schema.items():
                if isinstance(kind, pl.Decimal) and kind.precision > 38:
                    raise InputError(
                        f"{name}, column {column!r}: decimals of over 38 digits cannot be read, "
                        "so save it as floating-point numbers."
                    )
            rows = cells.select(pl.len()).collect().item()  # A small file can hold any number.
            limits.check_free_memory(f"Reading {name}", 8 * len(schema) * rows)
            return from_frame(name, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is a damaged Parquet file, or one of an unusual kind: {cause}") from None


_BYTES_A_CELL = 56  # A Python number, and its places in a row, a column and the frame.
_LIST_ROWS = 20  # A sheet of no more rows than this is more likely a list of codes than the data.


def _read_workbook(name: str, data: bytes, label: str, wanted: str | int | None) -> Table:
    try:
        with calamine.CalamineWorkbook.from_filelike(BytesIO(data)) as book:
            titles = book.sheet_names
            visible = {s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible}
            candidates = titles if wanted is None else [_sheet_title(name, titles, wanted)]
            sheets = (_load_sheet(book, title) for title in candidates)
            sheet, merges = max(sheets, key=lambda loaded: _promise(loaded[0], visible, label))
    except calamine.CalamineError as error:
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError(f"{name} is locked with a password: save a copy without one.") from None
        raise InputError(f"{name} is not a workbook that can be read: {error}.") from None

    source = f"{name} (sheet {sheet.name!r})" if len(titles) > 1 else name
    layout = find_layout(source, _head(sheet), label)
    size = (sheet.total_height + 1) * (sheet.total_width + 1)
    limits.check_free_memory(f"Reading {source}", _BYTES_A_CELL * size)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)  # Empty cells and errors are "".
    for (top, left), (bottom, _) in merges:  # Only the top row of a merged cell has its value.
        for row in rows[top + 1 : bottom + 1]:
            if top >= layout.start and left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    columns = list(zip(*rows[layout.start :], strict=True))[_first_column(sheet) :]
    body = frame_of([from_objects([None if cell == "" else cell for cell in cells]) for cells in columns])
    return trimmed(layout.table(source, body)) if columns else layout.table(source, body)


def _sheet_title(name: str, titles: list[str], wanted: str | int) -> str:
    choices = {str(k + 1): title for k, title in enumerate(titles)} | {fold(title): title for title in titles}
    if fold(str(wanted)) not in choices:
        raise InputError(f"{name} has no sheet {wanted!r}, only {listed(map(repr, titles))}.")
    return choices[fold(str(wanted))]


def _load_sheet(book: calamine.CalamineWorkbook, title: str) -> tuple[calamine.CalamineSheet, list[Any]]:
    """A sheet, and the first and last cell of each of its merged ranges."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # In OpenDocument.
        return book.get_sheet_by_name(title, load_merged_cells=False), []


def _promise(sheet: calamine.CalamineSheet, visible: set[str], label: str) -> tuple[bool, ...]:
    """Rank a sheet, so that a cover page or a list of codes is passed over."""
    has_label = not label.isdecimal() and any(fold(label) in map(fold, row) for row in _head(sheet))
    return sheet.width > 1, sheet.name in visible, has_label, sheet.height > _LIST_ROWS


def _head(sheet: calamine.CalamineSheet) -> list[list[str]]:
    """The top rows, as a text file would have them."""
    return [
        [str(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in row[_first_column(sheet) :]]
        for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
    ]


def _first_column(sheet: calamine.CalamineSheet) -> int:
    return sheet.start[1] if sheet.start else 0
