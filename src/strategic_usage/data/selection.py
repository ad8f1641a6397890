"""Which of a table's columns become features, and why the others do not."""

import re
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.errors import InputError
from strategic_usage.data.columns import Content, Format, Measures, Text, is_constant, names_an_identifier
from strategic_usage.data.dates import Timeline, ages, without_placeholders
from strategic_usage.data.features import Census, Preparation, Recipe
from strategic_usage.data.roles import Labels, Request, read_identities
from strategic_usage.data.table import Column, Table

MOST_CATEGORIES = 2_000

EMPTY, CONSTANT = "empty", "constant"
IDENTIFIER, COUNTER, SERIAL, FREE_TEXT = "an identifier", "a row number", "a serial number", "free text"
REPEATED = "an identifier that repeats"
_LATER = "a leak: its dates are later than the application; if they are known by then, give it as --trust"
_ALL_RARE = "no two of its values are common enough to learn from"

_ENOUGH_ROWS = 20
_MOSTLY_DISTINCT = 0.95
_IN_STEP = 0.98  # A correlation.
_SAMPLE = 2_000
_CUSTOMER = re.compile(
    r"(account|acct|applicant|borrower|client|contract|cust|customer|loan|member|user)"
    r"[\W_]*(id|key|no|nr|num|number|ref)?"
)
_NO_CUSTOMER = re.compile(
    r"agent|branch|broker|campaign|dealer|employer|merchant|officer|product|region|store"
)


