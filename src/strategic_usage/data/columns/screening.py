"""Which columns say nothing about a user, and which say too much."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.data.columns.contents import Measures
from strategic_usage.data.columns.values import Text
from strategic_usage.data.features.standard import Categories, Feature, is_constant
from strategic_usage.data.files.table import Column

MOST_CATEGORIES = 2_000

EMPTY, CONSTANT = "empty", "constant"
IDENTIFIER, COUNTER, FREE_TEXT = "an identifier", "a row number", "free text"
REPEATED = "an identifier that repeats, though each row counts as another user"

_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(id|uuid|guid)($|[\W_])|[\W_](no|nr|num|number|key|ref)\.?$"
    r"|^(index|idx|key|no\.?|nr|#|row|rownames|unnamed: \d+|__index_level_\d+__)$"
    r"|(nummer|numero|número)$|^(account|acct|iban|phone|telephone|mobile|ssn|e-?mail)$"
    r"|^(account|application|case|client|customer|loan|member|order|passenger|row|transaction|user)"
    r"(id|number)$"
)
_ENOUGH_ROWS = 20
_LEAK_ACCURACY = 0.99
_LEAK_SHARE = 0.8
_LEAK_SAMPLE = 2_000


def why_useless(content: Measures | Text, skipped_rows: int) -> str | None:
    """The reason to leave a column out, if there is one."""
    if isinstance(content, Text):
        return _why_words_are_useless(content)
    values = content.values
    if not values.count():
        return EMPTY
    if is_constant(values) and not values.has_nulls():
        return CONSTANT
    top = values.head(200).drop_nulls()
    if content.kind == "date" or not (top == top.floor()).all():
        return None
    if _is_named_as_identifier(content.column) and (why := _identifies(values.n_unique(), len(values))):
        return why if (values == values.floor()).all() else None
    return COUNTER if _counts_rows(values, skipped_rows) else None


def _identifies(distinct: int, rows: int) -> str | None:
    """For a column named like an identifier. A `branch_id` with many rows for each value is a feature."""
    if 2 * distinct > rows > 2:
        return IDENTIFIER
    return REPEATED if distinct > _ENOUGH_ROWS and rows < _ENOUGH_ROWS * distinct else None


def _counts_rows(values: pl.Series, skipped_rows: int) -> bool:
    """Distinct values alone prove nothing; using up every whole number of a range does."""
    users = len(values)
    if users < _ENOUGH_ROWS or values.has_nulls():
        return False
    span = cast(float, values.max()) - cast(float, values.min()) + 1
    if not users <= span <= users + skipped_rows or values.n_unique() < users:
        return False
    return bool((values == values.floor()).all()) and (users >= 100 or values.is_sorted())


def _why_words_are_useless(text: Text) -> str | None:
    words = text.words.filter(text.words != "").unique()
    filled = text.rows(text.words != "")
    if not filled:
        return EMPTY
    if text.words.n_unique() == 1:
        return CONSTANT
    spaces = cast(float, words.str.count_matches(" ", literal=True).mean())
    if _is_named_as_identifier(text.column) and (why := _identifies(len(words), filled)):
        return why
    hardly_repeats = 2 * len(words) > filled and len(words) > _ENOUGH_ROWS
    if hardly_repeats or len(words) == filled > 3:
        return FREE_TEXT if spaces >= 2 else IDENTIFIER
    if spaces >= 5 and len(words) > 50:
        return FREE_TEXT
    return f"over {MOST_CATEGORIES:,} categories" if len(words) > MOST_CATEGORIES else None


def _is_named_as_identifier(column: Column) -> bool:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().strip() for name in column.heading)
    return any(map(_IDENTIFIER_NAME.search, spaced))


def giveaways(features: Sequence[Feature], columns: Sequence[pl.Series], good: Mask) -> list[str]:
    """The columns that alone tell the classes apart, on an even sample of each class."""
    classes = [np.flatnonzero(good), np.flatnonzero(~good)]
    if min(map(len, classes)) < 5:
        return []
    goods, bads = (rows[:: len(rows) // _LEAK_SAMPLE + 1] for rows in classes)
    sample = pl.Series(np.concatenate([goods, bads]))
    weights = np.repeat([1 / len(goods), -1 / len(bads)], [len(goods), len(bads)])
    return [
        feature.name
        for feature, values in zip(features, columns, strict=True)
        if _gives_away(feature, values.gather(sample).to_numpy(), weights)
    ]


def _gives_away(feature: Feature, values: Floats, weights: Floats) -> bool:
    """Whether a threshold or some categories sort nearly everyone, or most of one class purely."""
    distinct, codes = np.unique(values, return_inverse=True)  # Missing values come last, as one.
    good, bad = np.bincount(codes, weights.clip(min=0)), -np.bincount(codes, weights.clip(max=0))
    if 5 * len(distinct) <= len(values) and (isinstance(feature, Categories) or len(distinct) <= 10):
        order = np.argsort(good / (good + bad))
        good, bad = good[order], bad[order]
    elif isinstance(feature, Categories):
        return False
    good, bad = good.cumsum(), bad.cumsum()
    lead = np.abs(good - bad)
    pure = np.minimum.reduce([good, bad, 1 - good, 1 - bad]) < 1e-9
    plenty = np.abs(weights).max() < 1 / _ENOUGH_ROWS
    return bool(0.5 + lead.max() / 2 >= _LEAK_ACCURACY or (plenty and (lead[pure] >= _LEAK_SHARE).any()))
