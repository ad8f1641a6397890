"""Tables as people read them, in the terminal, a page or a notebook, and the spelling of their numbers."""

import csv
import json
import re
from dataclasses import dataclass
from html import escape
from io import StringIO
from typing import Any

import polars as pl

from strategic_usage.core.figures import figure_named

MOST_ROWS = 200
_MOST_CSV_ROWS = 5000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ROUNDS_TO_NOTHING = 0.0005
_LEAST_SHARE = 1e-6  # Anything smaller is a solver's noise.


@dataclass(frozen=True, eq=False)
class TextTable:
    """A table of text, with the figures behind it for a spreadsheet.

    Attributes:
        rows: All of them. If they are too many to show, the table says so.
        data: What "Save as CSV" saves: the numbers, unrounded and one to a column. Only words need none.
        labels: How many columns name a row. The rest hold numbers.
    """

    title: str
    headers: list[str]
    rows: list[list[str]]
    data: pl.DataFrame | None = None
    note: str = ""
    labels: int = 1

    @property
    def shown_rows(self) -> list[list[str]]:
        return self.rows[:MOST_ROWS]

    @property
    def footnote(self) -> str:
        cut = f"The first {MOST_ROWS} of {len(self.rows):,} rows are shown; --out stores all."
        return f"{self.note} {cut if len(self.rows) > MOST_ROWS else ''}".strip()

    @property
    def file_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.lower())) + ".csv"

    @property
    def csv_note(self) -> str:
        rows = len(self.rows if self.data is None else self.data)
        return f"(the first {_MOST_CSV_ROWS:,} of {rows:,} rows)" if rows > _MOST_CSV_ROWS else ""

    def csv(self) -> str:
        """The table for a spreadsheet. Text that would run as a formula gets a leading apostrophe."""
        rows: list[Any] = [self.headers, *self.rows[:_MOST_CSV_ROWS]]
        if self.data is not None:
            rows = [self.data.columns, *self.data.head(_MOST_CSV_ROWS).rows()]
        csv.writer(text := StringIO()).writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
            for row in rows
        )
        return text.getvalue()

    def _repr_html_(self) -> str:
        rows = [("th", self.headers), *(("td", row) for row in self.shown_rows)]
        lines = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in rows)
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table><p>{escape(self.footnote)}</p>"


def percent(value: float | None) -> str:
    """A share to a tenth of a point. A small one is never rounded to nothing."""
    if value is None:
        return "–"
    return f"{100 * value:.1g}%" if _LEAST_SHARE < abs(value) < _ROUNDS_TO_NOTHING else f"{value:z.1%}"


def number(value: float | None) -> str:
    """A number to three digits or so. A small one is never rounded to nothing."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}" if abs(value) >= 0.1 else f"{value:z.2g}"


def figure(name: str, value: Any) -> str:
    """A named figure in its own unit. Any other share is named "share"."""
    return percent(value) if name == "share" or figure_named(name).unit == "share" else number(value)


def with_range(name: str, mean: float | None, low: float | None, high: float | None) -> str:
    """A figure, and in brackets its lowest and highest values if they differ."""
    shown, least, most = (figure(name, value) for value in (mean, low, high))
    return shown if least == most else f"{shown} ({least.removesuffix('%')} to {most})"


def as_text(value: Any) -> str:
    """A stored value for a reader: text as it is, and anything else as JSON."""
    if value is None:
        return "–"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
