"""A run's charts, and what is stored so that a report can draw them."""

from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.run import plane
from strategic_usage.run.privacy import each_customer_once

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart
    from strategic_usage.report.run_page import Case
    from strategic_usage.run.run import Run

KINDS = ("usage", "loss", "approvals", "ways-in", "flows", "users", "boundaries", "moves")
MOST_USERS_BY_NAME = 12

_IN_THE_PLANE = ("boundaries", "moves")


def plot(run: "Run", kind: str = "usage", round: int | None = None) -> "Chart":
    """The chart behind `Run.plot`."""
    from strategic_usage.report.charts import STYLE, join
    from strategic_usage.report.plane_charts import slider

    check_choice("chart", kind, KINDS)
    case = as_case(run)
    if kind == "ways-in" and not case.fights_back:
        raise InputError("Ways in are drawn for a market with gaming, mimicry or comebacks.")
    panels = case.panels(kind, round)
    chart = panels[0].configure(**STYLE) if len(panels) == 1 else join(panels, 2, height=180)
    if kind in _IN_THE_PLANE and round is None:
        return chart.add_params(slider(case.last_drawn, case.last_drawn))
    return chart


def as_case(run: "Run") -> "Case":
    """The run for its caller's own eyes: every user may be drawn."""
    from strategic_usage.report.run_page import Case

    return Case(
        _facts(run) | {"features": plane.axis_titles(run.market.population)}, cache(partial(_frame, run))
    )


def to_store(run: "Run", *, drawn: bool) -> tuple[dict[str, Any], dict[str, pl.DataFrame]]:
    """The facts and frames of a report's pictures. Only a public population is shown user by user."""
    people, facts = run.market.population, _facts(run)
    tables: dict[str, pl.DataFrame] = {}
    if not drawn:
        return facts, tables
    if people.origin.public:
        wanted = {
            "user_usage": len(people) <= MOST_USERS_BY_NAME,
            "bins": people.x.shape[1] == 2,
            "boundaries": people.x.shape[1] == 2,
            "moves": people.x.shape[1] == 2 and "bad_changed" in run.totals.columns,
        }
        tables = {name: _frame(run, name) for name in wanted if wanted[name]}
    elif people.x.shape[1] == 2 and (box := plane.box(customers := each_customer_once(people), private=True)):
        from strategic_usage.report.plane_charts import coarse

        if len(bins := coarse(plane.bins(customers, box))):
            tables = {"bins": bins, "boundaries": plane.boundaries(run.states(), box)}
    if "bins" in tables:
        facts["features"] = plane.axis_titles(people)
    return facts, tables


def _facts(run: "Run") -> dict[str, Any]:
    return {
        "names": list(run.market.names),
        "outcome": run.outcome.to_dict(),
        "replay": run.market.periods is not None,
        "public": run.market.population.origin.public,
    }


def _frame(run: "Run", name: str) -> pl.DataFrame:
    match name:
        case "history":
            return run.history
        case "totals":
            return run.totals
        case "flows":
            return run.summary.flows
        case "user_usage":
            return _usage_by_user(run)
    people = run.market.population
    box = plane.box(people, private=False)
    assert box is not None
    if name == "moves":
        return plane.moves(run.states(), run.rounds, box)
    return plane.users(people, box) if name == "bins" else plane.boundaries(run.states(), box)


def _usage_by_user(run: "Run") -> pl.DataFrame:
    y = run.market.population.y
    if len(y) > MOST_USERS_BY_NAME:
        raise InputError(f"Usage by user is drawn for at most {MOST_USERS_BY_NAME} users, not {len(y):,}.")
    users = [f"{i} ({'good' if label > 0 else 'bad'})" for i, label in enumerate(y)]
    rows = [
        (state.round, j, users[i], float(usage))
        for state in islice(run.states(), plane.MOST_ROUNDS)
        for (i, j), usage in np.ndenumerate(state.usage)
    ]
    return pl.DataFrame(rows, ["round", "service", "user", "usage"], orient="row")
