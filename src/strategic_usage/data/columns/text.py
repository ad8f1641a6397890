"""A column as its distinct spellings, and the categories that they stand for."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from strategic_usage.data.columns import parsing
from strategic_usage.data.files.table import Column


class Text:
    """A column's distinct spellings, so that each is parsed once however often it occurs."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._cells = column.cells.cast(pl.String) if column.cells.dtype == pl.Null else column.cells
        tally = self._cells.alias("cell").value_counts()
        self.spellings, self.counts = tally["cell"], tally["count"].cast(pl.Int64)
        self.tidy = parsing.tidy(self.spellings).fill_null("")

    @cached_property
    def words(self) -> pl.Series:
        """The category of each spelling; empty if missing."""
        gaps = self._plain.is_in(parsing.MISSING)
        # Where gaps are spelled otherwise, NA is North America or Namibia.
        other_gaps = gaps & (self._plain != "na")
        return self._plain.set(other_gaps if other_gaps.any() else gaps, "")

    @cached_property
    def present(self) -> pl.Series:
        """Which spellings are no gap in a column of numbers or dates."""
        return ~self.tidy.is_in(parsing.NO_VALUE)

    @cached_property
    def _plain(self) -> pl.Series:
        return parsing.with_point(self.tidy)

    def codes(self, words: Sequence[str]) -> pl.Series:
        """For each row, the place of its category among `words`, or -1."""
        exact = {word: place for place, word in enumerate(words)}
        # A frame of new rows may hold the code 06378 as the number 6378.
        unpadded = {word.lstrip("0") or "0": place for word, place in exact.items() if word.isdecimal()}
        places = dict.fromkeys(parsing.MISSING, exact.get("", -1)) | unpadded | exact
        return self.spread(self._plain.replace_strict(places, default=-1, return_dtype=pl.Int64))

    def spread(self, values: pl.Series) -> pl.Series:
        """From a value for each spelling to a value for each row."""
        if self._cells.is_empty():
            return values
        return self._cells.replace_strict(self.spellings, values, return_dtype=values.dtype)

    def where(self, spellings: pl.Series) -> pl.Series:
        """From some of the spellings to the rows that have them."""
        return self._cells.is_in(self.spellings.filter(spellings).implode(), nulls_equal=True)

    def sizes(self, words: pl.Series) -> dict[str, int]:
        """The number of rows for each of the spellings' `words`, in sorted order."""
        return dict(
            pl.DataFrame({"word": words, "rows": self.counts}).group_by("word").sum().sort("word").rows()
        )

    def names(self, words: pl.Series) -> dict[str, str]:
        """The commonest spelling of each of the spellings' `words`."""
        spelled = parsing.with_point(self.spellings.cast(pl.String).str.strip_chars())
        tally = pl.DataFrame({"word": words, "name": spelled, "count": self.counts})
        commonest = tally.sort("count", "name", descending=[True, False]).unique("word", keep="first")
        return dict(commonest.drop("count").rows())

    def rows(self, spellings: pl.Series) -> int:
        return int(self.counts.filter(spellings).sum())
