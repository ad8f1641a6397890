"""Reading a table, from a file or a frame, as a population: each step of it, in order."""

import datetime
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError, check_choice, check_number
from strategic_usage.core.origin import PERIODS_A_YEAR, Origin, Unit
from strategic_usage.core.population import Population
from strategic_usage.data import notes
from strategic_usage.data.columns import CONVENTIONS, Measures, holds_dates, read_contents, with_gaps
from strategic_usage.data.dates import Timeline, find_application_date, read_days, whole_days, without_strays
from strategic_usage.data.features import PREPARATIONS, Census, Encoder
from strategic_usage.data.formats import open_table
from strategic_usage.data.leaks import screen
from strategic_usage.data.profile import dated_origin, without_outcome
from strategic_usage.data.roles import (
    SIZES,
    STAKES,
    Columns,
    Labels,
    Request,
    as_texts,
    read_groups,
    read_labels,
    read_numbers,
    realised,
    unusable_rows,
)
from strategic_usage.data.selection import Parsed, Selection, find_customers, select
from strategic_usage.data.table import Table
from strategic_usage.solvers.threads import each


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
    gain: str | float | None = None,
    cost: str | float | None = None,
    skip: Columns = (),
    date: str | int | None = None,
    period: Unit | None = None,
    as_of: str | datetime.date | None = None,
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
        trust: Columns that look like leaks or mistakes, but are right and known at application.
        group: A column by which results are split. It is not a feature.
        amount: A column that scales each user's gain or cost. It stays a feature unless dropped.
        gain: The name of a column with each row's own gain, as a share of any amount, or one number for all.
        cost: The same for the cost. Both must be above 0 and known at application, and stay features.
        skip: Of the amount, gain, cost and weight, the columns whose unusable cells skip their rows.
        date: The day of application, which gives each row a period and is not a feature. Earlier dates
            become ages, and later ones are left out. "auto" looks for it, and "none" is as None.
        period: "day", "week", "month", "quarter" or "year". By default it suits the dates.
        as_of: The day of the extract, such as "2024-12-31". Loans that were then too young are not replayed.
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
    if not as_texts(good):
        raise InputError("Say which label is `good`.")
    check_choice("preparation", prepare, PREPARATIONS)
    check_choice("period", period or "month", PERIODS_A_YEAR)
    check_choice("order of dates", dates or "day-first", CONVENTIONS["date"])
    if decimal is not None and decimal not in CONVENTIONS["number"]:
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    try:
        extracted = None if as_of is None else datetime.datetime.fromisoformat(str(as_of).strip()).date()
    except ValueError:
        raise InputError(f"Write the day of the extract as in 2024-12-31, not {as_of!r}.") from None
    stakes = {side: own for side, own in zip(STAKES, (gain, cost), strict=True) if own is not None}
    whole = open_table(source, label=str(label), decimal=decimal, sheet=sheet)
    if not whole.frame.height:
        raise InputError(f"{whole.source} has a header but no rows of data.")
    named = {"label": label, "group": group, "amount": amount, "id": id, "weight": weight}
    named["date"] = None if date in ("auto", "none") else date
    for side, own in stakes.items():
        if isinstance(own, str):
            named[side] = own
        else:
            check_number(f"The {side}", own, 0, above=True)
    request = Request(
        whole, named, features=features, drop=drop, categories=categories, trust=trust, skip=skip
    )
    roles, gaps, searched = dict(request.roles), as_texts(missing), date == "auto"
    whole = with_gaps(whole, set(range(whole.frame.width)) - {roles["label"]}, gaps)

    labels = read_labels(whole.column(roles["label"]), as_texts(good), as_texts(bad))
    rows = _parse(whole, labels, request, searched, dates, decimal)
    if rows.date is not None:
        rows = _in_periods(rows, whole, rows.date, period)
    if (extracted and not (rows.timeline and rows.timeline.calendar)) or (period and not rows.timeline):
        flag = "--as-of" if extracted else "a --period"
        raise InputError(f"{whole.source}: {flag} needs the day of application, so give --date.")
    table, preparation = rows.table, PREPARATIONS[prepare]
    numbers = {role: read_numbers(rows.contents[roles[role]]) for role in SIZES if role in roles}
    sizes = {side: np.full(len(rows.good), own) for side, own in stakes.items() if side not in numbers}
    sizes |= {role: own.to_numpy() for role, own in numbers.items()}
    weights = sizes.pop("weight", None)

    chosen, customers = select(rows), None
    if identified := find_customers(rows, chosen):
        roles["id"], customers = identified
    chosen = chosen.prepared(table, preparation, Census(customers, weights))
    screened = chosen.values | {roles[side]: numbers[side] for side in STAKES if side in numbers}
    jobs: list[Callable[[], Any]] = [
        lambda: _encoder(rows, chosen, gaps).matrix(table.source, [*chosen.values.values()]),
        lambda: screen(rows, screened, copies_too=customers is None),
    ]
    x, found = each(lambda job: job(), jobs)  # On a large table the two take about as long.
    for side in STAKES:
        if (roles.get(side),) in found.leaks:
            column = table.column(roles[side])
            raise realised(side, column, f" or, if this is, --trust {shlex.quote(column.name)}")
    if found.copies is not None:  # One customer's copies must not make a value common enough to name.
        customers = found.copies
        chosen = chosen.prepared(table, preparation, Census(customers, weights))

    encoder = _encoder(rows, chosen, gaps)
    suspects = sorted({index for leak in found.leaks for index in leak} - request.trusted)
    origin = replace(
        dated_origin(rows, chosen, found, weights, extracted) if rows.timeline else Origin(),
        columns=_features_by_column(table, encoder),
        linear=preparation.linear,
        leaks=tuple(table.column(index).name for index in suspects),
        stakes=stakes,
    )
    return Population(
        x,
        rows.good,
        group=read_groups(table.column(roles["group"])) if "group" in roles else None,
        **sizes,
        weights=weights,
        periods=rows.timeline.periods if rows.timeline else None,
        identities=customers,
        feature_names=encoder.names,
        encoder=encoder,
        origin=origin,
        notes=[
            *notes.on_dates(rows.timeline, origin, searched=searched),
            *notes.on_rows(rows),
            *notes.on_columns(rows, chosen, roles, prepare),
            *notes.on_customers(customers if "id" in roles else None),
            *notes.on_copies(found.copies, rows.good),
            *notes.on_leaks([[table.column(index).name for index in leak] for leak in found.leaks]),
        ],
    )


