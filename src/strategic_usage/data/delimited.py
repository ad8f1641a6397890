"""Reading CSV and its relatives. The top rows decide the separator and the layout, and Polars reads on."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from io import BytesIO
from itertools import islice

import chardet
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.data.layout import HEAD_ROWS, find_layout, trimmed
from strategic_usage.data.table import Table, fold

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = "\t;|, "  # The first wins a tie: commas and spaces also occur within cells.
_HABIT_BYTES = 65_536  # How much of the top is searched for a habit, such as padding.

_GAPS = ("NA", "?")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,14})")
_PLAIN = re.compile(_WHOLE.pattern + r"(\.\d+)?([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_delimited(source: str, data: bytes, label: str, decimal: str | None) -> Table:
    """Read a text file's cells. Columns of plain numbers come typed, which is faster, and others as text."""
    file = _Delimited(source, _as_utf8(source, data), label)
    head, line_counts = file.head()
    layout = find_layout(source, head, label)
    if layout.start == len(head) < HEAD_ROWS:
        return layout.table(source, pl.DataFrame())

    width = len(layout.headings)
    samples = [[row[k] for row in head[layout.start :] if len(row) == width] for k in range(width)]
    guess, mark = _likely_types(file, samples, decimal)
    # The top rows only suggest types: one cell that disagrees, and all rows decide from their text.
    as_text: list[type[pl.DataType]] = [pl.String] * width
    for types in (guess, as_text):
        try:
            body = pl.read_csv(
                file.data,
                has_header=False,
                separator=file.separator,
                quote_char=file.quote,
                skip_lines=line_counts[layout.start],
                schema={str(k): kind for k, kind in enumerate(types)},
                null_values={  # Among words, NA may be a name.
                    str(k): "?" if "?" in samples[k] else "NA" for k in range(width) if types[k] != pl.String
                },
                decimal_comma=mark == ",",
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            continue
        table = trimmed(layout.table(source, _with_whole_numbers(body, samples)))
        # Polars pads a short row in silence, which leaves its last cell empty.
        open_ended = body.to_series(-1).is_null().to_numpy()
        file.check_widths(table.rows[open_ended[table.rows - layout.start - 1]].tolist(), width)
        return replace(table, separator=file.separator, decimal=mark)
    # Polars names no row when it gives up, so find the row.
    file.check_quotes()
    file.check_widths((k + 1 for k, n in enumerate(file.widths) if k >= layout.start and n > width), width)
    raise InputError(f"{source} cannot be read as a table of text.")


def _as_utf8(source: str, data: bytes) -> bytes:
    telling = _HABIT_BYTES if data.isascii() else len(data)
    encoding = chardet.detect(data, max_bytes=telling, include_encodings=_ENCODINGS)["encoding"]
    try:
        return data if encoding in ("ascii", "utf-8") else data.decode(encoding or "utf-8").encode()
    except UnicodeError:
        raise InputError(
            f"{source} is not a table in Excel, Parquet, or UTF-8, UTF-16 or Windows-1252 text."
        ) from None


class _Delimited:
    """A text file as Polars can read it: in UTF-8, with line feeds, and no spaces beside its separators."""

    def __init__(self, source: str, data: bytes, label: str) -> None:
        if re.search(rb"\r[^\n]", data[:_HABIT_BYTES]):
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = [line.decode().strip(" \r\n") for line in islice(BytesIO(data), HEAD_ROWS)]
        separator = max(_SEPARATORS, key=lambda separator: _fitness(separator, lines, label))
        data = _without_padding(data, separator.encode())
        is_quoted = data.startswith(b'"') or (
            b'"' in data and any(start + b'"' in data for start in (separator.encode(), b"\n"))
        )
        self.source, self.data, self.separator = source, data, separator
        self.quote = '"' if is_quoted else None

    def head(self) -> tuple[list[list[str]], list[int]]:
        """The top rows, and the number of lines above each and above the next: a cell may span several."""
        reader = csv.reader(
            map(bytes.decode, BytesIO(self.data)), delimiter=self.separator, quotechar=self.quote
        )
        try:
            rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
        except csv.Error:
            self.check_quotes()
            raise InputError(f"{self.source} cannot be read as a table of text.") from None
        return [row for row, _ in rows], [0, *(lines for _, lines in rows)]

    @cached_property
    def widths(self) -> list[int]:
        """The number of cells in each row."""
        unquoted = b"".join(self.data.split(b'"')[::2]) if self.quote else self.data
        return [row.count(self.separator.encode()) + 1 for row in unquoted.split(b"\n")]

    def check_widths(self, rows: Iterable[int], width: int) -> None:
        for row in rows:
            if (cells := self.widths[row - 1]) != width:
                raise InputError(
                    f"{self.source}, row {row}: there are {cells} cells, but most rows have {width}."
                )

    def check_quotes(self) -> None:
        in_order = f'(?:[^"]++|(?<![^{self.separator}\n])"(?:[^"]++|"")*+"(?![^{self.separator}\r\n]))*+'
        if self.quote and (sound := re.match(in_order.encode(), self.data)) and sound[0] != self.data:
            row = 1 + sum(unquoted.count(b"\n") for unquoted in sound[0].split(b'"')[::2])
            raise InputError(f"{self.source}, row {row}: a quotation mark is out of place or never closed.")


def _fitness(separator: str, lines: Sequence[str], label: str) -> float:
    """Score a separator by the rows that it splits alike, and more if it sets numbers and the label apart."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if len(row) > 1]
    except csv.Error:
        return 0
    width, alike = max(Counter(map(len, rows)).items(), key=lambda item: item[1], default=(0, 0))
    cells = [cell.strip() for row in rows if len(row) == width for cell in row]
    numbers = sum(bool(re.fullmatch(r"-?\d[\d.,]*", cell)) for cell in cells) / max(len(cells), 1)
    return alike * (1 + numbers + (not label.isdecimal() and fold(label) in map(fold, cells)))


def _without_padding(data: bytes, separator: bytes) -> bytes:
    """Remove spaces beside separators, which would hide quotes or make columns of their own."""
    if separator != b" " and not re.search(b'[%s] |" [%s]' % (separator, separator), data[:_HABIT_BYTES]):
        return data
    parts = data.split(b'"')
    outside = b'"'.join(parts[::2])
    for padded in (separator + b" ", b" " + separator, b"\n ", b" \n", b" \r"):
        while padded in outside:
            outside = outside.replace(padded, padded.replace(b" ", b"", 1))
    parts[::2] = outside.strip(b" ").split(b'"')
    return b'"'.join(parts)


def _likely_types(
    file: _Delimited, samples: Sequence[Sequence[str]], decimal: str | None
) -> tuple[list[type[pl.DataType]], str | None]:
    """Guess each column's type from its top cells, and give the decimal mark that those cells show."""
    mark = "." if any(map(_shows_point, samples)) else None
    if not mark and file.separator != "," and decimal != ".":
        swapped = [[cell.replace(",", ".") for cell in cells] for cells in samples]
        # Told of decimal commas, Polars still reads 1.234 as a fraction.
        if any(map(_shows_point, swapped)) and not re.search(rb"\.\d{3}(?!\d)", file.data):
            return [_likely_type(cells, points=True) for cells in swapped], ","
    return [_likely_type(cells, points=file.separator == "," and decimal != ",") for cells in samples], mark


def _likely_type(cells: Sequence[str], *, points: bool) -> type[pl.DataType]:
    """Guess one column's type. With `points`, 1.234 is a fraction even if no other cell shows so."""
    filled = [cell for cell in cells if cell and cell not in _GAPS]
    if not filled or not all(map(_PLAIN.fullmatch, filled)) or _may_be_codes(filled):
        return pl.String
    if points or _shows_point(filled):
        return pl.Float64
    return pl.Int64 if all(map(_WHOLE.fullmatch, filled)) else pl.String


def _with_whole_numbers(body: pl.DataFrame, samples: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Make numbers of the columns that were held back as possible codes, if no row shows them to be."""
    for cells, top in zip(body, samples, strict=True):
        if cells.dtype == pl.String and _may_be_codes(top):
            whole = cells.cast(pl.Int64, strict=False)
            if (whole.cast(pl.String).eq_missing(cells) | cells.is_in(_GAPS)).all():
                body = body.with_columns(whole)
    return body


def _may_be_codes(cells: Sequence[str]) -> bool:
    """Whether a later row could be padded with zeros, as in 06378, which parsing would hide."""
    filled = [cell for cell in cells if cell and cell not in _GAPS]
    return bool(filled) and all(re.fullmatch(r"[1-9]\d{1,14}", cell) for cell in filled)


def _shows_point(cells: Sequence[str]) -> bool:
    return any("." in c and _PLAIN.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in cells)
