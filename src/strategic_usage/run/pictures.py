"""The frames behind pictures of users and boundaries."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.population import Population
from strategic_usage.engine.state import State
from strategic_usage.run import frames

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart
    from strategic_usage.run.run import Run

MOST_USERS_BY_NAME = 12
MOST_DOTS = 2000
MOST_BOUNDARY_ROUNDS = 100
MOST_BOUNDARY_SERVICES = 8

_BINS, _GRID = 36, 64
_MOST_POINTS = 200  # Of one service's boundary in one round.


def usage_by_user(states: Iterable[State]) -> pl.DataFrame:
    rows = []
    for state in states:
        y = state.market.population.y
        if len(y) > MOST_USERS_BY_NAME:
            raise InputError(
                f"Usage by user is drawn for at most {MOST_USERS_BY_NAME} users, not {len(y):,}."
            )
        for (i, j), usage in np.ndenumerate(state.usage):
            rows.append((state.round, j, f"{i} ({'good' if y[i] > 0 else 'bad'})", float(usage)))
    return pl.DataFrame(rows, ["round", "service", "user", "usage"], orient="row")


def users(population: Population) -> pl.DataFrame:
    """Each distinct user's place; or `bins`, if they are too many to draw."""
    if len(population) > MOST_DOTS:
        return bins(population)
    frame = pl.DataFrame({"x": population.x[:, 0], "y": population.x[:, 1], "good": population.y > 0})
    return frame.group_by(pl.all(), maintain_order=True).len("users")


def bins(population: Population) -> pl.DataFrame:
    """How many good and bad users fall in each cell of a grid. No user's own values are in it."""
    low, high = _extent(population)
    width = (high - low) / _BINS
    cell = ((population.x - low) / width).astype(np.int64)
    counts = np.bincount((cell[:, 0] * _BINS + cell[:, 1]) * 2 + (population.y > 0), minlength=2 * _BINS**2)
    across, up, good = np.nonzero(counts.reshape(_BINS, _BINS, 2))
    x, y = (low + (np.column_stack([across, up]) + 0.5) * width).T
    return pl.DataFrame({"x": x, "y": y, "good": good > 0, "users": counts[counts > 0]})


def boundaries(states: Iterable[State]) -> pl.DataFrame:
    """Where scores cross 0: a row for each round, service and piece of line."""
    from contourpy import contour_generator

    rows = []
    for state in islice(states, MOST_BOUNDARY_ROUNDS):
        if not state.round:
            across, up = np.linspace(*_extent(state.market.population), _GRID).T
            grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
            digits = 3 - int(np.log10(min(np.ptp(across), np.ptp(up))))
        for j, model in enumerate(state.models[:MOST_BOUNDARY_SERVICES]):
            scores = np.reshape(model.decision_function(grid), (_GRID, _GRID))
            pieces: list[Floats] = contour_generator(across, up, scores).lines(0.0)  # type: ignore[assignment]
            stride = 1 + sum(map(len, pieces)) // _MOST_POINTS
            # An empty piece keeps the round on the slider when a model approves everyone or nobody.
            for k, piece in enumerate(pieces or [np.empty((0, 2))]):
                x, y = np.vstack([piece[:-1:stride], piece[-1:]]).round(digits).T.tolist()
                rows.append((state.round, j, k, x, y))
    numbers = pl.List(pl.Float64)
    schema = {"round": pl.Int64, "service": pl.Int64, "piece": pl.Int64, "x": numbers, "y": numbers}
    return pl.DataFrame(rows, schema, orient="row")  # type: ignore[arg-type]


def _extent(population: Population) -> tuple[Floats, Floats]:
    """A box around the users, with round corners so that it gives away nobody's values."""
    if (features := population.x.shape[1]) != 2:
        raise InputError(f"Boundaries are drawn for two features, not {features}.")
    low, high = np.array([(column.min(), column.max()) for column in population.x.T]).T
    unit = 10 ** np.floor(np.log10(np.where(high > low, high - low, 1.0))) / 4
    return (np.ceil(low / unit) - 1) * unit, (np.floor(high / unit) + 1) * unit


def plot(run: "Run", kind: str = "usage", round: int | None = None) -> "Chart":
    """The chart behind `Run.plot`."""
    from strategic_usage.report import charts

    check_choice("chart", kind, ("usage", "loss", "flows", "users", "boundaries"))
    names, outcome, people = run.market.names, run.outcome.to_dict(), run.market.population
    match kind:
        case "usage":
            return charts.usage(run.history, names, outcome)
        case "loss":
            return charts.loss(run.history, names, outcome)
        case "flows":
            return charts.flows(frames.mean_flows(run.flows, run.summary.rounds), names)
        case "users":
            return charts.usage_by_user(usage_by_user(run.states()), names)
    lines = boundaries(run.states())
    if round is not None and round not in lines["round"]:
        raise InputError(f"Boundaries are drawn for rounds 0 to {lines['round'][-1]}, not {round!r}.")
    return charts.boundaries(users(people), lines, names, people.feature_names, round)
