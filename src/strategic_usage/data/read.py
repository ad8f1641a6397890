"""A table, from a file or a frame, as a population."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.population import Population
from strategic_usage.data import notes
from strategic_usage.data.columns import screening
from strategic_usage.data.columns.contents import Measures, read_contents
from strategic_usage.data.columns.roles import read_amounts, read_groups, read_labels
from strategic_usage.data.columns.values import CONVENTIONS, Text
from strategic_usage.data.features.encoder import Encoder
from strategic_usage.data.features.standard import Categories, Feature, Quantity
from strategic_usage.data.files.sources import open_table
from strategic_usage.data.files.table import Table

Columns = Iterable[str | int] | str | int


def read_population(
    source: Any,
    *,
    label: str | int,
    good: object,
    bad: object = None,
    drop: Columns = (),
    features: Columns | None = None,
    categories: Columns = (),
    missing: object = (),
    trust: Columns = (),
    group: str | int | None = None,
    amount: str | int | None = None,
    date: str | int | None = None,
    period: str | None = None,
    id: str | int | None = None,
    weight: str | int | None = None,
    prepare: str = "scorecard",
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Population:
    """Read a table of users, and encode and standardise its features.

    A column is given by name, or by position counted from 1. The population's `notes` say what was
    read, left out and filled, and its `encode` prepares new rows in the same way.

    Args:
        source: The path of a delimited text, Excel or Parquet file, or a pandas or Polars frame.
        label: The column that says whether a user is good. Rows without a label are skipped.
        good: The label of good users. Every other label is bad.
        drop: Columns to leave out.
        features: The only columns to use, even if they look like identifiers or free text.
        group: A column by which results are split. It is not a feature.
        amount: A column that scales each user's gain or cost. It is not a feature.
        dates: "day-first" or "month-first", for columns that do not show which they are.
        decimal: "." or ",", for columns that do not show which they use.
        sheet: A workbook's sheet, by name or position. Defaults to the first with the label.

    Raises:
        InputError: For any mistake in the input, with the row and column where there is one.
    """
    if dates is not None:
        check_choice("order of dates", dates, CONVENTIONS["date"])
    if decimal is not None and decimal not in CONVENTIONS["number"]:
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    table = open_table(source, label=str(label), decimal=decimal, sheet=sheet)
    if not table.frame.height:
        raise InputError(f"{table.source} has a header but no rows of data.")

    given = {"label": label, "group": group, "amount": amount}
    roles = {role: table.find(column) for role, column in given.items() if column is not None}
    good = good[0] if isinstance(good, list | tuple) else good
    is_good, unlabelled, bad = read_labels(table.column(roles["label"]), good)
    table, is_good = table.without(unlabelled, "row{s} with no label"), is_good[~unlabelled]

    dropped = _find_all(table, drop)
    candidates = sorted(_candidates(table, features, roles) - dropped)
    to_read = [*candidates, roles["amount"]] if amount is not None else candidates
    contents = read_contents(table, to_read, dates=dates, decimal=decimal)
    left_out = _screen(table, {index: contents[index] for index in candidates}, chosen=features is not None)
    used = tuple(index for index in candidates if index not in left_out)
    left_out |= dict.fromkeys(dropped - set(roles.values()), "as asked")
    if not used:
        reasons = listed(f"{table.column(index).name} ({why})" for index, why in left_out.items())
        raise InputError(
            f"{table.source} has no column to use as a feature{reasons and ': left out '}{reasons}."
        )

    fitted, columns = zip(*(_fit(contents[index]) for index in used), strict=True)
    encoder = Encoder(table.headings, roles["label"], used, fitted)
    return Population(
        encoder.matrix(table.source, columns),
        is_good,
        group=None if group is None else read_groups(table.column(roles["group"])),
        amount=None if amount is None else read_amounts(contents[roles["amount"]]),
        feature_names=encoder.names,
        encoder=encoder,
        notes=[
            *notes.on_rows(table, table.column(roles["label"]), int(np.count_nonzero(is_good)), bad),
            *notes.on_columns(fitted, table, left_out, screening.giveaways(fitted, columns, is_good)),
        ],
    )


def _find_all(table: Table, columns: Columns) -> set[int]:
    return set(map(table.find, [columns] if isinstance(columns, str | int) else columns))


def _candidates(table: Table, features: Columns | None, roles: Mapping[str, int]) -> set[int]:
    if features is None:
        return set(range(table.frame.width)) - set(roles.values())
    chosen = _find_all(table, features)
    for role, index in roles.items():
        if index in chosen:
            raise InputError(
                f"{table.source}, {table.column(index).title}: the {role} cannot be a feature too."
            )
    return chosen


def _screen(table: Table, contents: Mapping[int, Measures | Text], *, chosen: bool) -> dict[int, str]:
    """The columns to leave out, and why."""
    skipped = sum(count for count, _ in table.skipped)
    reasons = {k: why for k, content in contents.items() if (why := screening.why_useless(content, skipped))}
    if chosen:
        return {k: why for k, why in reasons.items() if why in (screening.EMPTY, screening.CONSTANT)}
    if len(reasons) == len(contents):  # With nothing else to go on, 1, 2, 3, … is a measurement.
        return {k: why for k, why in reasons.items() if why != screening.COUNTER}
    return reasons


def _fit(content: Measures | Text) -> tuple[Feature, pl.Series]:
    if isinstance(content, Measures):
        return Quantity.fit(content), content.values
    categories = Categories.fit(content)
    return categories, categories.codes(content)
