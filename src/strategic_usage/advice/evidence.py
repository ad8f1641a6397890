"""The statistics of advice: a profit with its standard error, and a ratio of shares with its own."""

import math
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.intervals import student

_FEWEST_LONG_BLOCKS, _MOST_LONG_BLOCKS = 5, 10
_PRIOR = 0.25  # Added to each sum of a ratio, so that a group of which nobody is declined has one too.


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    freedom: float

    def interval(self, tail: float = 0.025) -> tuple[float, float, float]:
        """The mean and the ends of Student's interval, which leaves out `tail` on each side."""
        mean, low, high = student(*self, tail).tolist()
        return mean, low, high


def total(profits: Floats, sizes: Floats) -> Estimate:
    """The sum over blocks of time, with the error that their spread shows (the method of batch means).

    Luck comes in spells, as a model serves for several periods. So neighbours are also joined into a few long
    blocks, and whichever of the two gives the larger variance is used.

    Args:
        profits: Replays × blocks. Replays share one table, so more of them do not shrink the error.
        sizes: The applications in each block.
    """
    spreads = [_spread(profits, sizes)]
    if (count := min(_MOST_LONG_BLOCKS, len(sizes) // 2)) >= _FEWEST_LONG_BLOCKS:
        starts = np.arange(count) * len(sizes) // count
        spreads.append(_spread(np.add.reduceat(profits, starts, axis=1), np.add.reduceat(sizes, starts)))
    variance, freedom = max(spreads)
    return Estimate(float(profits.sum(axis=1).mean()), variance**0.5, freedom)


def _spread(profits: Floats, sizes: Floats) -> tuple[float, float]:
    """The sum's variance and degrees of freedom, if a block's mean and variance follow its size."""
    shares = sizes / sizes.sum()
    residuals, concentration = profits - np.outer(profits.sum(axis=1), shares), float(shares @ shares)
    return float((residuals**2).sum(axis=1).mean()) / (1 - concentration), max(1 / concentration - 1, 1)


def log_ratio(cases: Floats, size: Floats, all_cases: Floats, all_size: Floats) -> Estimate:
    """The logarithm of a group's share of cases over everyone else's, within strata.

    It is the Mantel–Haenszel risk ratio, with the variance of Greenland and Robins. Each argument has an
    entry for each stratum: the group's cases and size, and those of the whole stratum.
    """
    other_cases, others = all_cases - cases, all_size - size
    above = float((cases * others / all_size).sum()) + _PRIOR
    below = float((other_cases * size / all_size).sum()) + _PRIOR
    spread = float(((size * others * all_cases - cases * other_cases * all_size) / all_size**2).sum())
    return Estimate(math.log(above / below), ((spread + _PRIOR) / (above * below)) ** 0.5, math.inf)
