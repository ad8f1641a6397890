"""Which columns of a text file can be parsed as numbers straight from its bytes, which is fastest."""

import mmap
import re
from collections.abc import Sequence

import polars as pl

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
