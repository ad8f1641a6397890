"""A table as it was found: named columns of cells that know their row in the source."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError

Heading = tuple[str, ...]
"""A column's names, the one to show first. Empty if it has none."""


@dataclass(frozen=True, eq=False)
class Column:
    source: str
    position: int
    heading: Heading
    cells: pl.Series
    rows: Indices

    @property
    def name(self) -> str:
        return self.heading[0] if self.heading else f"column {self.position}"

    @property
    def title(self) -> str:
        """The column as a sentence names it."""
        return f"column {self.name!r}" if self.heading else self.name

    def fault(self, where: pl.Series, problem: str) -> InputError:
        """The error for the first cell at which `where` holds."""
        index = int(where.arg_true()[0])
        value = self.cells[index]
        shown = "an empty cell" if value is None else quoted(value)
        return InputError(f"{self.source}, row {self.rows[index]}, {self.title}: {shown} {problem}.")


@dataclass(frozen=True, eq=False)
class Table:
    """Cells below the header. `skipped` counts the rows left out, by what they were."""

    source: str
    headings: tuple[Heading, ...]
    frame: pl.DataFrame
    rows: Indices
    skipped: tuple[tuple[int, str], ...] = ()
    separator: str | None = None
    decimal: str | None = None  # The mark seen in columns that are already typed.

    def column(self, index: int) -> Column:
        return Column(self.source, index + 1, self.headings[index], self.frame.to_series(index), self.rows)

    def without(self, rows: Mask, reason: str) -> "Table":
        if not (count := int(np.count_nonzero(rows))):
            return self
        skipped = (*self.skipped, (count, reason))
        return replace(self, frame=self.frame.filter(~rows), rows=self.rows[~rows], skipped=skipped)

    def find(self, wanted: str | int) -> int:
        """The index of the column with this name, or else at this position counted from 1."""
        text, width = str(wanted), len(self.headings)
        found = named(self.headings, text)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.source} has {len(found)} columns named {text!r}: "
                f"give the position of one ({listed(str(index + 1) for index in found)})."
            )
        position = fold(text).removeprefix("column ")
        if position.isdecimal() and 1 <= int(position) <= width:
            return int(position) - 1
        if not (names := [heading[0] for heading in self.headings if heading]):
            raise InputError(
                f"{self.source} has no column {text!r}: with no header, give a position from 1 to {width}."
            )
        nearest = get_close_matches(text, names, n=1)
        hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise InputError(
            f"{self.source} has no column {text!r}{hint}: its {width} columns are {listed(names, most=30)}."
        )


def named(headings: Sequence[Heading], name: str) -> list[int]:
    """The columns with exactly this name, or else with this name in another case or padding."""
    exact = [index for index, heading in enumerate(headings) if name in heading]
    return exact or [index for index, heading in enumerate(headings) if fold(name) in map(fold, heading)]


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def numbered(first: int, count: int) -> Indices:
    return np.arange(first, first + count, dtype=np.int64)
