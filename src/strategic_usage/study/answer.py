"""What a sweep found, in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.english import counted, listed
from strategic_usage.core.figures import NEWCOMER, Figure, figure_named
from strategic_usage.core.stakes import Stakes
from strategic_usage.report.sweep_tables import cell_names, value_text
from strategic_usage.study.aggregate import by_cell
from strategic_usage.study.intervals import interval

_MOST_TIES_NAMED = 4
_TIED = 1e-9  # Of the best mean: no more than rounding could cause.


def answer(about: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> list[str]:
    runs, cells = tables["runs"], tables["cells"]
    sizes = counted(len(cells), "cell{s}"), counted(len(about["seeds"]), "seed{s}")
    played = f"Played {counted(len(runs), 'run{s}')}: {' × '.join(sizes)}."
    return [*_ranking(about, runs, cells), played, *_trouble(runs), *about["assumed"]]


def _ranking(about: Mapping[str, Any], runs: pl.DataFrame, cells: pl.DataFrame) -> list[str]:
    criterion, cohort = figure_named(about["ranked_by"]), about["cohort"]
    if criterion.name not in cells.columns or not cells[criterion.name].count():
        return [f"No run has a value for {criterion.name}."] if runs["error"].null_count() else []
    lowest = criterion.better == "lower"
    ranked = cells.drop_nulls(criterion.name).sort(criterion.name, descending=not lowest, maintain_order=True)
    values = ranked[criterion.name].to_numpy()
    tied = int(np.isclose(values, values[0], rtol=_TIED, atol=0).sum())
    words = _words(criterion)

    def summary(place: int) -> str:
        row = ranked.row(place, named=True)
        return f"is {value_text(criterion, values[place])}{_who_gets_in(row, cohort)}"

    if len(cells) == 1:
        return [f"On average, {words} {summary(0)}."]
    names = [f"({name})" for name in cell_names(cells, about["varied"])]
    names = [names[cell] for cell in ranked["cell"]]
    best = f"At best, by the {'lowest' if lowest else 'highest'} {words}, "
    if tied == 1:
        said = [f"{best}with {names[0]}, it {summary(0)}."]
    else:
        ties = listed(names[:tied], _MOST_TIES_NAMED)
        said = [f"{best}{tied:,} cells tie: {ties}. In the first it {summary(0)}."]
    if tied < len(ranked):
        first, second = by_cell(runs, criterion.name, len(cells))[ranked["cell"][[0, tied]].to_list()]
        said[0] += f" At worst, with {names[-1]}, it {summary(-1)}."
        said.append(_lead(criterion, second - first if lowest else first - second, names[tied]))
    return said


def _lead(criterion: Figure, leads: Floats, runner_up: str) -> str:
    mean, low, high = interval(leads)
    if mean is None or low is None or high is None:
        return f"The runner-up is {runner_up}; it takes two seeds or more to tell whether the best leads it."
    lead, least, most = (value_text(criterion, value) for value in (mean, low, high))
    if np.isclose(low, high, rtol=_TIED, atol=0):
        return (
            f"The best leads the runner-up, {runner_up}, by {lead} with every seed. "
            "The seeds make no difference here, so they cannot say how much of that is the luck of the data."
        )
    verdict = "" if low > 0 else ", so these seeds cannot tell the two apart"
    return (
        f"The best leads the runner-up, {runner_up}, by {lead} "
        f"(paired 95% interval {least} to {most}){verdict}."
    )


def _words(figure: Figure) -> str:
    words = figure.words[0].lower() + figure.words[1:]
    if figure.unit == "share" and figure.better:
        words = f"share of {words}"
    return f"{words} among newcomers" if figure.name.startswith(NEWCOMER) else words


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
        said.append(
            f"{counted(skipped, 'fit{s}')} had too few records of one class, and the old model stayed."
        )
    return said


def stakes_sentence(stakes: Sequence[Stakes]) -> str:
    gain, cost = _span([own.gain for own in stakes], ".4g"), _span([own.cost for own in stakes], ".4g")
    caution = ", so the cells' profits are not at the same stakes" if len(set(stakes)) > 1 else ""
    return f"A unit of good usage gains {gain} and a unit of bad usage costs {cost}{caution}."


def holdout_sentence(holdouts: Sequence[float]) -> str:
    if not max(holdouts):
        return "Nobody is held out."
    return f"{_span([100 * share for share in holdouts], 'g')}% of the users are held out as newcomers."


def _span(values: Sequence[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (min(values), max(values))))
