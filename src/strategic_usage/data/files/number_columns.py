"""Which columns of a text file can be parsed as numbers straight from its bytes, which is fastest."""

import mmap
import re
from collections.abc import Sequence

import polars as pl

COMMON_GAPS = ("NA", "?")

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


def _likely_type(cells: Sequence[str], *, points: bool) -> type[pl.DataType]:
    """`points` says that 1.234 has a decimal point even in a column that does not show it."""
    filled = [cell for cell in cells if cell and cell not in COMMON_GAPS]
    if not filled or not all(map(_PLAIN.fullmatch, filled)):
        return pl.String
    if points or _shows_point(filled):
        return pl.Float64
    return pl.Int64 if all(map(_WHOLE.fullmatch, filled)) else pl.String


def _shows_point(cells: Sequence[str]) -> bool:
    return any("." in c and _PLAIN.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in cells)
