"""A sweep's cells compared, in sentences and in tables, for the terminal, the page and a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.english import counted, listed
from strategic_usage.core.figures import NEWCOMER, Figure, figure_named
from strategic_usage.core.intervals import ENDS, means
from strategic_usage.report.section import About, Tables
from strategic_usage.report.text_table import MOST_ROWS, TextTable, number, percent

HEADLINES = ("bad_in", "good_shut_out", "profit_per_user")
OUTCOMES = {
    "zero_loss": "reach zero loss",
    "collapse": "collapse",
    "fixed_point": "end at a fixed point",
    "cycle": "cycle",
    "unsettled": "are unsettled",
    "error": "fail",
}
TIME = Figure("time_to_zero_loss", "Rounds to zero loss", "Median rounds to zero loss")
NOT_REACHED = "not reached"

_SHARES = [
    Figure(f"share_{kind}", kind.replace("_", " ").capitalize(), f"Share of runs that {do}", "share")
    for kind, do in (OUTCOMES | {"proved": "have a proved outcome"}).items()
]
_ZERO_LOSS = Figure("zero_loss", "Zero loss", "Share of runs with zero loss", "share")
_WHERE_USERS_FIGHT_BACK = {
    "How bad users get in": ("bad_in_as_is", "bad_in_disguised", "bad_in_renamed"),
    "What good users bear": ("good_changed", "good_effort", "good_blocked"),
}
_MOST_METRICS_IN_A_TABLE = 3
_MOST_TIES_NAMED = 4
_TIED = 1e-9  # Of the best mean: no more than rounding could cause.


def cell_figure(name: str) -> Figure:
    """The figure in a column of a sweep's tables, with a `meaning` that can title an axis."""
    if own := next((figure for figure in (*_SHARES, TIME, _ZERO_LOSS) if figure.name == name), None):
        return own
    figure = figure_named(name)
    return replace(figure, meaning=figure.words + (", among newcomers" if name.startswith(NEWCOMER) else ""))


def limits(name: str) -> tuple[float, float]:
    """The least and the most that a figure can be."""
    ranges = {"share": (0, 1), "users": (0, np.inf), "usage": (0, np.inf)}
    return ranges.get(cell_figure(name).unit, (-np.inf, np.inf))


def by_cell(runs: pl.DataFrame, figure: str, cells: int) -> Floats:
    """A column of the runs as cells × seeds, with NaN where a run has no value."""
    return runs[figure].cast(pl.Float64).to_numpy().reshape(cells, -1)


def as_columns(name: str, bounds: Floats) -> list[pl.Series]:
    """Estimates and the ends of their intervals as three columns."""
    return [pl.Series(name + end, own, nan_to_null=True) for end, own in zip(ENDS, bounds, strict=True)]


def differences(runs: pl.DataFrame, labels: pl.DataFrame, figures: Sequence[str], base: int) -> pl.DataFrame:
    """Each cell's figures less those of the cell `base`, paired by seed."""
    for name in figures:
        values, (least, most) = by_cell(runs, name, len(labels)), limits(name)
        with np.errstate(invalid="ignore"):  # A metric may be infinite.
            bounds = means(values - values[base]).clip(least - most, most - least)
        labels = labels.hstack(as_columns(name, bounds))
    return labels


def best_first(about: About, cells: pl.DataFrame) -> pl.DataFrame:
    """Sort the cells by rank, and add a column that says which are `_best`. Those with no value come last."""
    figure = figure_named(about["ranked_by"])
    if figure.name not in cells.columns:
        return cells.with_columns(_best=False)
    highest = figure.better != "lower"
    ranked = cells.sort(figure.name, descending=highest, nulls_last=True, maintain_order=True)
    values = ranked[figure.name].to_numpy()
    return ranked.with_columns(_best=np.isclose(values, values[0], rtol=_TIED, atol=0))


