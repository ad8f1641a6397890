"""Which of a table's columns become features, and why the others do not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from strategic_usage.core.arrays import Indices
from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.data.columns import Content, Measures, Text, is_constant, names_an_identifier
from strategic_usage.data.dates import Rows, without_placeholders
from strategic_usage.data.features import Preparation, Recipe, as_age, fit_recipe
from strategic_usage.data.roles import Request
from strategic_usage.data.table import Table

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


_LATER = "a leak: its dates are later than the application; if they are known by then, give it as --trust"
_ALL_RARE = "no two of its values are common enough to learn from"


@dataclass(frozen=True, eq=False)
class Selection:
    """Everything is keyed by the column's index. `later` holds the columns of later dates."""

    recipes: dict[int, Recipe] = field(default_factory=dict)
    values: dict[int, pl.Series] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)
    later: dict[int, Measures] = field(default_factory=dict)


def select(rows: Rows, request: Request, preparation: Preparation, customers: Indices | None) -> Selection:
    table, timeline = rows.table, rows.timeline
    contents = {index: rows.contents[index] for index in request.candidates if index != rows.date}
    chosen = Selection(left_out=dict.fromkeys(request.dropped, "as asked"))
    ages: dict[int, Measures] = {}
    for index, content in contents.items():
        if timeline and isinstance(content, Measures) and content.format.kind == "date":
            dates = contents[index] = without_placeholders(content)
            if timeline.is_before(dates) and index not in request.trusted:
                chosen.later[index], chosen.left_out[index] = dates, _LATER
            else:
                ages[index] = as_age(dates, timeline.applied)
    candidates = {index: content for index, content in contents.items() if index not in chosen.later}
    chosen.left_out.update(_useless(table, candidates | ages, {*request.insisted, *ages}))

    for index in sorted(contents.keys() - chosen.left_out.keys()):
        recipe, values = fit_recipe(contents[index], preparation, ages.get(index), customers)
        if recipe.features.names:
            chosen.recipes[index], chosen.values[index] = recipe, values
        else:
            chosen.left_out[index] = _ALL_RARE
    if not chosen.recipes:
        reasons = listed(f"{table.column(k).name} ({why})" for k, why in sorted(chosen.left_out.items()))
        explanation = f": left out {reasons}" if reasons else ""
        raise InputError(f"{table.source} has no column to use as a feature{explanation}.")
    return chosen


def _useless(table: Table, contents: Mapping[int, Content], insisted: Collection[int]) -> dict[int, str]:
    skipped = sum(count for count, _ in table.skipped)
    reasons = {
        index: why
        for index, content in contents.items()
        if (why := why_useless(content, skipped)) and (index not in insisted or why in (EMPTY, CONSTANT))
    }
    if len(reasons) == len(contents):  # With nothing else to go on, 1, 2, 3, … is a measurement.
        return {index: why for index, why in reasons.items() if why != COUNTER}
    return reasons
