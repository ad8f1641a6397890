"""A sweep's tables: from its runs as they finish to each cell's means and intervals."""

import decimal
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES, NEWCOMER, YARDSTICK
from strategic_usage.core.intervals import ENDS, means, medians, shares, student
from strategic_usage.report.sweep_tables import OUTCOMES, TIME, as_columns, by_cell, differences, limits

MARKET_DIGEST = "market_sha256"

_FACTS: dict[Any, Any] = {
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

_KEYS = ("case", "cell", *_FACTS, MARKET_DIGEST, "service", "group")
_NESTED = ("_services", "_groups", "_rounds")  # In a run's row: its part of each of these tables.

FIGURE_COLUMNS = {
    name: place
    for place, name in enumerate(
        prefix + figure for prefix in ("", NEWCOMER, YARDSTICK, YARDSTICK + NEWCOMER) for figure in FIGURES
    )
}
"""Each figure under each prefix, with its place in a table."""


def check_names(varied: Collection[str], metrics: Collection[str], traces: Collection[str]) -> None:
    """Refuse a varied value, a metric or a trace whose column a sweep's tables already have."""
    estimated = [*FIGURE_COLUMNS, *(f"share_{kind}" for kind in (*OUTCOMES, "proved")), TIME.name, *metrics]
    by_round = ["cell", "seed", "round", *(f"{name}_runs" for name in traces)] if traces else []
    for keys, names in ([*_KEYS, *_NESTED, "runs"], estimated), (by_round, traces):
        columns = Counter([*keys, *varied, *(name + end for name in names for end in ENDS)])
        if taken := [name for name in columns if columns[name] > 1]:
            raise InputError(f"A sweep's tables already have a column {taken[0]!r}; give yours another name.")


def runs_table(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Stack rows of `Run.row`, with every fact's column and its type, even if no run has a value for it."""
    return _stacked([pl.DataFrame(schema=_FACTS), *parts])


def make_tables(
    parts: Iterable[pl.DataFrame],
    labels: pl.DataFrame,
    seeds: Sequence[int],
    traced: Mapping[str, str | None],
) -> dict[str, pl.DataFrame]:
    """Make every table of a sweep, the same in whatever order its runs arrive.

    `traced` has each trace's name with the figure that it follows, or None for a function.
    """
    found, curves = defaultdict(list), _Curves(traced)
    for part in parts:
        found["runs"].append(part.drop(_NESTED, strict=False))
        for name in _NESTED:
            if name in part.columns and len(nested := part.filter(pl.col(name).is_not_null())):
                rows = nested.select("cell", "seed", name)
                if name == "_rounds":
                    curves.add(rows.unnest(name).explode("round", *traced))
                else:
                    found[name[1:]].append(rows.explode(name).unnest(name))
    order = labels.join(pl.DataFrame({"seed": seeds}), how="cross", maintain_order="left_right")
    stacked = {"runs": runs_table(found.pop("runs"))} | {n: _stacked(found[n]) for n in sorted(found)[::-1]}
    tables = {n: order.join(t, on=["cell", "seed"], maintain_order="left_right") for n, t in stacked.items()}
    runs, cells = tables["runs"], len(labels)
    figures = [name for name in runs.columns if name not in {*_KEYS, *labels.columns}]
    averages = [column for name in figures for column in as_columns(name, _average(runs, name, cells))]
    tables["cells"] = labels.hstack(endings(runs, cells) + averages)
    tables["differences"] = differences(runs, labels, figures, 0)
    if traced:
        tables["rounds"] = labels.join(curves.table(), on="cell", maintain_order="left_right")
    return tables


def endings(runs: pl.DataFrame, cells: int) -> list[pl.Series]:
    """Count each cell's runs, the share of each outcome and of those proved, and the time to zero loss.

    Zero loss that is not proved may end in the next round, so its time is censored.
    """
    seeds = len(runs) // cells
    has = {kind: runs["outcome"] == kind for kind in OUTCOMES} | {"proved": runs["proved"].fill_null(False)}
    hits = {kind: which.to_numpy().reshape(cells, seeds) for kind, which in has.items()}
    found = [pl.Series("runs", [seeds] * cells, pl.Int64)]
    for kind, which in hits.items():
        found += as_columns(f"share_{kind}", shares(which.sum(axis=1), seeds))
    times = np.where(hits["zero_loss"] & hits["proved"], by_cell(runs, "outcome_round", cells), np.inf)
    return found + as_columns(TIME.name, medians(np.where(hits["error"], np.nan, times)))


def ranking(cells: pl.DataFrame, rank_by: str | None) -> dict[str, str]:
    """Say on which `cohort` cells are compared, and the column that they are `ranked_by`.

    That is the newcomers, if every cell that played has them.
    """
    profit, figure = "profit_per_user", rank_by or "profit_per_user"
    all_have = NEWCOMER + profit in cells and cells[NEWCOMER + profit].count() == cells[profit].count()
    cohort = NEWCOMER if all_have else ""
    return {"cohort": cohort, "ranked_by": cohort + figure if cohort + figure in cells.columns else figure}


class _Curves:
    """Sums each trace, and its square, by cell and round, so that no run's values need be kept.

    The sums are exact, and so do not depend on the order in which workers finish.
    """

    def __init__(self, traced: Mapping[str, str | None]) -> None:
        self._traced = traced
        self._exact = decimal.Context(decimal.MAX_PREC, traps=[])
        self._sums = {name: defaultdict[tuple[int, int], list[Any]](lambda: [0, 0, 0]) for name in traced}
        self._seen = {name: set[float]() for name in traced}  # Of 0, 1, and 2 for any other value.

    def add(self, rows: pl.DataFrame) -> None:
        with decimal.localcontext(self._exact):
            for name, sums in self._sums.items():
                alike = rows.group_by("cell", "round", value=name).len()
                for cell, round, value, count in alike.iter_rows():
                    own = sums[cell, round]
                    if value == value:
                        self._seen[name].add(value if value in (0, 1) else 2)
                        exact = decimal.Decimal(value)
                        own[:] = own[0] + count, own[1] + count * exact, own[2] + count * exact * exact

    def table(self) -> pl.DataFrame:
        keys = sorted(next(iter(self._sums.values())))
        table = pl.DataFrame(keys, {"cell": pl.Int64, "round": pl.Int64}, orient="row")
        for name, own in self._sums.items():
            with decimal.localcontext(self._exact), np.errstate(all="ignore"):
                sums = [(n, one, n * two - one * one) for n, one, two in (own[key] for key in keys)]
                count, total, spread = np.array(sums, np.float64).reshape(-1, 3).T
                bounds = student(total / count, np.sqrt(spread / (count - 1)) / count, count - 1)
            figure, runs = self._traced[name] or "", pl.Series(f"{name}_runs", count.astype(int))
            bounds = shares(total, runs.to_numpy()) if _is_yes_or_no(figure, self._seen[name]) else bounds
            table = table.hstack([*as_columns(name, bounds.clip(*limits(figure))), runs])
        return table


def _stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Stack frames, with keys, figures and then metrics, whichever runs happened to finish first."""
    frame = pl.concat(parts, how="diagonal_relaxed").cast({pl.Null: pl.Float64})
    keys, last = [name for name in _KEYS if name in frame.columns], len(FIGURE_COLUMNS)
    others = sorted(set(frame.columns) - set(keys), key=lambda name: (FIGURE_COLUMNS.get(name, last), name))
    return frame[[*keys, *others]]


def _average(runs: pl.DataFrame, name: str, cells: int) -> Floats:
    """Each cell's mean with Student's interval; with Wilson's, for a metric that is true or false."""
    values = by_cell(runs, name, cells)
    known = ~np.isnan(values)
    if _is_yes_or_no(name, values[known]):
        return shares(np.nansum(values, axis=1), known.sum(axis=1))
    return means(values).clip(*limits(name))


def _is_yes_or_no(name: str, values: Iterable[float]) -> bool:
    return name not in FIGURE_COLUMNS and set(values) == {0, 1}
