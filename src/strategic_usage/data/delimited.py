"""CSV and its relatives."""

import csv
import io
import mmap
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.layout import HEAD_ROWS, Layout, find_layout, trimmed
from strategic_usage.data.table import Table
from strategic_usage.data.unpacking import Bytes, File

_GAPS = ("NA", "?")

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,14})")
_PLAIN = re.compile(_WHOLE.pattern + r"(\.\d+)?([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def likely_types(
    data: bytes | mmap.mmap, samples: Sequence[Sequence[str]], separator: str, decimal: str | None
) -> tuple[list[type[pl.DataType]], str | None]:
    """A type for each column from its top cells, and the decimal mark that those cells show."""
    mark = "." if any(map(_shows_point, samples)) else None
    if not mark and separator != "," and decimal != ".":
        swapped = [[cell.replace(",", ".") for cell in cells] for cells in samples]
        # Told of decimal commas, Polars still reads 1.234 as a fraction.
        if any(map(_shows_point, swapped)) and not re.search(rb"\.\d{3}(?!\d)", data):
            return [_likely_type(cells, points=True) for cells in swapped], ","
    return [_likely_type(cells, points=separator == "," and decimal != ",") for cells in samples], mark


def gaps_among_numbers(
    samples: Sequence[Sequence[str]], types: Sequence[type[pl.DataType]]
) -> dict[str, str]:
    """How each column of numbers spells a gap. In a column of text, NA may be a name."""
    return {
        f"column_{k}": "?" if "?" in cells else "NA"
        for k, (cells, kind) in enumerate(zip(samples, types, strict=True))
        if kind != pl.String
    }


