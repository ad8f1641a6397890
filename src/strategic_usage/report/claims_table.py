"""The table of the reproduction, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from strategic_usage.report.text_table import Table, as_text


def claims_table(claims: Sequence[Mapping[str, Any]]) -> Table:
    rows = [[as_text(claim[key]) for key in ("name", "expected", "obtained", "status")] for claim in claims]
    headers = ["Claim", "Expected", "Obtained", "Verdict"]
    return Table("Claims", headers, rows, pl.DataFrame(rows, headers, orient="row"), labels=4)
