"""For one column: how its cells are read, and which features they become."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import polars as pl

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.data.columns.contents import Content, Format, Measures
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.timeline import ages
from strategic_usage.data.features.scorecard import CommonCategories, RankedNumber
from strategic_usage.data.features.standard import StandardCategories, StandardNumber
from strategic_usage.data.files.table import Column


class Features(Protocol):
    """What a preparation has learnt of one column."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def remark(self) -> str:
        """What the column's line in the notes should add, if anything."""

    def write(self, values: pl.Series, out: Floats) -> None:
        """Fill `out`, which is features × rows, from numbers or from the places of categories."""


@dataclass(frozen=True)
class Preparation:
    """Each fit is also given the rows' customers, if known, which decide only what names may show."""

    numbers: Callable[[Measures, Indices | None], Features]
    categories: Callable[[Text, Indices | None], CommonCategories | StandardCategories]
    linear: bool


PREPARATIONS = {
    "scorecard": Preparation(RankedNumber.fit, CommonCategories.fit, linear=False),
    "standard": Preparation(StandardNumber.fit, StandardCategories.fit, linear=True),
}


@dataclass(frozen=True)
class Recipe:
    """`written` is the format of a column's numbers or dates, or else its categories."""

    written: Format | tuple[str, ...]
    is_age: bool
    features: Features

    def read(self, column: Column, applied: pl.Series | None) -> pl.Series:
        """The values of new cells. An age needs the days of application."""
        if isinstance(self.written, tuple):
            return Text(column).codes(self.written)
        values = self.written.read(column).values
        return ages(applied, values) if self.is_age and applied is not None else values


def fit_recipe(
    content: Content, preparation: Preparation, age: Measures | None, customers: Indices | None
) -> tuple[Recipe, pl.Series]:
    """The recipe, and the column's own values. A date comes with its `age` if the table is dated."""
    if isinstance(content, Text):
        categories = preparation.categories(content, customers)
        return Recipe(categories.words, False, categories), content.codes(categories.words)
    measures = age or content
    return Recipe(content.format, age is not None, preparation.numbers(measures, customers)), measures.values


def as_age(dates: Measures, applied: Measures) -> Measures:
    return replace(dates, format=Format("number"), values=ages(applied.values, dates.values))
