"""A table, from a file or a frame, as a population."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from strategic_usage.core.arrays import Mask
from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.origin import PERIODS_A_YEAR, Origin, Unit
from strategic_usage.core.population import Population
from strategic_usage.data import notes
from strategic_usage.data.columns import CONVENTIONS, with_gaps
from strategic_usage.data.dates import Rows, read_rows
from strategic_usage.data.features import PREPARATIONS, Encoder
from strategic_usage.data.leaks import audit
from strategic_usage.data.roles import (
    Columns,
    Request,
    as_texts,
    read_amounts,
    read_groups,
    read_identities,
    read_labels,
    read_weights,
)
from strategic_usage.data.selection import Selection, select
from strategic_usage.data.sources import open_table
from strategic_usage.data.table import Table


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
    period: Unit | None = None,
    id: str | int | None = None,
    weight: str | int | None = None,
    prepare: str = "scorecard",
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Population:
    """Read a table of users, and prepare its columns as features.

    A column is given by name, or by position counted from 1. The population's `notes` say what each
    column was taken for, and its `encode` prepares new rows in the same way. Rows keep their order.

    Args:
        source: The path of a delimited text, Excel or Parquet file, or a pandas or Polars frame.
        label: The column that says whether a user is good. Rows without a label are skipped.
        good: The label of good users, or several.
        bad: The label of bad users, or several; rows with any other are skipped. It is needed
            when more than one value is not good.
        drop: Columns to leave out.
        features: The only columns to use, even if they look like identifiers or free text.
        categories: Columns that hold categories, whatever they look like.
        missing: Cells that stand for a gap, in any column but the label.
        trust: Columns that look like leaks, but are known at application.
        group: A column by which results are split. It is not a feature.
        amount: A column that scales each user's gain or cost. It stays a feature unless dropped.
        date: The day of application, which gives each row a period and is not a feature. Earlier dates
            become ages, and later ones are left out. "auto" looks for it, and "none" is as None.
        period: "day", "week", "month", "quarter" or "year". By default it suits the dates.
        id: A column in which the rows of one customer are equal. It is not a feature.
        weight: A column that says how many users a row stands for. It is not a feature.
        prepare: "scorecard" for ranks and flags, which dirty data cannot upset, or "standard" for
            standardised values, which hard margins and gaming need.
        dates: "day-first" or "month-first", for columns that do not show which they are.
        decimal: "." or ",", for columns that do not show which they use.
        sheet: A workbook's sheet, by name or position. Defaults to the first with the label.

    Raises:
        InputError: For any mistake in the input, with the row and column where there is one.

    Examples:
        >>> import polars as pl
        >>> loans = pl.DataFrame({"income": [31, 48, 27, 90], "status": ["paid", "paid", "lost", "open"]})
        >>> read_population(loans, label="status", good="paid", bad="lost")
        Population(3 users: 2 good, 1 bad; 2 features)
    """
    _check_options(good, period, prepare, dates, decimal)
    whole = open_table(source, label=str(label), decimal=decimal, sheet=sheet)
    if not whole.frame.height:
        raise InputError(f"{whole.source} has a header but no rows of data.")
    named = {"label": label, "group": group, "amount": amount, "id": id, "weight": weight}
    named["date"] = None if date in ("auto", "none") else date
    request = Request.of(whole, named, features=features, drop=drop, categories=categories, trust=trust)
    roles, gaps = request.roles, as_texts(missing)
    whole = with_gaps(whole, set(range(whole.frame.width)) - {roles["label"]}, gaps)

    labels = read_labels(whole.column(roles["label"]), as_texts(good), as_texts(bad))
    unfinished = labels.is_empty | labels.is_other
    table = whole.without(labels.is_empty, "row{s} with no label")
    table = table.without(labels.is_other[~labels.is_empty], "row{s} labelled neither good nor bad")
    is_good, searched = labels.is_good[~unfinished], date == "auto"
    rows = read_rows(table, is_good, request, find_date=searched, period=period, dates=dates, decimal=decimal)
    table, contents, timeline = rows.table, rows.contents, rows.timeline

    preparation = PREPARATIONS[prepare]
    customers = read_identities(table.column(roles["id"])) if "id" in roles else None
    chosen = select(rows, request, preparation, customers)
    with ThreadPoolExecutor(1) as helper:  # On a large table the two take about as long.
        auditing = helper.submit(audit, rows, chosen, request.trusted, look_for_copies=customers is None)
        x = _encoder(rows, chosen, roles["label"], gaps).matrix(table.source, list(chosen.values.values()))
    found = auditing.result()
    if found.copies is not None:  # One customer's copies must not make a value common enough to name.
        customers = found.copies
        chosen = select(rows, request, preparation, customers)
    encoder = _encoder(rows, chosen, roles["label"], gaps)
    origin = Origin(
        columns=_features_by_column(table, encoder), linear=preparation.linear, leaks=found.suspects
    )
    return Population(
        x,
        rows.good,
        group=read_groups(table.column(roles["group"])) if "group" in roles else None,
        amount=read_amounts(contents[roles["amount"]]) if "amount" in roles else None,
        weights=read_weights(contents[roles["weight"]]) if "weight" in roles else None,
        periods=timeline.periods if timeline else None,
        identities=customers,
        feature_names=encoder.names,
        encoder=encoder,
        origin=_with_history(origin, rows, chosen, whole, unfinished),
        notes=[
            *notes.on_dates(timeline, searched=searched),
            *notes.on_rows(table, table.column(roles["label"]), labels, rows.good),
            *notes.on_columns(table, contents, chosen, roles, prepare),
            *notes.on_customers(customers if "id" in roles else None),
            *notes.on_copies(found.copies, rows.good),
            *notes.on_leaks(found.leaks),
        ],
    )


def _check_options(
    good: object, period: str | None, prepare: str, dates: str | None, decimal: str | None
) -> None:
    if not as_texts(good):
        raise InputError("Say which label is `good`.")
    check_choice("preparation", prepare, PREPARATIONS)
    if period is not None:
        check_choice("period", period, PERIODS_A_YEAR)
    if dates is not None:
        check_choice("order of dates", dates, CONVENTIONS["date"])
    if decimal is not None and decimal not in CONVENTIONS["number"]:
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")


def _encoder(rows: Rows, chosen: Selection, label: int, missing: tuple[str, ...]) -> Encoder:
    applied = None
    if rows.timeline and rows.date is not None and any(recipe.is_age for recipe in chosen.recipes.values()):
        applied = rows.date, rows.timeline.applied.format
    return Encoder(rows.table.headings, label, chosen.recipes, missing, applied)


def _features_by_column(table: Table, encoder: Encoder) -> Mapping[str, tuple[int, ...]]:
    places: dict[str, tuple[int, ...]] = {}
    for index, span in zip(encoder.recipes, encoder.spans, strict=True):
        name = table.column(index).name
        places[name] = (*places.get(name, ()), *span)  # Two columns may share a name.
    return places


def _with_history(origin: Origin, rows: Rows, chosen: Selection, whole: Table, unfinished: Mask) -> Origin:
    if not (timeline := rows.timeline) or rows.date is None:
        return origin
    waits = {later.column.name: timeline.wait(later, ~rows.good) for later in chosen.later.values()}
    return replace(
        origin,
        calendar=timeline.calendar,
        date_column=timeline.applied.column.name,
        unfinished=timeline.shares_of(whole.without(~unfinished, "").column(rows.date)),
        later_dates={name: wait for name, wait in waits.items() if wait is not None},
    )
