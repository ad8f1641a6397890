"""Gates by which a service overrules its own model. Each has an entry for every service."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.context import Context
from strategic_usage.core.parts import Gate
from strategic_usage.core.roster import Roster

_ROUNDING = 1e-9


@dataclass(frozen=True)
class ApprovalRates(Gate):
    """Shifts a service's scores so that it approves the best share of the round's active users.

    Users who tie at the cut-off are all approved, so a first model that likes everyone approves everyone.
    """

    rates: tuple[float | None, ...]

    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        weights = roster.pick(context.population.weights)
        weights = np.ones(len(roster)) if weights is None else weights
        shifted = scores.copy(order="F")
        for j, rate in enumerate(self.rates):
            if rate is not None and roster.active.any():
                cut_off = _cut_off(scores[roster.active, j], weights[roster.active], rate)
                shifted[:, j] = (scores[:, j] - cut_off) + context.tolerance
        return shifted


def _cut_off(scores: Floats, weights: Floats, rate: float) -> float:
    """Halfway between the last score to approve and the next one down; 1 below it if there is none."""
    order = np.argsort(-scores)
    share = weights[order].cumsum() / weights.sum()
    lowest = scores[order[share.searchsorted(rate - _ROUNDING)]]
    declined = scores[scores < lowest - _ROUNDING]
    return float((lowest + declined.max()) / 2 if len(declined) else lowest - 1)


@dataclass(frozen=True)
class RandomApprovals(Gate):
    """Each service also approves a random share of the users whom it would decline."""

    shares: tuple[float, ...]

    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        drawn = self.shares > context.rng("audits").random(scores.shape[::-1]).T
        return np.where(drawn & ~context.setup.approves(scores), 1.0, scores)
