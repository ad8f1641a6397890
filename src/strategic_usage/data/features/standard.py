"""How one column becomes standardised features. These values hold summaries, never rows."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.data.columns.contents import Measures, read_as
from strategic_usage.data.columns.values import Kind, Text
from strategic_usage.data.files.table import MISSING_NAME, Column


@dataclass(frozen=True)
class Quantity:
    """A number or a date. The mean fills a gap, and a second feature flags it.

    `spread` is the standard deviation after filling; at 0, only the flag is left.
    """

    name: str
    kind: Kind
    convention: str | None
    mean: float
    spread: float
    missing_share: float

    @classmethod
    def fit(cls, measures: Measures) -> "Quantity":
        column, values = measures.column, measures.values
        missing_share = values.null_count() / len(values)
        mean, variance = cast(float, values.mean()), cast(float, values.var(ddof=0))
        if not math.isfinite(variance):
            raise column.fault(values.abs() == values.abs().max(), "is too large to work with")
        spread = 0.0 if is_constant(values) else math.sqrt(variance * (1 - missing_share))
        return cls(column.name, measures.kind, measures.convention, mean, spread, missing_share)

    @property
    def names(self) -> list[str]:
        return [self.name] * (self.spread > 0) + [f"{self.name} is missing"] * (self.missing_share > 0)

    def read(self, column: Column) -> pl.Series:
        return read_as(column, self.kind, self.convention)

    def write(self, values: pl.Series, out: Floats) -> None:
        """Fill `out`, which is features × rows."""
        numbers = values.to_numpy()
        if self.spread:
            np.subtract(numbers, self.mean, out=out[0])
            out[0] /= self.spread
            if values.has_nulls():
                out[0, np.isnan(numbers)] = 0.0
        if share := self.missing_share:
            out[-1] = (np.isnan(numbers) - share) / math.sqrt(share * (1 - share))


@dataclass(frozen=True)
class Categories:
    """One feature for each word. A word that was never seen gets the average, 0, in all of them."""

    name: str
    words: tuple[str, ...]
    shares: tuple[float, ...]

    @classmethod
    def fit(cls, text: Text) -> "Categories":
        sizes, users = text.sizes(text.words), len(text.column.cells)
        return cls(text.column.name, tuple(sizes), tuple(size / users for size in sizes.values()))

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={word or MISSING_NAME}" for word in self.words]

    def read(self, column: Column) -> pl.Series:
        return self.codes(Text(column))

    def codes(self, text: Text) -> pl.Series:
        return text.spread(text.codes(self.words))

    def write(self, values: pl.Series, out: Floats) -> None:
        """Fill `out`, which is features × rows."""
        codes, shares = values.to_numpy(), np.array(self.shares)
        spreads = np.sqrt(shares * (1 - shares))
        out[:] = (-shares / spreads)[:, None]
        out[codes, np.arange(len(codes))] = ((1 - shares) / spreads)[codes]
        out[:, codes < 0] = 0.0


Feature = Quantity | Categories


def is_constant(values: pl.Series) -> bool:
    """Whether the values that are present are all one. The first few usually tell."""
    return all(part.min() == part.max() for part in (values.head(100), values))
