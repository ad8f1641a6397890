"""Opening a file or a frame as a table."""

import os
from pathlib import Path
from typing import Any

from strategic_usage.core.errors import InputError
from strategic_usage.data.files.delimited import read_delimited
from strategic_usage.data.files.file import File
from strategic_usage.data.files.formats import format_of
from strategic_usage.data.files.in_memory import from_frame, is_frame
from strategic_usage.data.files.packed import PACKED, unpacked
from strategic_usage.data.files.parquet import read_parquet
from strategic_usage.data.files.table import Table
from strategic_usage.data.files.workbook import read_workbook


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
