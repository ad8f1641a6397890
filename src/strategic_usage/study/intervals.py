"""Means over seeds, with 95% intervals from Student's t."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from strategic_usage.core.arrays import Floats


class Interval(NamedTuple):
    """Fewer than two values give no bounds, and none gives no mean."""

    mean: float | None
    low: float | None
    high: float | None


def interval(values: Floats) -> Interval:
    """NaNs are left out. For a paired interval, pass the differences seed by seed."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else None, None, None)
    mean = float(values.mean())
    half = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5)
    return Interval(mean, mean - half, mean + half)
