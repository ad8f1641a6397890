"""A run's figures as tidy frames. Polars is imported only when one is asked for."""

from typing import TYPE_CHECKING, Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.engine.market import Market
from strategic_usage.run.tallies import Tallies

if TYPE_CHECKING:
    import polars as pl


def by_round(
    tallies: Tallies, rounds: Indices, zero_loss: Mask, market: Market, *, services: bool
) -> "pl.DataFrame":
    """A row for each of `rounds`, or for each of those and each service."""
    import polars as pl

    width, calendar = len(tallies.names), market.population.origin.calendar
    columns: dict[str, Any] = {"round": rounds.repeat(width)}
    if market.periods is not None and calendar:
        columns["date"] = [calendar.start(round) for round in columns["round"].tolist()]
    if services:
        columns["service"] = np.tile(np.arange(width), len(rounds))
    columns |= {name: values.ravel() for name, values in tallies.figures().items()}
    return pl.DataFrame(columns | {"zero_loss": zero_loss.repeat(width)}, nan_to_null=True)


def flows(flows: Floats) -> "pl.DataFrame":
    """From an array of rounds × from × to."""
    import polars as pl

    rounds, sources, targets = places = np.nonzero(flows)
    frame = pl.DataFrame({"round": rounds, "source": sources, "target": targets, "bad_users": flows[places]})
    return frame.with_columns(pl.col("source", "target").replace(flows.shape[1] - 1, None))
