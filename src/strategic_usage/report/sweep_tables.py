"""The tables of a sweep, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from strategic_usage.core.figures import NEWCOMER, Figure, figure_named
from strategic_usage.report.section import About, Tables
from strategic_usage.report.text_table import MOST_ROWS, Table, number, percent

HEADLINES = ("bad_in", "good_shut_out", "profit_per_user")

ENDINGS = {
    figure.name: figure
    for figure in (
        Figure("share_zero_loss", "Zero loss", "Share of runs that reach zero loss", "share"),
        Figure("share_collapse", "Collapse", "Share of runs that collapse", "share"),
        Figure("share_fixed_point", "Fixed point", "Share of runs at a fixed point", "share"),
        Figure("share_cycle", "Cycle", "Share of runs that cycle", "share"),
        Figure("share_unsettled", "Unsettled", "Share of runs that are unsettled", "share"),
        Figure("share_error", "Error", "Share of runs that fail", "share"),
    )
}
TIME = Figure("time_to_zero_loss", "Rounds to zero loss", "Median rounds to zero loss")
NOT_REACHED = "not reached"

_WHERE_USERS_FIGHT_BACK = {
    "How bad users get in": ("bad_in_as_is", "bad_in_disguised", "bad_in_renamed"),
    "What good users bear": ("good_changed", "good_effort", "good_blocked"),
}
_MOST_METRICS_IN_A_TABLE = 3


def cell_figure(name: str) -> Figure:
    """A figure of the table `cells`, whose `meaning` can title an axis."""
    if own := (ENDINGS | {TIME.name: TIME}).get(name):
        return own
    figure = figure_named(name)
    title = f"{figure.words}, among newcomers" if name.startswith(NEWCOMER) else figure.words
    return Figure(name, figure.words, title, figure.unit, figure.better)


def cell_names(cells: pl.DataFrame, varied: Sequence[str]) -> list[str]:
    """As in 'memory = none, pool = all'."""
    rows = cells[["cell", *varied]].iter_rows(named=True)
    return [", ".join(f"{key} = {label_text(row[key])}" for key in varied) or "all runs" for row in rows]


def label_text(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def value_text(figure: Figure, value: float | None) -> str:
    return percent(value) if figure.unit == "share" else number(value)


def sweep_tables(about: About, tables: Tables) -> list[Table]:
    cells, differences = tables["cells"].head(MOST_ROWS), tables["differences"].head(MOST_ROWS)
    cut = (
        f" The first {MOST_ROWS} of {len(tables['cells']):,} cells."
        if len(tables["cells"]) > MOST_ROWS
        else ""
    )

    def table(title: str, frame: pl.DataFrame, figures: Sequence[Figure], note: str) -> Table:
        rows = [
            [*(label_text(row[key]) for key in about["varied"]), *(_estimate(own, row) for own in figures)]
            for row in frame.iter_rows(named=True)
        ]
        columns = [figure.name + end for figure in figures for end in ("", "_low", "_high")]
        headers = [*about["varied"], *(figure.words for figure in figures)]
        return Table(
            title, headers, rows, frame[[*about["varied"], *columns]], note + cut, len(about["varied"])
        )

    endings = [figure for name, figure in ENDINGS.items() if cells[name].sum()]
    note = "Shares of the runs, with 95% intervals."
    if cells["share_collapse"].sum():
        note += " A collapse serves no good user."
    if cells["share_zero_loss"].sum():
        endings.append(TIME)
        note += " Rounds are the median, in which a run that never got there counts as later than all others."
    all_unsettled = (cells["share_unsettled"] == 1).all()  # As in every replay.
    found = [] if all_unsettled else [table("How the runs end", cells, endings, note)]
    if "bad_in" not in cells.columns:  # Every run failed.
        return found

    note = "Means over seeds, with 95% intervals."
    cohorts = (
        {NEWCOMER: "Newcomers", "": "Returning users"} if NEWCOMER + "bad_in" in cells else {"": "Users"}
    )
    for prefix, who in cohorts.items():
        names = [prefix + name for name in HEADLINES] + ([] if prefix else ["records"])
        found.append(table(who, cells, [*map(figure_named, names)], note))
    for title, fighting in _WHERE_USERS_FIGHT_BACK.items():
        if present := [name for name in fighting if name in cells.columns]:
            whose = " Among returning users." if len(cohorts) > 1 else ""
            found.append(table(title, cells, [*map(figure_named, present)], note + whose))
    metrics = [figure_named(name) for name in about["metrics"]]
    for first in range(0, len(metrics), _MOST_METRICS_IN_A_TABLE):
        found.append(table("Your metrics", cells, metrics[first : first + _MOST_METRICS_IN_A_TABLE], note))
    if len(cells) > 1:
        compared = [figure_named(about["cohort"] + name) for name in HEADLINES]
        title = f"{cohorts[about['cohort']]}, less the first row"
        found.append(table(title, differences, compared, "Paired by seed, with 95% intervals."))
    return found


def _estimate(figure: Figure, row: Mapping[str, Any]) -> str:
    value, low, high = (row[figure.name + end] for end in ("", "_low", "_high"))
    if figure is TIME and value is None:
        return NOT_REACHED
    shown, least, most = (value_text(figure, own) for own in (value, low, high))
    if figure is TIME and low is not None and high is None:
        return f"{shown} ({least} or more)"
    return shown if least == most else f"{shown} ({least.removesuffix('%')} to {most})"
