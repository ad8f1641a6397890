"""From a table's columns to the matrix of features, for the population and for new rows alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import MOST_FEATURE_CELLS, check_cells, check_memory
from strategic_usage.data.features.standard import Feature
from strategic_usage.data.files.in_memory import from_frame, from_rows, is_frame
from strategic_usage.data.files.table import Heading, Table, named

_BLOCK_ROWS = 10_000
_SOURCE = "The new table"
_DEFAULT_NAME = re.compile(r"(column_)?\d+")


@dataclass(frozen=True)
class Encoder:
    """`features[k]` comes from the column at index `used[k]` of a table with these headings."""

    headings: tuple[Heading, ...]
    label: int
    used: tuple[int, ...]
    features: tuple[Feature, ...]

    def __call__(self, rows: Any) -> Floats:
        table = from_frame(_SOURCE, rows) if is_frame(rows) else from_rows(_SOURCE, rows)
        columns = map(table.column, self._locate(table))
        return self.matrix(
            _SOURCE, [f.read(column) for f, column in zip(self.features, columns, strict=True)]
        )

    @property
    def names(self) -> list[str]:
        return [name for feature in self.features for name in feature.names]

    def matrix(self, source: str, columns: Sequence[pl.Series]) -> Floats:
        """The features of columns that have been read, one for each of `features`."""
        edges = [0, *accumulate(len(feature.names) for feature in self.features)]
        users, width = len(columns[0]), edges[-1]
        check_cells(f"{source}: {users:,} rows × {width:,} features", users * width, MOST_FEATURE_CELLS)
        check_memory(f"{source}, with {width:,} features,", 8 * width * (users + min(users, _BLOCK_ROWS)))
        x = np.empty((users, width))
        # Writing down a column of a row-major array is slow, so turn one block at a time.
        block = np.empty((width, min(users, _BLOCK_ROWS)))
        for start in range(0, users, _BLOCK_ROWS):
            rows = x[start : start + _BLOCK_ROWS]
            for feature, values, (low, high) in zip(self.features, columns, pairwise(edges), strict=True):
                feature.write(values.slice(start, len(rows)), block[low:high, : len(rows)])
            rows[:] = block[:, : len(rows)].T
        return x

    def _locate(self, table: Table) -> list[int]:
        """Where the used columns are: by name if both tables have names, else by position."""
        found = [self._by_name(table, index) for index in self.used]
        if all(len(matches) == 1 for matches in found):
            return [matches[0] for matches in found]
        has_names = any(not _DEFAULT_NAME.fullmatch(name) for heading in table.headings for name in heading)
        for index, matches in zip(self.used, found, strict=True):
            if has_names and self.headings[index] and not matches:
                raise InputError(f"{_SOURCE} lacks the column {self.headings[index][0]!r}.")
        everything = list(range(len(self.headings)))
        for order in (everything, [k for k in everything if k != self.label], list(self.used)):
            if len(order) == len(table.headings):
                return [order.index(index) for index in self.used]
        raise InputError(
            f"{_SOURCE} has {len(table.headings)} columns, but needs the original {len(everything)} "
            "in their order, with or without the label."
        )

    def _by_name(self, table: Table, index: int) -> list[int]:
        return next(filter(None, (named(table.headings, name) for name in self.headings[index])), [])
