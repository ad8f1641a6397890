"""A table for people to read, with the figures behind it for a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any

import polars as pl

from strategic_usage.core.figures import figure_named

MOST_ROWS = 200
_MOST_CSV_ROWS = 5000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+\-−]?\d[\d,.]*(e[+-]\d+)?%?")
_ROUNDS_TO_NOTHING = 0.0005
_LEAST_SHARE = 1e-6  # Anything smaller is a solver's noise.


@dataclass(frozen=True, eq=False)
class Table:
    """The first `labels` columns name a row, and the rest are numbers. `data` has the figures in full."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    data: pl.DataFrame | None = None
    note: str = ""
    labels: int = 1

    @property
    def file_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.lower()))

    @property
    def data_note(self) -> str:
        rows = 0 if self.data is None else len(self.data)
        return f"(the first {_MOST_CSV_ROWS:,} of {rows:,} rows)" if rows > _MOST_CSV_ROWS else ""

    def csv(self) -> str:
        """The rows and columns as they are shown."""
        return _csv([self.headers, *self.rows])

    def data_csv(self) -> str:
        assert self.data is not None
        return _csv([self.data.columns, *self.data.head(_MOST_CSV_ROWS).rows()])


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := StringIO(), lineterminator="\r\n").writerows(
        map(_for_spreadsheet, row) for row in rows
    )
    return text.getvalue()


def _for_spreadsheet(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    if _PLAIN_NUMBER.fullmatch(cell):
        return cell.replace("−", "-")
    return f"'{cell}" if _FORMULA.match(cell) else cell


def percent(value: float | None) -> str:
    """To a tenth of a point, but a small share is never rounded to nothing."""
    if value is None:
        return "–"
    return f"{100 * value:.1g}%" if _LEAST_SHARE < abs(value) < _ROUNDS_TO_NOTHING else f"{value:z.1%}"


def number(value: float | None) -> str:
    """Three digits or so, but a small value is never rounded to nothing."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}" if abs(value) >= 0.1 else f"{value:z.2g}"


def figure(name: str, value: Any) -> str:
    """A named figure in its own unit. Any other share is named "share"."""
    return percent(value) if name == "share" or figure_named(name).unit == "share" else number(value)


def with_range(name: str, mean: float | None, low: float | None, high: float | None) -> str:
    shown, least, most = (figure(name, value) for value in (mean, low, high))
    return shown if least == most else f"{shown} ({least.removesuffix('%')} to {most})"


def as_text(value: Any) -> str:
    return (
        "–" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )
