"""From a table's columns to the matrix of features.

Nothing here sees a label, and nothing depends on the order of the rows.
"""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, count, pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import FEWEST_DESCRIBED, MOST_FEATURE_CELLS, check_cells, check_free_memory
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.data.columns import (
    Content,
    Format,
    Measures,
    Text,
    is_constant,
    missing_flags,
    with_gaps,
)
from strategic_usage.data.dates import ages
from strategic_usage.data.table import Column, Heading, Table, from_frame, from_rows, is_frame, named
from strategic_usage.solvers.threads import in_parts

_Value = TypeVar("_Value", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Census:
    """Counts the people behind a table's rows, from each row's customer and sampling weight, if any.

    Weights decide the features, as if the rows were written out. Customers decide what names may show.
    """

    customers: Indices | None
    weights: Floats | None

    def by_word(self, text: Text) -> Mapping[str, float]:
        """The number of users in each category, in sorted order."""
        if self.weights is None:
            return text.sizes(text.words)
        rows = pl.DataFrame({"word": text.spread(text.words), "users": _as_users(self.weights)})
        return dict(rows.group_by("word").sum().sort("word").rows())

    def in_order(self, values: pl.Series) -> tuple[Floats, Floats]:
        """Sort the values, gaps last, and count the users before each row and in all."""
        if self.weights is None:
            return np.sort(values.to_numpy()), np.arange(len(values) + 1.0)
        order = np.argsort(values.to_numpy())
        return values[order].to_numpy(), np.r_[0.0, _as_users(self.weights)[order].cum_sum()]

    def names(self, shown: Mapping[_Value, str], values: pl.Series) -> list[str]:
        """Name some of a column's `values`: as `shown`, or as "(rare 1)" if too few customers hold one.

        A table of a few rows is an example, and hides nothing.
        """
        if not shown or len(values) < FEWEST_DESCRIBED:
            return list(shown.values())
        holders = pl.DataFrame({"value": values}).filter(wanted := values.is_in(list(shown)))
        if self.customers is not None:
            holders = holders.with_columns(customer=pl.Series(self.customers).filter(wanted)).unique()
        sizes = dict(holders.group_by("value").len().rows())
        numbers = count(1)
        return [
            name if sizes.get(value, 0) >= FEWEST_DESCRIBED else f"(rare {next(numbers)})"
            for value, name in shown.items()
        ]

    def word_names(self, text: Text, words: Sequence[str]) -> list[str]:
        return self.names(dict(enumerate(word or MISSING_NAME for word in words)), text.codes(words))


def _as_users(weights: Floats) -> pl.Series:
    """How many users each row stands for. Weights that are shares are scaled to one user a row."""
    return pl.Series(weights / min(1.0, weights.mean()))


_QUANTILES = 201
_FLAGGED_SHARE = 0.01
_MOST_CODES = 6  # At one end of a column.
_CATEGORY_SHARE = 0.005
_HALF_RANGE = math.sqrt(3)  # Ranks spread evenly this far from 0 have a variance of 1.


@dataclass(frozen=True, eq=False)
class RankedNumber:
    """A number's rank, the rank's distance from the middle, and flags for common values and for gaps.

    A placeholder or a special code is a common value at or near one end, or the commonest, so its flag frees
    it from the trend. Between `knots` ranks are interpolated, and a gap has the middle rank.
    """

    names: tuple[str, ...]
    knots: Floats
    ranks: Floats
    curves: int  # How many of the rank and its distance are features.
    flagged: tuple[float, ...]
    flags_gaps: bool
    remark: str

    @classmethod
    def fit(cls, measures: Measures, census: Census) -> "RankedNumber":
        name, present = measures.column.name, measures.values.count()
        ordered, before = census.in_order(measures.values)
        users, filled = before[-1], before[present]
        ordered, before = ordered[:present], before[: present + 1]
        knots = _knots(ordered, before) + 0.0  # Adding 0 turns -0 into 0.
        below, up_to = _users_around(knots, ordered, before)
        ranks, sizes = ((below + up_to) / filled - 1) * _HALF_RANGE, up_to - below

        # Of k distinct values, k - 1 features say all that there is.
        curves = min(2, len(knots) - 1)
        is_common = sizes >= max(FEWEST_DESCRIBED, _FLAGGED_SHARE * users)
        last = len(knots) - 1
        codes = [*_set_apart(knots, is_common), *(last - k for k in _set_apart(knots[::-1], is_common[::-1]))]
        common = [k for k in dict.fromkeys([int(sizes.argmax()), last, 0, *codes]) if is_common[k]]
        flagged = knots[sorted(common[: len(knots) - 1 - curves])].tolist()
        flags_gaps = users - filled >= FEWEST_DESCRIBED

        is_date = measures.format.kind == "date"
        spelled = {v: str(date(1970, 1, 1) + timedelta(v)) if is_date else f"{v:.12g}" for v in flagged}
        shown = census.names(spelled, measures.values)
        names = [name, f"{name} is far from the middle"][:curves] + [f"{name}={value}" for value in shown]
        if flags_gaps:
            names.append(f"{name} is missing")
        remark = f"{listed(shown)} flagged" if shown else ""
        return cls(tuple(names), knots, ranks, curves, tuple(flagged), flags_gaps, remark)

    def write(self, values: pl.Series, out: Floats) -> None:
        numbers = values.to_numpy()
        if self.curves:
            out[0] = np.interp(numbers, self.knots, self.ranks)
            if values.has_nulls():
                out[0, np.isnan(numbers)] = 0.0
        if self.curves > 1:
            np.subtract(np.abs(out[0]), _HALF_RANGE / 2, out=out[1])
        for place, value in enumerate(self.flagged, self.curves):
            out[place] = numbers == value
        if self.flags_gaps:
            out[-1] = np.isnan(numbers)


@dataclass(frozen=True)
class CommonCategories:
    """A flag for each common word, and one for all the others if together they are not too few."""

    names: tuple[str, ...]
    words: tuple[str, ...]
    remark: str

    @classmethod
    def fit(cls, text: Text, census: Census) -> "CommonCategories":
        sizes = census.by_word(text)
        fewest = max(FEWEST_DESCRIBED, _CATEGORY_SHARE * sum(sizes.values()))
        words = tuple(word for word, size in sizes.items() if size >= fewest)
        shown = census.word_names(text, words)
        if sum(size for size in sizes.values() if size < fewest) >= FEWEST_DESCRIBED:
            shown.append("(other)")
        rare = len(sizes) - len(words)
        names = tuple(f"{text.column.name}={word}" for word in shown) if len(shown) > 1 else ()
        return cls(names, words, counted(rare, "rare one{s} merged") if rare else "")

    def write(self, values: pl.Series, out: Floats) -> None:
        places = [*range(len(self.words)), -1][: len(self.names)]
        out[:] = values.to_numpy() == np.array(places)[:, None]


def _knots(ordered: Floats, before: Floats) -> Floats:
    """Evenly spaced quantiles, and the values next to them, since the rank jumps beside a common value."""
    places = np.linspace(0, before[-1] - 1, _QUANTILES).astype(int)
    quantiles = np.union1d(ordered[before.searchsorted(places, "right") - 1], ordered[[0, -1]])
    below, up_to = _users_around(quantiles, ordered, before)
    common = quantiles[up_to - below + 1 > before[-1] / _QUANTILES]
    beside = np.r_[ordered.searchsorted(common, "left") - 1, ordered.searchsorted(common, "right")]
    return np.union1d(quantiles, ordered.take(beside, mode="clip"))


def _users_around(values: Floats, ordered: Floats, before: Floats) -> tuple[Floats, Floats]:
    """The number of users below each value, and at or below it."""
    return before[ordered.searchsorted(values, "left")], before[ordered.searchsorted(values, "right")]


def _set_apart(knots: Floats, is_common: Mask) -> list[int]:
    """The places of common values near the start that a break sets apart, as -9, -8 and -7 from 0."""
    values: list[float] = knots[: _MOST_CODES + 2].tolist()
    common = [k for k in range(len(values) - 2) if is_common[k]]
    for k in reversed(common):
        usual = abs(values[k] - values[common[0]]) or abs(values[k + 2] - values[k + 1])
        if abs(values[k + 1] - values[k]) > 2 * usual:
            return [place for place in common if place <= k]
    return []


@dataclass(frozen=True)
class StandardNumber:
    """A number with mean 0 and variance 1. The mean fills a gap, and a second feature flags it.

    `spread` is the standard deviation after filling; at 0, only the flag is left.
    """

    names: tuple[str, ...]
    mean: float
    spread: float
    missing_share: float
    remark: str = ""

    @classmethod
    def fit(cls, measures: Measures, census: Census) -> "StandardNumber":
        column, values = measures.column, measures.values
        gaps, numbers, users = values.is_null().to_numpy(), values.drop_nulls().to_numpy(), census.weights
        missing_share = float(np.average(gaps, weights=users))
        users = None if users is None else users[~gaps]
        with np.errstate(all="ignore"):
            mean = float(np.average(numbers, weights=users))
            variance = float(np.average((numbers - mean) ** 2, weights=users))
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
    def fit(cls, text: Text, census: Census) -> "StandardCategories":
        sizes = census.by_word(text)
        users = sum(sizes.values())
        names = (f"{text.column.name}={word}" for word in census.word_names(text, list(sizes)))
        return cls(tuple(names), tuple(sizes), tuple(size / users for size in sizes.values()))

    def write(self, values: pl.Series, out: Floats) -> None:
        codes, shares = values.to_numpy(), np.array(self.shares)
        spreads = np.sqrt(shares * (1 - shares))
        out[:] = (-shares / spreads)[:, None]
        out[codes, np.arange(len(codes))] = ((1 - shares) / spreads)[codes]
        out[:, codes < 0] = 0.0


Features = RankedNumber | CommonCategories | StandardNumber | StandardCategories
"""What was learnt of one column: its features' `names`, and a `remark` for the notes.

`write` fills `out`, which is features × rows, from numbers or from the places of categories.
"""


@dataclass(frozen=True)
class Recipe:
    """How one column becomes features. It is `written` in a format of numbers or dates, or in categories."""

    written: Format | tuple[str, ...]
    is_age: bool
    features: Features

    def read(self, column: Column, applied: pl.Series | None) -> pl.Series:
        """Read new cells as the column was read. An age needs the days of application."""
        if isinstance(self.written, tuple):
            return Text(column).codes(self.written)
        values = self.written.read(column).values
        return ages(applied, values) if self.is_age and applied is not None else values


@dataclass(frozen=True)
class Preparation:
    """A way to make features of numbers and of categories. `linear` says that it keeps distances."""

    numbers: Callable[[Measures, Census], Features]
    categories: Callable[[Text, Census], CommonCategories | StandardCategories]
    linear: bool

    def fit(self, content: Content, age: Measures | None, census: Census) -> tuple[Recipe, pl.Series]:
        """Learn a column's recipe, and give its values too. In a dated table, a date comes with its `age`."""
        if isinstance(content, Text):
            categories = self.categories(content, census)
            return Recipe(categories.words, False, categories), content.codes(categories.words)
        measures = age or content
        return Recipe(content.format, age is not None, self.numbers(measures, census)), measures.values


PREPARATIONS = {
    "scorecard": Preparation(RankedNumber.fit, CommonCategories.fit, linear=False),
    "standard": Preparation(StandardNumber.fit, StandardCategories.fit, linear=True),
}


_BLOCK_ROWS = 10_000
_SOURCE = "The new table"
_DEFAULT_NAME = re.compile(r"(column_)?\d+")


@dataclass(frozen=True)
class Encoder:
    """Makes features of a table's columns, and of new rows in the same way.

    Columns are known by their index among `headings`. If some feature is an age, `applied` is the column
    with the day of application, and its format.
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
        check_free_memory(
            f"{source}, with {width:,} features,", 8 * width * (users + min(users, 2 * _BLOCK_ROWS))
        )
        x = np.empty((users, width))

        def fill(part: slice) -> None:
            rows = x[part]
            block = np.empty(rows.shape[::-1])  # Writing down a column of `x` is slow.
            for recipe, values, span in zip(self.recipes.values(), columns, spans, strict=True):
                recipe.features.write(values.slice(part.start, len(rows)), block[span.start : span.stop])
            rows[:] = block.T

        in_parts(fill, users, _BLOCK_ROWS)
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
