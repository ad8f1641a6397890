"""The columns that describe a row to the market: its group, amount, weight and customer."""

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices, frozen
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.core.population import Groups
from strategic_usage.data.columns import parsing
from strategic_usage.data.columns.contents import Content, Format, Measures
from strategic_usage.data.columns.text import Text
from strategic_usage.data.files.table import Column


def read_groups(column: Column) -> Groups:
    """Groups in order of name, each under its commonest spelling."""
    text = Text(column)
    names, word = text.names(text.words), pl.col("word")
    words = pl.DataFrame({"word": list(names)}).sort(word == "", word.cast(pl.Float64, strict=False), word)
    order = words["word"].to_list()
    codes = frozen(text.codes(order).to_numpy())
    return Groups(tuple(names[word] if word else MISSING_NAME for word in order), codes)


def read_amounts(content: Content) -> Floats:
    amounts = _numbers(content)
    if (wrong := (amounts < 0).fill_null(True)).any():
        raise content.column.fault(wrong, "is no amount: each user needs one of at least 0")
    return amounts.to_numpy()


def read_weights(content: Content) -> Floats:
    weights = _numbers(content)
    if (wrong := (weights <= 0).fill_null(True)).any():
        raise content.column.fault(wrong, "is no weight: each row needs one above 0")
    return weights.to_numpy()


def read_identities(column: Column) -> Indices:
    """A number for each customer. Case counts, as in a hash, and a row with a gap is a customer alone."""
    names = column.cells.cast(pl.String).str.strip_chars()
    unknown = names.str.to_lowercase().is_in(parsing.NO_VALUE).fill_null(True).to_numpy()
    numbers = names.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    return np.where(unknown, len(names) + unknown.cumsum(), numbers)


def _numbers(content: Content) -> pl.Series:
    if isinstance(content, Measures) and content.format.kind == "number":
        return content.values
    return Format("number").read(content.column).values
