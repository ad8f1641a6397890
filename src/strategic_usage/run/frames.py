"""A run's figures as tidy frames. Polars is imported only when one is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.run.figures import Named
from strategic_usage.run.ledger import Entry

if TYPE_CHECKING:
    import polars as pl


def by_round(figures: Named, entries: Sequence[Entry], service: range | None = None) -> "pl.DataFrame":
    import polars as pl

    width = len(service) if service else 1
    columns = {"round": np.arange(len(entries)).repeat(width)}
    if service:
        columns["service"] = np.tile(service, len(entries))
    zero_loss = np.repeat([entry.zero_loss for entry in entries], width)
    named = {name: values.ravel() for name, values in figures.items()}
    return pl.DataFrame(columns | named | {"zero_loss": zero_loss}, nan_to_null=True)


def flows(flows: Floats) -> "pl.DataFrame":
    import polars as pl

    rounds, sources, targets = places = np.nonzero(flows)
    frame = pl.DataFrame({"round": rounds, "source": sources, "target": targets, "bad_users": flows[places]})
    return frame.with_columns(pl.col("source", "target").replace(flows.shape[1] - 1, None))


def mean_flows(flows: "pl.DataFrame", rounds: range) -> "pl.DataFrame":
    """The mean flow in a round, over `rounds`."""
    import polars as pl

    late = flows.filter(pl.col("round") >= rounds.start)
    total = late.group_by("source", "target").agg(pl.col("bad_users").sum() / len(rounds))
    return total.sort("source", "target", nulls_last=True)
