"""Who is in the market at all: arrivals, and the newcomers who are held out."""

from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.context import Context, random_stream
from strategic_usage.core.errors import check_number


@dataclass(frozen=True)
class Arrivals:
    """Only a `share` of the users is active, and each round a share of those, the `turnover`, leaves.

    Their places go to a random draw from everyone who did not stay, so a turnover of 1 is a fresh
    sample every round.
    """

    share: float
    turnover: float = 0.1

    def __post_init__(self) -> None:
        check_number("The share of active users", self.share, 0, 1, above=True)
        check_number("The turnover", self.turnover, 0, 1)

    def first(self, returning: Mask, seed: int) -> Mask:
        active, everyone = np.zeros_like(returning), np.flatnonzero(returning)
        size = max(1, round(self.share * len(everyone)))
        active[random_stream(seed, "first arrivals").choice(everyone, size, replace=False)] = True
        return frozen(active)

    def next(self, active: Mask, returning: Mask, context: Context) -> Mask:
        if self.share == 1 or not self.turnover:
            return active
        rng, inside, active = context.rng("arrivals"), np.flatnonzero(active), active.copy()
        # Rounded at random, so that a small turnover in a small market is not rounded away.
        leaving = int(self.turnover * len(inside) + rng.random())
        active[rng.choice(inside, leaving, replace=False)] = False
        active[rng.choice(np.flatnonzero(returning & ~active), leaving, replace=False)] = True
        return frozen(active)


def draw_returning(y: Floats, holdout: float, needed: list[int], seed: int) -> Mask:
    """Everyone but the newcomers: a share of each class, which spares the `needed` rows and one more."""
    returning = np.ones(len(y), dtype=bool)
    if holdout:
        rng, free = random_stream(seed, "newcomers"), returning.copy()
        free[needed] = False
        for members in (y > 0, y < 0):
            candidates = np.flatnonzero(members & free)
            size = min(round(holdout * np.count_nonzero(members)), max(len(candidates) - 1, 0))
            returning[rng.choice(candidates, size, replace=False)] = False
    return frozen(returning)
