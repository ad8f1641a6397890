"""How one column becomes standardised features, for models in which distances matter."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.data.columns.contents import Measures
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.values import is_constant, missing_flags
from strategic_usage.data.features.naming import shown_words


@dataclass(frozen=True)
class StandardNumber:
    """The mean fills a gap, and a second feature flags it.

    `spread` is the standard deviation after filling; at 0, only the flag is left.
    """

    names: tuple[str, ...]
    mean: float
    spread: float
    missing_share: float
    remark: str = ""

    @classmethod
    def fit(cls, measures: Measures, customers: Indices | None) -> "StandardNumber":
        column, values = measures.column, measures.values
        missing_share = values.null_count() / len(values)
        mean, variance = cast(float, values.mean()), cast(float, values.var(ddof=0))
        if not math.isfinite(variance):
            largest = values.abs() == values.abs().max()
            flags = missing_flags(column.cells.filter(largest))
            raise column.fault(largest, f"is too large to work with: if it stands for a gap, give {flags}")
        spread = 0.0 if is_constant(values) else math.sqrt(variance * (1 - missing_share))
        names = {column.name: spread, f"{column.name} is missing": missing_share}
        return cls(tuple(name for name, size in names.items() if size), mean, spread, missing_share)

    def write(self, values: pl.Series, out: Floats) -> None:
        numbers = values.to_numpy()
        if self.spread:
            np.subtract(numbers, self.mean, out=out[0])
            out[0] /= self.spread
            if values.has_nulls():
                out[0, np.isnan(numbers)] = 0.0
        if share := self.missing_share:
            out[-1] = (np.isnan(numbers) - share) / math.sqrt(share * (1 - share))


@dataclass(frozen=True)
class StandardCategories:
    """One feature for each word. A word that was never seen gets the average, 0, in all of them."""

    names: tuple[str, ...]
    words: tuple[str, ...]
    shares: tuple[float, ...]
    remark: str = ""

    @classmethod
    def fit(cls, text: Text, customers: Indices | None) -> "StandardCategories":
        sizes, users = text.sizes(text.words), len(text.column.cells)
        names = (f"{text.column.name}={word}" for word in shown_words(text, list(sizes), customers))
        return cls(tuple(names), tuple(sizes), tuple(size / users for size in sizes.values()))

    def write(self, values: pl.Series, out: Floats) -> None:
        codes, shares = values.to_numpy(), np.array(self.shares)
        spreads = np.sqrt(shares * (1 - shares))
        out[:] = (-shares / spreads)[:, None]
        out[codes, np.arange(len(codes))] = ((1 - shares) / spreads)[codes]
        out[:, codes < 0] = 0.0
