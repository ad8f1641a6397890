"""The frames behind pictures of a run's users: their usage, and in two features their places and moves."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.engine.state import State
from strategic_usage.run import privacy

_MOST_USERS_BY_NAME, _MOST_DOTS, _MOST_ROUNDS, _MOST_SERVICES, _MOST_MOVES = 12, 2000, 100, 8, 5000
_BINS, _GRID = 36, 64
_MOST_POINTS = 200  # Of one service's boundary in one round.

Box = tuple[Floats, Floats]
"""The lower left and the upper right corner."""


def frame(name: str, people: Population, states: Iterable[State]) -> pl.DataFrame:
    """The frame "user_usage", "bins", "boundaries" or "moves". It may show any single user."""
    if name == "user_usage":
        return _usage_by_user(people, states)
    if (features := people.x.shape[1]) != 2:
        raise InputError(f"Boundaries are drawn for two features, not {features}.")
    box = _rounded(people.x.min(axis=0), people.x.max(axis=0))
    if name == "bins":
        return _bins(people, box) if len(people) > _MOST_DOTS else _dots(people)
    return _moves(states, box) if name == "moves" else _boundaries(states, box)


def publishable(
    people: Population, states: Callable[[], Iterable[State]], *, moving: bool
) -> dict[str, pl.DataFrame]:
    """The frames that may be stored, by name. Only a public population is shown user by user."""
    flat = people.x.shape[1] == 2
    if people.origin.public:
        few = len(people) <= _MOST_USERS_BY_NAME
        wanted = {"user_usage": few, "bins": flat, "boundaries": flat, "moves": flat and moving}
        return {name: frame(name, people, states()) for name in wanted if wanted[name]}
    if flat and (ends := privacy.inner_range(customers := privacy.each_customer_once(people))):
        box = _rounded(*ends)
        if len(bins := privacy.coarse(_bins(customers, box))):
            return {"bins": bins, "boundaries": _boundaries(states(), box)}
    return {}


def axis_titles(population: Population) -> list[str]:
    """The features' names, which say so if the values are no longer the table's."""
    if population.encoder is None:
        return list(population.feature_names)
    how = "standardised" if population.origin.linear else "as prepared"
    return [f"{name} ({how})" for name in population.feature_names]


def _rounded(low: Floats, high: Floats) -> Box:
    """A slightly larger box, whose corners are round numbers."""
    unit = 10 ** np.floor(np.log10(np.where(high > low, high - low, 1.0))) / 4
    return (np.ceil(low / unit) - 1) * unit, (np.floor(high / unit) + 1) * unit


def _dots(population: Population) -> pl.DataFrame:
    """Each distinct place of a good or a bad user, with how many are there."""
    frame = pl.DataFrame({"x": population.x[:, 0], "y": population.x[:, 1], "good": population.y > 0})
    return frame.group_by(pl.all(), maintain_order=True).agg(users=pl.len().cast(pl.Int64))


def _bins(population: Population, box: Box) -> pl.DataFrame:
    """How many good and bad users fall in each cell of a grid. Those outside count at its edge."""
    low, high = box
    width = (high - low) / _BINS
    cell = ((population.x - low) / width).clip(0, _BINS - 1).astype(np.int64)
    counts = np.bincount((cell[:, 0] * _BINS + cell[:, 1]) * 2 + (population.y > 0), minlength=2 * _BINS**2)
    across, up, good = np.nonzero(counts.reshape(_BINS, _BINS, 2))
    x, y = (low + (np.column_stack([across, up]) + 0.5) * width).T
    return pl.DataFrame({"x": x, "y": y, "good": good > 0, "users": counts[counts > 0]})


def _boundaries(states: Iterable[State], box: Box) -> pl.DataFrame:
    """Where scores cross 0: a row for each round, service and piece of line, with approvals on its left.

    A service that has no line gets an empty piece, and `approves` "everyone" or "nobody".
    """
    from contourpy import contour_generator

    across, up = np.linspace(*box, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    rows = []
    for state in islice(states, _MOST_ROUNDS):
        for j, model in enumerate(state.models[:_MOST_SERVICES]):
            scores = np.reshape(model.decision_function(grid), (_GRID, _GRID))
            pieces: list[Floats] = contour_generator(across, up, scores).lines(0.0)  # type: ignore[assignment]
            stride = 1 + sum(map(len, pieces)) // _MOST_POINTS
            approves = None if pieces else "everyone" if scores.max() > 0 else "nobody"
            for k, piece in enumerate(pieces or [np.empty((0, 2))]):
                x, y = np.vstack([piece[:-1:stride], piece[-1:]]).round(_digits(box)).T.tolist()
                rows.append((state.round, j, k, x, y, approves))
    numbers = pl.List(pl.Float64)
    schema = {"round": pl.Int64, "service": pl.Int64, "piece": pl.Int64, "x": numbers, "y": numbers}
    return pl.DataFrame(rows, schema | {"approves": pl.String}, orient="row")  # type: ignore[arg-type]


def _moves(states: Iterable[State], box: Box) -> pl.DataFrame:
    """For each round, the true and the presented features of those who changed them, or of the first few."""
    parts = []
    for state in islice(states, _MOST_ROUNDS):
        true, presented = state.roster.pick(state.market.population.x), state.roster.x
        moved = np.flatnonzero((presented != true).any(axis=1))[:_MOST_MOVES]
        ends = np.hstack([true[moved], presented[moved]]).round(_digits(box))
        part = pl.DataFrame(dict(zip(("x", "y", "to_x", "to_y"), ends.T, strict=True)))
        parts.append(part.with_columns(round=pl.lit(state.round, pl.Int64)))
    return pl.concat(part.head(_MOST_MOVES // len(parts)) for part in parts)


def _digits(box: Box) -> int:
    """Decimal places that are finer than a pixel."""
    return 3 - int(np.log10((box[1] - box[0]).min()))


def _usage_by_user(people: Population, states: Iterable[State]) -> pl.DataFrame:
    y = people.y
    if len(y) > _MOST_USERS_BY_NAME:
        raise InputError(f"Usage by user is drawn for at most {_MOST_USERS_BY_NAME} users, not {len(y):,}.")
    users = [f"{i} ({'good' if label > 0 else 'bad'})" for i, label in enumerate(y)]
    rows = [
        (state.round, j, users[i], float(usage))
        for state in islice(states, _MOST_ROUNDS)
        for (i, j), usage in np.ndenumerate(state.usage)
    ]
    return pl.DataFrame(rows, ["round", "service", "user", "usage"], orient="row")
