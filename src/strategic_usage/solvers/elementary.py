"""An exponential that the compiler can vectorise, which the C library's is not."""

import math

import numpy as np

from strategic_usage.solvers.jit import jit_in_order

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@jit_in_order
def exp_negative(z: float) -> float:
    """e^(−z) for z ≥ 0, to the last digit or so, as 2^n·e^r with |r| ≤ ln(2)/2."""
    power = -min(z, 708.0)
    n = np.floor(power * (1 / math.log(2)) + 0.5)
    r = (power - n * _LN2_HIGH) - n * _LN2_LOW
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    two_to_n = np.int64((np.int64(np.int32(n)) + 1023) << 52).view(np.float64)
    return series * two_to_n if z < 708.0 else 0.0
