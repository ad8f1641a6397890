"""Which columns say nothing about a user."""

from typing import cast

import polars as pl

from strategic_usage.data.columns.contents import Content
from strategic_usage.data.columns.headings import names_an_identifier
from strategic_usage.data.columns.text import Text
from strategic_usage.data.columns.values import is_constant

MOST_CATEGORIES = 2_000

EMPTY, CONSTANT = "empty", "constant"
IDENTIFIER, COUNTER, FREE_TEXT = "an identifier", "a row number", "free text"
REPEATED = "an identifier that repeats: if it names the customer, give it as --id"

_ENOUGH_ROWS = 20


def why_useless(content: Content, skipped_rows: int) -> str | None:
    """The reason to leave a column out, if there is one."""
    if isinstance(content, Text):
        return _why_words_are_useless(content)
    values = content.values
    if not values.count():
        return EMPTY
    if is_constant(values) and not values.has_nulls():
        return CONSTANT
    top = values.head(200).drop_nulls()
    if content.format.kind == "date" or not (top == top.floor()).all():
        return None
    if names_an_identifier(content.column) and (why := _identifies(values.n_unique(), len(values))):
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
    if names_an_identifier(text.column) and (why := _identifies(len(words), filled)):
        return why
    hardly_repeats = 2 * len(words) > filled and len(words) > _ENOUGH_ROWS
    if hardly_repeats or len(words) == filled > 3:
        return FREE_TEXT if spaces >= 2 else IDENTIFIER
    if spaces >= 5 and len(words) > 50:
        return FREE_TEXT
    return f"over {MOST_CATEGORIES:,} categories" if len(words) > MOST_CATEGORIES else None
