"""From a sweep's runs to a row for each cell."""

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.figures import NEWCOMER, figure_named
from strategic_usage.study.columns import ENDS, FIGURE_COLUMNS, KEYS, OUTCOMES, TIME_TO_ZERO_LOSS
from strategic_usage.study.intervals import means, medians, shares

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