def settled(body: pl.DataFrame, samples: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Make numbers of the columns that were held back as possible codes, if no row shows them to be."""
    numbers = []
    for cells, top in zip(body, samples, strict=True):
        if cells.dtype == pl.String and _may_be_codes(_filled(top)):
            whole = cells.cast(pl.Int64, strict=False)
            is_plain = whole.cast(pl.String).eq_missing(cells) | cells.is_in(_GAPS)
            if is_plain.all():
                numbers.append(whole)
    return body.with_columns(numbers)


def _likely_type(cells: Sequence[str], *, points: bool) -> type[pl.DataType]:
    """`points` says that 1.234 has a decimal point even in a column that does not show it."""
    filled = _filled(cells)
    if not filled or not all(map(_PLAIN.fullmatch, filled)) or _may_be_codes(filled):
        return pl.String
    if points or _shows_point(filled):
        return pl.Float64
    return pl.Int64 if all(map(_WHOLE.fullmatch, filled)) else pl.String


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell and cell not in _GAPS]


def _may_be_codes(cells: Sequence[str]) -> bool:
    """Whether a later row could be padded with zeros, as in 06378, which parsing would hide."""
    return bool(cells) and all(
        cell.isdecimal() and len(cell) > 1 and _WHOLE.fullmatch(cell) for cell in cells
    )


def _shows_point(cells: Sequence[str]) -> bool:
    return any("." in c and _PLAIN.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in cells)


# In order of preference: ranking by language misjudges a lone £ or é among digits.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|", " "]

# How much of the top is searched for a habit such as padding, for the separator, and for the header.
_HABIT_BYTES = 65_536
_DIALECT_LINES, _DIALECT_BYTES = 30, 8_000
_HEAD_BYTES = 4_000_000


def read_delimited(file: File, label: str, decimal: str | None) -> Table:
    source = file.name
    data = _as_utf8(source, file.data)
    if re.search(rb"\r[^\n]", data[:_HABIT_BYTES]):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = _separator(_top(data, _DIALECT_LINES, _DIALECT_BYTES))
    data = _without_padding(data, separator)
    quote = '"' if data.find(b'"') >= 0 and re.search(f'(?:^|[\n{separator}])"'.encode(), data) else None

    lines = io.StringIO(_top(data, 3 * HEAD_ROWS, _HEAD_BYTES), newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE)
    try:
        records = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    except csv.Error:
        raise _malformed(source, data, separator, quote, None) from None
    head = [row for row, _ in records]
    layout = find_layout(source, head, label)
    if layout.start == len(head) and reader.line_num == len(lines):
        return layout.table(source, pl.DataFrame())

    width = len(layout.headings)
    top = [row for row in head[layout.start :] if len(row) == width]
    samples = [[row[k] for row in top] for k in range(width)]
    guess, mark = likely_types(data, samples, separator, decimal)

    def parse(types: Sequence[type[pl.DataType]]) -> pl.DataFrame:
        with file.open() as stream:
            return pl.read_csv(
                data if isinstance(data, bytes) else stream,
                has_header=False,
                separator=separator,
                quote_char=quote,
                skip_lines=records[layout.start - 1][1] if layout.start else 0,
                schema={f"column_{k}": kind for k, kind in enumerate(types)},
                null_values=gaps_among_numbers(samples, types),
                decimal_comma=mark == ",",
                missing_columns="insert",
            )

    # The top rows only suggest types: one cell that disagrees, and all rows decide from their text.
    for types in (guess, [pl.String] * width):
        try:
            body = settled(parse(types), samples)
        except pl.exceptions.PolarsError:
            continue
        table = trimmed(layout.table(source, body))
        # Polars pads a short row in silence, which leaves its last cell empty.
        open_ended = body.to_series(width - 1).is_null().to_numpy()
        if len(suspects := table.rows[open_ended[table.rows - layout.start - 1]]):
            _check_widths(source, data, separator, quote, width, suspects.tolist())
        return replace(table, separator=separator, decimal=mark)
    raise _malformed(source, data, separator, quote, layout)


def _as_utf8(source: str, data: Bytes) -> Bytes:
    wide = b"\0" in data[:2]
    if not wide and np.frombuffer(data, np.uint8).max() < 128:  # A large ASCII file stays mapped.
        return data
    from charset_normalizer import from_bytes

    allowed = ["utf_16_le", "utf_16_be"] if wide else _ENCODINGS
    matches = from_bytes(data[:], cp_isolation=allowed, threshold=100, preemptive_behaviour=False)
    match = matches.best() if wide else min(matches, key=lambda m: allowed.index(m.encoding), default=None)
    if match is None:
        raise InputError(f"{source} is not a table in Excel, Parquet, or UTF-8, UTF-16 or Windows-1252 text.")
    return str(match).encode()


def _top(data: Bytes, lines: int, size: int) -> str:
    """The first whole lines, up to a number or until they pass a size."""
    end = 0
    for _ in range(lines):
        end = data.find(b"\n", end) + 1 or len(data)
        if end > size:
            break
    return data[:end].decode()


def _separator(sample: str) -> str:
    from clevercsv import Detector

    unpadded = re.sub(r" *([,;\t|]) *", r"\1", re.sub(r"(?m)^ +| +(?= |\r?$)|\x00", "", sample))
    dialect = Detector().detect(unpadded, delimiters=_SEPARATORS) if unpadded.strip() else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _without_padding(data: Bytes, separator: str) -> Bytes:
    """Remove spaces beside separators, which would hide quotes or make columns of their own."""
    mark = separator.encode()
    if separator != " " and not re.search(b"[" + mark + b'] |" [' + mark + b"]", data[:_HABIT_BYTES]):
        return data
    parts = data[:].split(b'"')
    outside = b'"'.join(parts[::2])
    for padded in (mark + b" ", b" " + mark, b"\n ", b" \n", b" \r"):
        while padded in outside:
            outside = outside.replace(padded, padded.replace(b" ", b"", 1))
    parts[::2] = outside.strip(b" ").split(b'"')
    return b'"'.join(parts)


def _check_widths(
    source: str, data: Bytes, separator: str, quote: str | None, width: int, rows: Sequence[int]
) -> None:
    records = _records(data, quote)
    for row in rows:
        if (cells := records[row - 1].count(separator.encode()) + 1) != width:
            raise InputError(f"{source}, row {row}: there are {cells} cells, but most rows have {width}.")


def _records(data: Bytes, quote: str | None) -> list[bytes]:
    """Each row without its quoted text, in which separators and line ends do not count."""
    return (b"".join(data[:].split(b'"')[::2]) if quote else data[:]).split(b"\n")


def _malformed(
    source: str, data: Bytes, separator: str, quote: str | None, layout: Layout | None
) -> InputError:
    """Polars names no row when it gives up, so find the row."""
    in_order = f'(?:[^"]++|(?<![^{separator}\n])"(?:[^"]++|"")*+"(?![^{separator}\r\n]))*+'
    if quote and (match := re.match(in_order.encode(), data)) and match.end() < len(data):
        row = len(_records(data[: match.end()], quote))
        return InputError(f"{source}, row {row}: a quotation mark is out of place or never closed.")
    if layout:
        width, records = len(layout.headings), _records(data, quote)
        long = [
            k + 1 for k in range(layout.start, len(records)) if records[k].count(separator.encode()) >= width
        ]
        _check_widths(source, data, separator, quote, width, long)
    return InputError(f"{source} cannot be read as a table of text.")
