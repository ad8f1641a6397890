"""Which of a table's columns become features, and why the others do not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from strategic_usage.core.arrays import Indices
from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.data.applicants import Rows
from strategic_usage.data.columns import useless
from strategic_usage.data.columns.contents import Content, Measures
from strategic_usage.data.columns.timeline import without_placeholders
from strategic_usage.data.features.recipes import Preparation, Recipe, as_age, fit_recipe
from strategic_usage.data.files.table import Table
from strategic_usage.data.request import Request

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
        if (why := useless.why_useless(content, skipped))
        and (index not in insisted or why in (useless.EMPTY, useless.CONSTANT))
    }
    if len(reasons) == len(contents):  # With nothing else to go on, 1, 2, 3, … is a measurement.
        return {index: why for index, why in reasons.items() if why != useless.COUNTER}
    return reasons
