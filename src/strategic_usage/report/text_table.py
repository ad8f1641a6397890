"""A table for people to read, with the figures behind it for a spreadsheet."""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

MOST_ROWS = 200
_MOST_CSV_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Table:
    """The first `labels` columns name a row, and the rest are numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    data: pl.DataFrame
    note: str = ""
    labels: int = 1

    @property
    def csv_note(self) -> str:
        rows = len(self.data)
        return f"(the first {_MOST_CSV_ROWS:,} of {rows:,} rows)" if rows > _MOST_CSV_ROWS else ""

    def csv(self) -> str:
        """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        data = self.data.head(_MOST_CSV_ROWS)
        safe = data.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"))
        return safe.write_csv()


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:z.1%}"


def number(value: float | None) -> str:
    """Three digits or so, but a small value is never rounded to nothing."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}" if abs(value) >= 0.1 else f"{value:z.2g}"


def figure(name: str, value: Any) -> str:
    """A named figure in its own unit."""
    return percent(value) if any(word in name for word in ("bad_in", "shut_out", "share")) else number(value)


def with_range(name: str, mean: float | None, low: float | None, high: float | None) -> str:
    shown, least, most = (figure(name, value) for value in (mean, low, high))
    return shown if least == most else f"{shown} ({least.removesuffix('%')} to {most})"


def as_text(value: Any) -> str:
    return (
        "–" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )
