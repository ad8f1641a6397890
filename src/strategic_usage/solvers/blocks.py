"""Passing over long stretches of rows that a mask leaves out, as a short window does in a long history."""

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.jit import jit_inner, span

BLOCK = 2048


@jit_inner
def block_end(mask: NDArray[np.bool_], start: int, size: int) -> int:
    """The end of the block of rows from `start`; or `start` itself, if the mask has none of them."""
    stop, found = min(start + size, len(mask)), False
    for i in span(start, stop):  # Without an early exit, it vectorises.
        found |= mask[i]
    return stop if found else start
