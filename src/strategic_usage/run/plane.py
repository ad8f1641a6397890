"""The frames behind pictures of two features: users, boundaries and moves."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.population import Population
from strategic_usage.engine.state import State

MOST_DOTS = 2000
MOST_ROUNDS = 100
MOST_SERVICES = 8
MOST_MOVES = 5000

Box = tuple[Floats, Floats]

_BINS, _GRID = 36, 64
_MOST_POINTS = 200  # Of one service's boundary in one round.


def axis_titles(population: Population) -> list[str]:
    """The features' names, which say so if the values are no longer the table's."""
    if population.encoder is None:
        return list(population.feature_names)
    how = "standardised" if population.origin.linear else "as prepared"
    return [f"{name} ({how})" for name in population.feature_names]


def box(population: Population, *, private: bool) -> Box | None:
    """A box with round corners around the users.

    A private box leaves out the few most extreme users, whose values its corners would give away. There is
    none if a feature sets only a few users apart, since its name would describe them.
    """
    if (features := population.x.shape[1]) != 2:
        raise InputError(f"Boundaries are drawn for two features, not {features}.")
    extreme = FEWEST_DESCRIBED - 1 if private else 0
    if len(population) <= 2 * extreme:
        return None
    ends = [extreme, len(population) - 1 - extreme]
    low, high = np.array([np.partition(column, ends)[ends] for column in population.x.T]).T
    if private and (low == high).any():
        return None
    unit = 10 ** np.floor(np.log10(np.where(high > low, high - low, 1.0))) / 4
    return (np.ceil(low / unit) - 1) * unit, (np.floor(high / unit) + 1) * unit


def users(population: Population, box: Box) -> pl.DataFrame:
    """Each distinct user's place; or `bins`, if they are too many to draw."""
    if len(population) > MOST_DOTS:
        return bins(population, box)
    frame = pl.DataFrame({"x": population.x[:, 0], "y": population.x[:, 1], "good": population.y > 0})
    return frame.group_by(pl.all(), maintain_order=True).agg(users=pl.len().cast(pl.Int64))


def bins(population: Population, box: Box) -> pl.DataFrame:
    """How many good and bad users fall in each cell of a grid. Those outside count at its edge."""
    low, high = box
    width = (high - low) / _BINS
    cell = ((population.x - low) / width).clip(0, _BINS - 1).astype(np.int64)
    counts = np.bincount((cell[:, 0] * _BINS + cell[:, 1]) * 2 + (population.y > 0), minlength=2 * _BINS**2)
    across, up, good = np.nonzero(counts.reshape(_BINS, _BINS, 2))
    x, y = (low + (np.column_stack([across, up]) + 0.5) * width).T
    return pl.DataFrame({"x": x, "y": y, "good": good > 0, "users": counts[counts > 0]})


def boundaries(states: Iterable[State], box: Box) -> pl.DataFrame:
    """Where scores cross 0: a row for each round, service and piece of line, with approvals on its left."""
    from contourpy import contour_generator

    across, up = np.linspace(*box, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    rows = []
    for state in islice(states, MOST_ROUNDS):
        for j, model in enumerate(state.models[:MOST_SERVICES]):
            scores = np.reshape(model.decision_function(grid), (_GRID, _GRID))
            pieces: list[Floats] = contour_generator(across, up, scores).lines(0.0)  # type: ignore[assignment]
            stride = 1 + sum(map(len, pieces)) // _MOST_POINTS
            # An empty piece keeps the round on the slider when a model approves everyone or nobody.
            for k, piece in enumerate(pieces or [np.empty((0, 2))]):
                x, y = np.vstack([piece[:-1:stride], piece[-1:]]).round(_digits(box)).T.tolist()
                rows.append((state.round, j, k, x, y))
    numbers = pl.List(pl.Float64)
    schema = {"round": pl.Int64, "service": pl.Int64, "piece": pl.Int64, "x": numbers, "y": numbers}
    return pl.DataFrame(rows, schema, orient="row")  # type: ignore[arg-type]


def moves(states: Iterable[State], rounds: int, box: Box) -> pl.DataFrame:
    """For each round, the true and the presented features of those who changed them, or of the first few."""
    parts = []
    for state in islice(states, MOST_ROUNDS):
        true, presented = state.roster.pick(state.market.population.x), state.roster.x
        moved = np.flatnonzero((presented != true).any(axis=1))[: MOST_MOVES // min(rounds, MOST_ROUNDS)]
        ends = np.hstack([true[moved], presented[moved]]).round(_digits(box))
        part = pl.DataFrame(dict(zip(("x", "y", "to_x", "to_y"), ends.T, strict=True)))
        parts.append(part.with_columns(round=pl.lit(state.round, pl.Int64)))
    return pl.concat(parts)


def _digits(box: Box) -> int:
    """Decimal places that are finer than a pixel."""
    return 3 - int(np.log10((box[1] - box[0]).min()))
