"""Parquet files."""

import base64
import binascii
import re

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import check_memory
from strategic_usage.data.files.file import File
from strategic_usage.data.files.in_memory import from_frame
from strategic_usage.data.files.table import Table

_MOST_DECIMAL_DIGITS = 38

# In Arrow's description of the columns, a text stands between its length and a zero.
_ZONE_OFFSET = re.compile(rb"(?<=\x06\0\0\0)[+-]\d\d:\d\d(?=\0)")


def read_parquet(file: File) -> Table:
    try:
        with _without_zone_offsets(file).open() as stream:
            cells = pl.scan_parquet(stream)
            schema = cells.collect_schema()
            _check_types(file, schema)
            # A small file can hold any number of rows.
            check_memory(f"Reading {file.name}", 8 * len(schema) * cells.select(pl.len()).collect().item())
            return from_frame(file.name, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, binascii.Error) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is a damaged Parquet file, or one of an unusual kind: {cause}"
        ) from None


def _without_zone_offsets(file: File) -> File:
    """Polars fails on a zone such as +05:30. The times themselves are stored in UTC, so call it that."""
    with file.open() as stream:
        written = pl.read_parquet_metadata(stream).get("ARROW:schema", "").encode()
    schema, offsets = _ZONE_OFFSET.subn(b"+00:00", base64.b64decode(written))
    return File(file.name, file.data[:].replace(written, base64.b64encode(schema))) if offsets else file


def _check_types(file: File, schema: pl.Schema) -> None:
    for name, kind in schema.items():
        if isinstance(kind, pl.Decimal) and kind.precision > _MOST_DECIMAL_DIGITS:
            raise InputError(
                f"{file.name}, column {name!r}: decimals of over {_MOST_DECIMAL_DIGITS} digits "
                "cannot be read, so save it as floating-point numbers."
            )
