"""Means, shares and medians with 95% intervals.

Each function gives an array whose first axis is the estimate, the low end and the high end. NaN is no value.
"""

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from strategic_usage.core.arrays import Floats, Indices

ENDS = ("", "_low", "_high")
"""The suffixes of those three as a table's columns."""

_TAIL = 0.025


def student(
    mean: Floats | float, error: Floats | float, freedom: Floats | float, tail: float = _TAIL
) -> Floats:
    """Student's interval, from a standard error and its degrees of freedom. Each end misses by `tail`."""
    reach = stdtrit(freedom, 1 - tail) * error
    return np.array([mean, mean - reach, mean + reach])


def means(samples: Floats) -> Floats:
    """The mean along the last axis, without NaNs, and Student's interval. To pair, pass differences."""
    samples = np.ascontiguousarray(samples, np.float64)
    known = ~np.isnan(samples)
    count = known.sum(axis=-1)
    with np.errstate(all="ignore"):
        mean = np.where(known, samples, 0).sum(axis=-1) / count
        variance = (np.where(known, samples - mean[..., None], 0) ** 2).sum(axis=-1) / (count - 1)
        return student(mean, np.sqrt(variance / count), count - 1)


def shares(hits: Floats, runs: int | Indices) -> Floats:
    """Each share, and the ends of Wilson's interval, which has a width at 0% and 100% too."""
    z, share = ndtri(1 - _TAIL), hits / np.where(runs, runs, np.nan)
    middle = (hits + z**2 / 2) / (runs + z**2)
    half = z * np.sqrt(hits * (1 - share) + z**2 / 4) / (runs + z**2)
    return np.array([share, np.where(share == 0, 0, middle - half), np.where(share == 1, 1, middle + half)])


def medians(times: Floats) -> Floats:
    """The time by which half of each row's events happened, and an interval from the order statistics.

    Infinity is an event that had not happened when its run ended, and NaNs are left out. All runs of a row
    have one limit, so this is Kaplan and Meier's median. A value beyond the limit is NaN, and so are the
    bounds of under six runs.
    """
    count = np.count_nonzero(~np.isnan(times), axis=1)
    outside = np.zeros_like(count)  # How many runs may lie at or beyond each end.
    for runs in np.unique(count):
        outside[count == runs] = np.count_nonzero(bdtr(np.arange(runs), runs, 0.5) <= _TAIL)
    places = np.array([(count - 1) // 2, outside - 1, count - outside])
    found = np.take_along_axis(np.sort(times), places.T.clip(0, times.shape[1] - 1), axis=1).T
    found[1:, outside == 0] = np.nan
    return np.where(np.isfinite(found), found, np.nan)