@dataclass(frozen=True, eq=False)
class Parsed:
    """The rows that become users, with the columns that have been read as `contents`, by their index.

    If the table is dated, `date` is the index of the day of application, and `outcomeless` has the rows
    with a day but no outcome. `labels` are of the whole table.
    """

    table: Table
    request: Request
    labels: Labels
    good: Mask
    contents: dict[int, Content]
    date: int | None = None
    timeline: Timeline | None = None
    outcomeless: pl.DataFrame | None = None

    def without(self, rows: Mask, reason: str) -> "Parsed":
        """Skip some rows, and count them under `reason`."""
        if not rows.any():
            return self
        table, good, kept = self.table.without(rows, reason), self.good[~rows], pl.Series(~rows)
        if good.all() or not good.any():
            skipped = listed(counted(*own) for own in table.skipped)
            raise InputError(f"{table.source}: both good and bad rows must be left after skipping {skipped}.")
        contents: dict[int, Content] = {
            k: Text(table.column(k))
            if isinstance(content, Text)
            else replace(content, column=table.column(k), values=content.values.filter(kept))
            for k, content in self.contents.items()
        }
        return replace(self, table=table, good=good, contents=contents)


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns to make features of, and the others, all by their index.

    Attributes:
        usable: The columns that may become features.
        ages: For those that hold earlier dates, the days from each to the application.
        later: The columns of later dates, which are left out.
        left_out: Why each column is left out.
        recipes: How each column becomes features, once `prepared`.
        values: What those recipes are applied to.
    """

    usable: dict[int, Content]
    ages: dict[int, Measures]
    later: dict[int, Measures]
    left_out: dict[int, str]
    recipes: dict[int, Recipe] = field(default_factory=dict)
    values: dict[int, pl.Series] = field(default_factory=dict)

    def prepared(self, table: Table, preparation: Preparation, census: Census) -> "Selection":
        """Fit a recipe to each usable column, and leave out those that give no feature."""
        chosen = replace(self, left_out=dict(self.left_out), recipes={}, values={})
        for index, content in self.usable.items():
            recipe, values = preparation.fit(content, self.ages.get(index), census)
            if recipe.features.names:
                chosen.recipes[index], chosen.values[index] = recipe, values
            else:
                chosen.left_out[index] = _ALL_RARE
        if not chosen.recipes:
            reasons = listed(f"{table.column(k).name} ({why})" for k, why in sorted(chosen.left_out.items()))
            explanation = f": left out {reasons}" if reasons else ""
            raise InputError(f"{table.source} has no column to use as a feature{explanation}.")
        return chosen


def select(rows: Parsed) -> Selection:
    """Leave out what was dropped, later dates, and the columns that no model should learn from."""
    request, timeline = rows.request, rows.timeline
    usable = {index: rows.contents[index] for index in sorted(request.candidates) if index != rows.date}
    left_out = dict.fromkeys(request.dropped, "as asked")
    earlier, later, useless = dict[int, Measures](), dict[int, Measures](), dict[int, str]()
    for index, content in usable.items():
        if timeline and timeline.calendar and isinstance(content, Measures) and content.format.kind == "date":
            dates = usable[index] = without_placeholders(content)
            if timeline.is_before(dates) and index not in request.trusted:
                later[index], left_out[index] = dates, _LATER
                continue
            days = ages(timeline.applied.values, dates.values)
            earlier[index] = Measures(dates.column, Format("number"), days)
        why = _why_useless(earlier.get(index, content), rows)
        is_wanted = index in request.insisted or index in earlier or index in request.roles.values()
        if why and (not is_wanted or why in (EMPTY, CONSTANT)):
            useless[index] = why
    if len(useless) + len(later) == len(usable):  # With nothing else to go on, 1, 2, 3, … is a measurement.
        useless = {index: why for index, why in useless.items() if why != COUNTER}
    left_out |= useless
    return Selection({k: own for k, own in usable.items() if k not in left_out}, earlier, later, left_out)


def find_customers(rows: Parsed, chosen: Selection) -> tuple[int, Indices] | None:
    """The column that names the customer, with each row's number: `id`, or else an identifier that repeats.

    Of several, as of customers and of their loans, it is the one with the fewest values.
    """
    repeated = [index for index, why in chosen.left_out.items() if why == REPEATED]
    named = [rows.request.roles["id"]] if "id" in rows.request.roles else repeated
    found = [(index, read_identities(rows.table.column(index))) for index in sorted(named)]
    return min(found, key=lambda own: np.count_nonzero(np.bincount(own[1])), default=None)


def _why_useless(content: Content, rows: Parsed) -> str | None:
    """The reason to leave out a column, if there is one."""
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
    if names_an_identifier(content.column):
        filled = values.drop_nulls()
        if why := _identifies(content.column, filled.n_unique(), len(filled)):
            return why if (filled == filled.floor()).all() else None
    if _counts_rows(values, sum(count for count, _ in rows.table.skipped)):
        return COUNTER
    return SERIAL if rows.timeline and _is_serial(values, rows.timeline.days) else None


def _identifies(column: Column, distinct: int, rows: int) -> str | None:
    """Judge a column that is named like an identifier. A `branch_id` with many rows a value is a feature."""
    name = column.name.lower()
    has_few_rows_each = rows < _ENOUGH_ROWS * distinct
    if distinct > _ENOUGH_ROWS and (has_few_rows_each or _CUSTOMER.fullmatch(name)):
        repeats = distinct < _MOSTLY_DISTINCT * rows
        return REPEATED if repeats and not _NO_CUSTOMER.search(name) else IDENTIFIER
    return IDENTIFIER if 2 * distinct > rows > 2 else None


def _is_serial(values: pl.Series, days: Indices) -> bool:
    """Whether these whole numbers hardly repeat and rise with the date, so that they only tell the time."""
    step = len(values) // _SAMPLE + 1
    numbers = values.gather_every(step).to_numpy()
    is_filled = ~np.isnan(numbers)
    by_number = days[::step][is_filled][numbers[is_filled].argsort()]
    if len(by_number) < _ENOUGH_ROWS or not np.ptp(by_number):
        return False
    correlation = np.corrcoef(by_number, np.sort(by_number))[0, 1]
    return bool(correlation > _IN_STEP and 2 * values.n_unique() > values.count())


def _counts_rows(values: pl.Series, skipped_rows: int) -> bool:
    """Whether the values use up every whole number of a range. Being distinct alone proves nothing."""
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
    is_named_so = names_an_identifier(text.column) or _CUSTOMER.fullmatch(text.column.name.lower())
    if is_named_so and (why := _identifies(text.column, len(words), filled)):
        return why
    hardly_repeats = 2 * len(words) > filled and len(words) > _ENOUGH_ROWS
    if hardly_repeats or len(words) == filled > 3:
        return FREE_TEXT if spaces >= 2 else IDENTIFIER
    if spaces >= 5 and len(words) > 50:
        return FREE_TEXT
    return f"over {MOST_CATEGORIES:,} categories" if len(words) > MOST_CATEGORIES else None
