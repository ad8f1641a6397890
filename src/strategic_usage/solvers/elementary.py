"""An exponential that the compiler can vectorise, which the C library's is not.

The method is that of Cody and Waite, Software Manual for the Elementary Functions (1980).
"""

import math

import numpy as np

from strategic_usage.solvers.jit import jit_in_order

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_UNDERFLOW = 708.0
_FRACTION_BITS = 52
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # Adding it leaves the nearest whole number in a float's lowest bits.

# (e^r − 1 − r) / r², highest power first: Taylor's series, shortened by Chebyshev economisation.
_SERIES = (
    (2.510521513098097e-08, 2.762008644431401e-07),
    (2.755725540448007e-06, 2.480152129982527e-05),
    (0.00019841269874817477, 0.0013888888917211503),
    (0.008333333333326136, 0.04166666666662413),
    (0.1666666666666667, 0.5000000000000001),
)


@jit_in_order
def exp_negative(z: float) -> float:
    """e^(−z) for z ≥ 0, to the last digit or so, as 2^n·e^r with |r| ≤ ln(2)/2."""
    rounded = _ROUNDER - z * (1 / math.log(2))
    n = rounded - _ROUNDER
    r = (-z - n * _LN2_HIGH) - n * _LN2_LOW
    square, series = r * r, _SERIES[0][0] * r + _SERIES[0][1]
    for odd, even in _SERIES[1:]:  # Two terms at a time halve the chain that each step waits for.
        series = series * square + (odd * r + even)
    bits = np.float64(1 + (series * square + r)).view(np.int64)
    bits += np.float64(rounded).view(np.int64) << _FRACTION_BITS
    return np.int64(bits).view(np.float64) if z < _UNDERFLOW else 0.0
