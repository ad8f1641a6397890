"""Holding users out, so that nobody learns from them."""

import numpy as np

from strategic_usage.core.arrays import Mask, frozen
from strategic_usage.core.parts import random_stream
from strategic_usage.core.roster import Roster


def draw_returning(everyone: Roster, holdout: float, needed: list[int], seed: int) -> Mask:
    """Everyone but the newcomers: a share of each class, which spares the `needed` rows and one more.

    Rows with one identity stay together. They count as bad if any of them is.
    """
    if not holdout:
        return everyone.active
    rng, identity = random_stream(seed, "newcomers"), everyone.identity
    bad = np.bincount(identity, everyone.y < 0) > 0
    returning, free = np.ones(len(bad), bool), np.ones(len(bad), bool)
    free[identity[needed]] = False
    for members in (~bad, bad):
        candidates = np.flatnonzero(members & free)
        size = min(round(holdout * np.count_nonzero(members)), max(len(candidates) - 1, 0))
        returning[rng.choice(candidates, size, replace=False)] = False
    return frozen(returning[identity])
