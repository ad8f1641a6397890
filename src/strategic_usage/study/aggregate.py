"""From a sweep's runs to a row for each cell."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES, NEWCOMER, YARDSTICK, figure_named
from strategic_usage.study.intervals import means, medians, shares

OUTCOMES = ("zero_loss", "collapse", "fixed_point", "cycle", "unsettled", "error")
ENDS = ("", "_low", "_high")
"""Suffixes of a value's column, and of the columns of its interval."""

TIME_TO_ZERO_LOSS = "time_to_zero_loss"

FACTS: dict[Any, Any] = {
    "seed": pl.Int64,
    "outcome": pl.String,
    "outcome_round": pl.Int64,
    "period": pl.Int64,
    "proved": pl.Boolean,
    "played": pl.Int64,
    "relapses": pl.Int64,
    "unconverged": pl.Int64,
    "skipped": pl.Int64,
    "error": pl.String,
}
"""What is said of a run besides its figures."""

KEYS = ("case", "cell", *FACTS, "service", "group")

FIGURE_COLUMNS = {
    name: place
    for place, name in enumerate(
        prefix + figure for prefix in ("", NEWCOMER, YARDSTICK, YARDSTICK + NEWCOMER) for figure in FIGURES
    )
}
"""Each figure under each prefix, with its place in a table."""


def check_names(varied: Collection[str], metrics: Collection[str]) -> None:
    """Refuse a varied value or a metric whose column a sweep's tables already have."""
    with_intervals = [*FIGURE_COLUMNS, *(f"share_{kind}" for kind in OUTCOMES), TIME_TO_ZERO_LOSS, *metrics]
    columns = Counter([*KEYS, "runs", *varied, *(name + end for name in with_intervals for end in ENDS)])
    taken = [name for name, count in columns.items() if count > 1] + sorted(
        {"services", "groups"} & {*metrics}
    )
    if taken:
        raise InputError(f"A sweep's tables already have a column {taken[0]!r}; give yours another name.")


def runs_frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    blank = dict.fromkeys(FACTS)
    frame = pl.DataFrame(
        [blank | row for row in rows] or {name: [] for name in blank}, infer_schema_length=None
    )
    return in_order(frame.cast(FACTS).cast({pl.Null: pl.Float64}))


def in_order(frame: pl.DataFrame) -> pl.DataFrame:
    """Keys, figures and then metrics, whichever runs happened to finish first."""
    keys = [name for name in KEYS if name in frame.columns]
    last = len(FIGURE_COLUMNS)
    others = sorted(set(frame.columns) - set(keys), key=lambda name: (FIGURE_COLUMNS.get(name, last), name))
    return frame[[*keys, *others]]


# What a figure can be, by its unit.
_RANGES = {"share": (0, 1), "users": (0, np.inf), "usage": (0, np.inf)}


def aggregate(runs: pl.DataFrame, labels: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`cells`, and each cell's paired `differences` from the first."""
    cells, differences = endings(runs, len(labels)), []
    for figure in (name for name in runs.columns if name not in {*KEYS, *labels.columns}):
        values = by_cell(runs, figure, len(labels))
        least, most = _RANGES.get(figure_named(figure).unit, (-np.inf, np.inf))
        cells += _columns(figure, _averages(values, figure, least, most))
        with np.errstate(invalid="ignore"):  # A metric may be infinite.
            differences += _columns(figure, means(values - values[0]).clip(least - most, most - least))
    return {"cells": labels.hstack(cells), "differences": labels.hstack(differences)}


def endings(runs: pl.DataFrame, cells: int) -> list[pl.Series]:
    """How many runs each cell has, the share of each outcome, and the time to zero loss."""
    seeds = len(runs) // cells
    found = [pl.Series("runs", [seeds] * cells, pl.Int64)]
    has = {kind: (runs["outcome"] == kind).to_numpy().reshape(cells, seeds) for kind in OUTCOMES}
    for kind in OUTCOMES:
        found += _columns(f"share_{kind}", shares(has[kind].sum(axis=1), seeds))
    times = np.where(has["zero_loss"], by_cell(runs, "outcome_round", cells), np.inf)
    return found + _columns(TIME_TO_ZERO_LOSS, medians(np.where(has["error"], np.nan, times)))


def by_cell(runs: pl.DataFrame, figure: str, cells: int) -> Floats:
    """Cells × seeds, with NaN where a run has no value."""
    return runs[figure].cast(pl.Float64).to_numpy().reshape(cells, -1)


def deciding_cohort(cells: pl.DataFrame) -> str:
    """The prefix of those on whom cells are compared: the newcomers, if every cell that played has them."""
    profit = "profit_per_user"
    if NEWCOMER + profit in cells.columns and cells[NEWCOMER + profit].count() == cells[profit].count():
        return NEWCOMER
    return ""


def _averages(values: Floats, figure: str, least: float, most: float) -> Floats:
    """Student's interval, cut to what the figure can be; Wilson's for a metric that is only ever 0 or 1."""
    known = ~np.isnan(values)
    if figure not in FIGURE_COLUMNS and np.array_equal(np.unique(values[known]), [0, 1]):
        return shares(np.nansum(values, axis=1), known.sum(axis=1))
    return means(values).clip(least, most)


def _columns(name: str, bounds: Floats) -> list[pl.Series]:
    ends = zip(ENDS, bounds, strict=True)
    return [pl.Series(name + end, values, nan_to_null=True) for end, values in ends]
