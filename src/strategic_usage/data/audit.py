"""What would flatter a model: copies among the rows, and leaks among the columns."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices
from strategic_usage.data.columns.copies import find_copies
from strategic_usage.data.columns.leaks import find_leaks
from strategic_usage.data.rows import Rows
from strategic_usage.data.selection import Selection


@dataclass(frozen=True, eq=False)
class Findings:
    """`leaks` names the columns of each leak that is not wholly trusted; `suspects` are the untrusted."""

    copies: Indices | None
    leaks: list[list[str]]
    suspects: tuple[str, ...]


def audit(rows: Rows, chosen: Selection, trusted: Set[int], *, look_for_copies: bool) -> Findings:
    days = [rows.timeline.applied.values] if rows.timeline else []
    values = pl.DataFrame({str(k): column for k, column in enumerate([*chosen.values.values(), *days])})
    hashes = values.hash_rows()
    copies = find_copies(values, hashes, rows.good) if look_for_copies else None
    order = np.argsort(hashes.to_numpy())  # So that the order of the file decides nothing.
    if copies is not None:
        order = order[copies[order] == order]
    leaks = [leak for leak in find_leaks(chosen.values, rows.good, order) if set(leak) - trusted]
    suspects = sorted({index for leak in leaks for index in leak} - trusted)
    return Findings(
        copies,
        [[rows.table.column(index).name for index in leak] for leak in leaks],
        tuple(rows.table.column(index).name for index in suspects),
    )
