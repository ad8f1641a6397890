"""A table in single precision, which is read twice as fast. It may set a solver's pace, but no answer."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.jit import jit, span
from strategic_usage.solvers.kernels import Floats, Indices

Singles: TypeAlias = NDArray[np.float32]

NO_SKETCH = np.empty((0, 0), np.float32)

_VECTOR = 8
_LARGEST = 1e12  # Larger values are cut to this, so that sums of their squares stay finite.


def whole_vectors(width: int) -> int:
    """Rounded up to fill the processor's vectors, as the odd cells of a row cost more than all the rest."""
    return width + -width % _VECTOR


@dataclass(frozen=True, eq=False)
class Sketch:
    """`values` has zeros to fill each row to whole vectors, and may have spare rows."""

    values: Singles

    @classmethod
    def of(cls, x: Floats) -> "Sketch":
        values = np.zeros((len(x), whole_vectors(x.shape[1])), np.float32)
        _copy(x, np.arange(len(x)), values)
        return cls(values)

    def following(self, x: Floats, changed: Indices, room: int) -> "Sketch":
        """For a table that has changed in these rows, and may grow to `room`. It may write in place."""
        values = self.values
        if len(values) < len(x):
            values = np.zeros((room, values.shape[1]), np.float32)
            values[: len(self.values)] = self.values
        _copy(x, changed, values)
        return Sketch(values)


@jit
def _copy(x: Floats, rows: Indices, values: Singles) -> None:
    for row in rows:
        for k in span(0, x.shape[1]):
            values[row, k] = min(max(x[row, k], -_LARGEST), _LARGEST)
