"""An exponential that the compiler can vectorise, which the C library's is not.

See Muller, Elementary Functions, 3rd edition (2016), for the range reduction and for Estrin's scheme.
"""

import math

import numpy as np

from strategic_usage.solvers.jit import jit_in_order

_LOG2_E = math.log2(math.e)
_UNDERFLOW = 1021.0
_FRACTION_BITS = 52
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # Adding it leaves the nearest whole number in a float's lowest bits.

# (2^r − 1) / r for |r| ≤ ½, lowest power first: a Chebyshev fit, with an error under 2e-17.
_SERIES = (
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)


@jit_in_order
def exp_negative(z: float, rate: float = 1.0) -> float:
    """e^(−z) for z ≥ 0, as 2^n·2^r with a whole n. It is as accurate as the last digit of z allows."""
    halvings = z * (rate * _LOG2_E)
    rounded = _ROUNDER - halvings
    r = (_ROUNDER - rounded) - halvings
    c, square = _SERIES, r * r
    fourth = square * square
    # In three parts, none of which waits for another.
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * square
    middle = c[4] + c[5] * r + (c[6] + c[7] * r) * square
    high = c[8] + c[9] * r + c[10] * square
    power = 1 + r * (low + (middle + high * fourth) * fourth)
    bits = np.float64(power).view(np.int64) + (np.float64(rounded).view(np.int64) << _FRACTION_BITS)
    return np.int64(bits).view(np.float64) if halvings < _UNDERFLOW else 0.0
