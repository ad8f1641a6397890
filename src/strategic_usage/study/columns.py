"""The columns of a table of runs, and their order."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES, NEWCOMER, YARDSTICK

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
