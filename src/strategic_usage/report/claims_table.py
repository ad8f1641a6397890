"""The table of the reproduction, for the terminal and the page alike."""

import polars as pl

from strategic_usage.report.text_table import Table

_HEADERS = {
    "name": "Claim",
    "status": "Verdict",
    "obtained": "Obtained",
    "expected": "Expected",
    "source": "Expected from",
}


def claims_table(title: str, claims: pl.DataFrame) -> Table:
    columns = [name for name in _HEADERS if name in claims.columns]  # Format 1 has no sources.
    rows = [list(row) for row in claims.select(columns).rows()]
    return Table(title, [_HEADERS[name] for name in columns], rows, labels=len(columns))