def label_text(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def answer(about: About, tables: Tables) -> list[str]:
    """Say which cell is best and by how much, what was played, and what went wrong."""
    runs, cells = tables["runs"], tables["cells"]
    sizes = counted(len(cells), "cell{s}"), counted(len(about["seeds"]), "seed{s}")
    played = f"Played {counted(len(runs), 'run{s}')}: {' × '.join(sizes)}."
    return [*_comparison(about, runs, cells), played, *_trouble(runs), *about["assumed"]]


def _comparison(about: About, runs: pl.DataFrame, cells: pl.DataFrame) -> list[str]:
    figure = figure_named(about["ranked_by"])
    if figure.name not in cells.columns or not cells[figure.name].count():
        return [f"No run has a value for {figure.name}."] if runs["error"].null_count() else []
    ranked, lowest = best_first(about, cells).drop_nulls(figure.name), figure.better == "lower"
    tied = int(ranked["_best"].sum())
    words = figure.words[0].lower() + figure.words[1:]
    words = f"share of {words}" if figure.unit == "share" and figure.better else words
    words += " among newcomers" if figure.name.startswith(NEWCOMER) else ""

    def name(place: int) -> str:
        return f"({', '.join(f'{key} = {label_text(ranked[key][place])}' for key in about['varied'])})"

    def summary(place: int) -> str:
        row = ranked.row(place, named=True)
        return f"is {_value(figure, row[figure.name])}{_who_gets_in(row, about['cohort'])}"

    if len(cells) == 1:
        return [f"On average, {words} {summary(0)}."]
    best = f"At best, by the {'lowest' if lowest else 'highest'} {words}, "
    if tied == 1:
        best += f"with {name(0)}, it {summary(0)}."
    else:
        ties = listed(map(name, range(tied)), _MOST_TIES_NAMED)
        best += f"{tied:,} cells tie: {ties}. In the first it {summary(0)}."
    if tied == len(ranked):
        return [best]
    first, second = by_cell(runs, figure.name, len(cells))[ranked["cell"][[0, tied]].to_list()]
    lead = _lead(figure, second - first if lowest else first - second, name(tied))
    return [f"{best} At worst, with {name(-1)}, it {summary(-1)}.", lead]


def _lead(figure: Figure, leads: Floats, runner_up: str) -> str:
    mean, low, high = means(leads)
    if np.isnan(low):
        return f"The runner-up is {runner_up}; it takes two seeds or more to tell whether the best leads it."
    lead, least, most = (_value(figure, value) for value in (mean, low, high))
    leads_by = f"The best leads the runner-up, {runner_up}, by {lead}"
    if np.isclose(low, high, rtol=_TIED, atol=0):
        return (
            f"{leads_by} with every seed. "
            "The seeds make no difference here, so they cannot say how much of that is the luck of the data."
        )
    verdict = "" if low > 0 else ", so these seeds cannot tell the two apart"
    return f"{leads_by} (paired 95% interval {least} to {most}){verdict}."


def _who_gets_in(cell: Mapping[str, Any], cohort: str) -> str:
    bad, good = cell[f"{cohort}bad_in"], cell[f"{cohort}good_shut_out"]
    if bad is None or good is None:
        return ""
    who = "newcomers" if cohort else "users"
    return f"; {bad:.1%} of bad {who} get in and {good:.1%} of good ones are shut out"


def _trouble(runs: pl.DataFrame) -> list[str]:
    said = []
    if len(errors := runs["error"].drop_nulls()):
        said.append(f"{len(errors):,} of them failed, the first with {errors[0]}")
    if collapsed := int((runs["outcome"] == "collapse").sum()):
        said.append(f"{counted(collapsed, 'run{s}')} ended in a collapse, in which no good user is served.")
    if unconverged := int(runs["unconverged"].sum()):
        said.append(f"{counted(unconverged, 'fit{s}')} did not converge.")
    if skipped := int(runs["skipped"].sum()):
        fits = counted(skipped, "fit{s}")
        said.append(f"{fits} had too few records of one class, and the old model stayed.")
    return said


def sweep_tables(about: About, tables: Tables) -> list[TextTable]:
    """Tabulate how the runs end, their figures and metrics, and the differences from the best cell."""
    cells, cohort = best_first(about, tables["cells"]), about["cohort"]
    unsettled = (cells["share_unsettled"] == 1).all()  # As in every replay.
    found = [] if unsettled else [_endings(about, cells)]
    if "bad_in" not in cells.columns:  # Every run failed.
        return found
    note = "Means over seeds, with 95% intervals."
    held_out = NEWCOMER + "bad_in" in cells
    cohorts = {NEWCOMER: "Newcomers", "": "Returning users"} if held_out else {"": "Users"}
    for prefix, who in cohorts.items():
        names = [prefix + name for name in HEADLINES] + ([] if prefix else ["records"])
        found.append(_table(who, about, cells, names, note))
    returning = note + " Among returning users." * held_out
    for title, fighting in _WHERE_USERS_FIGHT_BACK.items():
        if present := [name for name in fighting if name in cells.columns]:
            found.append(_table(title, about, cells, present, returning))
    metrics, most = about["metrics"], _MOST_METRICS_IN_A_TABLE
    for k in range(0, len(metrics), most):
        found.append(_table("Your metrics", about, cells, metrics[k : k + most], note))
    if len(cells) > 1 and cells["_best"].any():
        names = leading_figures(about, cells)
        labels = cells.sort("cell").select("cell", *about["varied"], "_best")
        behind = differences(tables["runs"], labels, names, cells["cell"][0])[cells["cell"]]
        title = f"{cohorts[cohort]}, less the best cell"
        found.append(_table(title, about, behind, names, "Paired by seed, with 95% intervals."))
    return found


def leading_figures(about: About, cells: pl.DataFrame, *more: str) -> list[str]:
    """Name the figures to show first: the cohort's headlines, the one that ranks the cells, and `more`."""
    names = dict.fromkeys([*(about["cohort"] + name for name in HEADLINES), about["ranked_by"], *more])
    return [name for name in names if name in cells.columns and cells[name].count()]


def short_table(about: About, cells: pl.DataFrame, most: int) -> TextTable:
    """Tabulate the leading figures and the metrics of the best few cells."""
    note = f"The best {most} of {len(cells):,} cells." if len(cells) > most else ""
    names = leading_figures(about, cells, *about["metrics"])
    title = "Newcomers" if about["cohort"] else "Users"
    return _table(title, about, best_first(about, cells).head(most), names, note)


def _endings(about: About, cells: pl.DataFrame) -> TextTable:
    present = [own.name for own in _SHARES if own.name in cells.columns]
    names = [name for name in present if cells[name].sum() or name == "share_proved"]
    note = "Shares of the runs, with 95% intervals."
    if cells["share_collapse"].sum():
        note += " A collapse serves no good user."
    if cells["share_zero_loss"].sum():
        names.append(TIME.name)
        note += " Rounds are the median, in which a run without proved zero loss counts as the latest."
    return _table("How the runs end", about, cells, names, note)


def _table(title: str, about: About, ranked: pl.DataFrame, names: Sequence[str], note: str) -> TextTable:
    """Tabulate some figures in the grid's order; or best first, if the cells are too many to show."""
    varied, figures = about["varied"], [*map(cell_figure, names)]
    cells, rows = ranked if len(ranked) > MOST_ROWS else ranked.sort("cell"), []
    for cell in cells.iter_rows(named=True):
        labels = [label_text(cell[key]) for key in varied]
        if cell["_best"] and len(cells) > 1:
            labels[-1] += " (best)"
        rows.append([*labels, *(_estimate(figure, cell) for figure in figures)])
    data = cells[[*varied, *(name + end for name in names for end in ENDS)]]
    data = data.with_columns(cells["_best"].alias("best cell"))
    return TextTable(title, [*varied, *(figure.words for figure in figures)], rows, data, note, len(varied))


def _estimate(figure: Figure, row: Mapping[str, Any]) -> str:
    value, low, high = (row[figure.name + end] for end in ENDS)
    if figure is TIME and value is None:
        return NOT_REACHED
    shown, least, most = (_value(figure, own) for own in (value, low, high))
    if figure is TIME and low is not None and high is None:
        return f"{shown} ({least} or more)"
    return shown if least == most else f"{shown} ({least.removesuffix('%')} to {most})"


def _value(figure: Figure, value: float | None) -> str:
    return percent(value) if figure.unit == "share" else number(value)
