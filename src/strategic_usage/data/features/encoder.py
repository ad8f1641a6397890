"""From a table's columns to the matrix of features, for the population and for new rows alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import MOST_FEATURE_CELLS, check_cells, check_memory
from strategic_usage.data.columns.contents import Format
from strategic_usage.data.columns.gaps import with_gaps
from strategic_usage.data.features.recipes import Recipe
from strategic_usage.data.files.in_memory import from_frame, from_rows, is_frame
from strategic_usage.data.files.table import Heading, Table, named

_BLOCK_ROWS = 10_000
_SOURCE = "The new table"
_DEFAULT_NAME = re.compile(r"(column_)?\d+")


@dataclass(frozen=True)
class Encoder:
    """Columns are known by their index in a table with these headings.

    `applied` is the column with the day of application, and its format, if some feature is an age.
    """

    headings: tuple[Heading, ...]
    label: int
    recipes: Mapping[int, Recipe]
    missing: tuple[str, ...]
    applied: tuple[int, Format] | None

    def __call__(self, rows: Any) -> Floats:
        table = from_frame(_SOURCE, rows) if is_frame(rows) else from_rows(_SOURCE, rows)
        needed = sorted([*self.recipes, self.applied[0]] if self.applied else self.recipes)
        places = dict(zip(needed, self._locate(table, needed), strict=True))
        table = with_gaps(table, set(places.values()), self.missing)
        days = None
        if self.applied:
            index, format = self.applied
            days = format.read(table.column(places[index])).values
        return self.matrix(
            _SOURCE, [recipe.read(table.column(places[k]), days) for k, recipe in self.recipes.items()]
        )

    @property
    def names(self) -> list[str]:
        return [name for recipe in self.recipes.values() for name in recipe.features.names]

    @property
    def spans(self) -> list[range]:
        """The places of each recipe's features."""
        widths = (len(recipe.features.names) for recipe in self.recipes.values())
        return [range(*edges) for edges in pairwise([0, *accumulate(widths)])]

    def matrix(self, source: str, columns: Sequence[pl.Series]) -> Floats:
        """The features of columns that have been read, one for each recipe."""
        spans = self.spans
        users, width = len(columns[0]), spans[-1].stop
        check_cells(f"{source}: {users:,} rows × {width:,} features", users * width, MOST_FEATURE_CELLS)
        check_memory(f"{source}, with {width:,} features,", 8 * width * (users + min(users, _BLOCK_ROWS)))
        x = np.empty((users, width))
        # Writing down a column of a row-major array is slow, so turn one block at a time.
        block = np.empty((width, min(users, _BLOCK_ROWS)))
        for start in range(0, users, _BLOCK_ROWS):
            rows = x[start : start + _BLOCK_ROWS]
            for recipe, values, span in zip(self.recipes.values(), columns, spans, strict=True):
                out = block[span.start : span.stop, : len(rows)]
                recipe.features.write(values.slice(start, len(rows)), out)
            rows[:] = block[:, : len(rows)].T
        return x

    def _locate(self, table: Table, needed: list[int]) -> list[int]:
        """Where the needed columns are: by name if both tables have names, else by position."""
        found = [self._by_name(table, index) for index in needed]
        if all(len(matches) == 1 for matches in found):
            return [matches[0] for matches in found]
        has_names = any(not _DEFAULT_NAME.fullmatch(name) for heading in table.headings for name in heading)
        for index, matches in zip(needed, found, strict=True):
            if has_names and self.headings[index] and not matches:
                raise InputError(f"{_SOURCE} lacks the column {self.headings[index][0]!r}.")
        everything = list(range(len(self.headings)))
        for order in (everything, [k for k in everything if k != self.label], needed):
            if len(order) == len(table.headings):
                return [order.index(index) for index in needed]
        raise InputError(
            f"{_SOURCE} has {len(table.headings)} columns, but needs the original {len(everything)} "
            "in their order, with or without the label."
        )

    def _by_name(self, table: Table, index: int) -> list[int]:
        return next(filter(None, (named(table.headings, name) for name in self.headings[index])), [])
