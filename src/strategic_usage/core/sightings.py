"""One round's observations, kept at a cost that grows with them alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, frozen
from strategic_usage.core.parts import FLOOR
from strategic_usage.solvers.jit import jit


@dataclass(frozen=True, eq=False, slots=True)
class Sighting:
    """The rows that a service observed, with the usage of each."""

    rows: Indices
    usage: Floats

    @classmethod
    def of(cls, observed: Floats, rows: Indices | None = None) -> "Sighting":
        """From usage that is 0 for the unobserved. Entry i is of the row `rows[i]`, or else of row i."""
        places = (observed > 0).nonzero()[0]
        return cls(places if rows is None else rows[places], observed[places])


NOBODY = Sighting(np.empty(0, np.int64), np.empty(0))


def total_usage(sightings: Iterable[Sighting], rows: int, share: float = 1.0) -> Floats:
    """For each of this many rows, `share` × its usage in all the sightings; above 0 if it is in any."""
    total = np.zeros(rows)
    for sighting in sightings:
        _add(total, sighting.rows, sighting.usage, share)
    return frozen(total)


@jit
def _add(total: Floats, rows: Indices, usage: Floats, share: float) -> None:
    for i in range(len(rows)):
        total[np.uint64(rows[i])] += max(share * usage[i], FLOOR)
