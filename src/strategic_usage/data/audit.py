"""What would flatter a model: copies among the rows, and leaks among the columns."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices
from strategic_usage.data.applicants import Rows
from strategic_usage.data.columns.copies import find_copies
from strategic_usage.data.columns.leaks import find_leaks
from strategic_usage.data.selection import Selection


@dataclass(frozen=True, eq=False)
class Findings:
    """`leaks` names the columns of each leak that is not wholly trusted; `suspects` are the untrusted."""

    copies: Indices | None
    leaks: list[list[str]]
    suspects: tuple[str, ...]


def audit(rows: Rows, chosen: Selection, trusted: Set[int], *, look_for_copies: bool) -> Findings:
    days = [rows.timeline.applied.values] if rows.timeline else []
    columns = [*chosen.values.values(), *days]
    compared = [column for column in columns if not _may_be_a_key(column)] or columns
    values = _side_by_side(compared)
    hashes = values.hash_rows()
    copies = find_copies(values, hashes, rows.good) if look_for_copies else None
    if len(compared) < len(columns):
        hashes = _side_by_side(columns).hash_rows()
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


def _side_by_side(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(k): column for k, column in enumerate(columns)})


def _may_be_a_key(values: pl.Series) -> bool:
    """Whole numbers that never repeat, as when copies were given numbers of their own."""
    return all((part % 1 == 0).all() and part.n_unique() == len(part) for part in (values.head(5000), values))