def _parse(
    whole: Table, labels: Labels, request: Request, find_date: bool, dates: str | None, decimal: str | None
) -> Parsed:
    """Read the columns that are needed, in the rows that have an outcome and usable sizes."""
    table = whole.without(labels.is_empty, "row{s} with no label")
    table = table.without(labels.is_other[~labels.is_empty], "row{s} labelled neither good nor bad")
    sizes = {role: request.roles[role] for role in SIZES if role in request.roles}
    needed, date = {*request.candidates, *sizes.values()}, request.roles.get("date")
    may_be_dates = request.spare - needed if find_date else set() if date is None else {date}
    needed.update(k for k in may_be_dates if holds_dates(table.column(k)))
    contents = read_contents(
        table, sorted(needed), categories=request.categories - {date}, dates=dates, decimal=decimal
    )
    if find_date:
        date = find_application_date({k: contents[k] for k in sorted(request.spare & needed)})
    own = None if date is None else contents.get(date)
    if date is not None and not (isinstance(own, Measures) and own.format.kind == "date"):
        contents[date] = read_days(table.column(date), dates, decimal)
    good = labels.is_good[~(labels.is_empty | labels.is_other)]
    rows = Parsed(table, request, labels, good, contents, date)
    for role, index in sizes.items():
        unusable = unusable_rows(role, rows.contents[index], request, rows.good)
        rows = rows.without(unusable, f"row{{s}} with an unusable {role}")
    return rows


def _in_periods(rows: Parsed, whole: Table, date: int, period: Unit | None) -> Parsed:
    """Give periods to the rows whose date is no stray, and keep those without an outcome beside them."""
    applied = cast(Measures, rows.contents[date])
    outcomeless = without_outcome(whole, rows.labels, applied, rows.request.roles.get("weight"))
    rows = rows.without(applied.values.is_null().to_numpy(), "row{s} with no date")
    days = whole_days(applied.values.drop_nulls())
    body = without_strays(np.r_[days, outcomeless["day"].to_numpy()])
    rows = rows.without((days < body.start) | (days >= body.stop), "row{s} dated far from the others")
    outcomeless = outcomeless.filter(pl.col("day").is_between(body[0], body[-1]))
    timeline = Timeline(cast(Measures, rows.contents[date]), period)
    return replace(rows, timeline=timeline, outcomeless=outcomeless)


def _encoder(rows: Parsed, chosen: Selection, missing: tuple[str, ...]) -> Encoder:
    applied = None
    if rows.timeline and rows.date is not None and any(recipe.is_age for recipe in chosen.recipes.values()):
        applied = rows.date, rows.timeline.applied.format
    return Encoder(rows.table.headings, rows.request.roles["label"], chosen.recipes, missing, applied)


def _features_by_column(table: Table, encoder: Encoder) -> Mapping[str, tuple[int, ...]]:
    places: dict[str, tuple[int, ...]] = {}
    for index, span in zip(encoder.recipes, encoder.spans, strict=True):
        name = table.column(index).name
        places[name] = (*places.get(name, ()), *span)  # Two columns may share a name.
    return places
