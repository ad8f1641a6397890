"""What a part may know besides its arguments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.stakes import Stakes

if TYPE_CHECKING:
    from strategic_usage.core.parts import Fit, Learner


def random_stream(seed: int, purpose: str, service: int = 0, round: int = 0) -> np.random.Generator:
    """Each purpose, service and round has its own stream, so one policy leaves other draws alone."""
    key = (crc32(purpose.encode()), service, round)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(eq=False, slots=True)
class Context:
    """The surroundings of one call to a part. Read it; do not change it.

    Attributes:
        x: Everyone's features. A learner may train only on the rows that it remembers.
        y: Everyone's labels.
        tolerance: The market's ε.
        stakes: The market's gain and cost.
        cache: Lasts for the run, for values that are costly to compute again.
        learners: Every service's learner.
        fits: Every service's current fit; empty at the start.
        service: The service that the call is about; None for a user rule.
        retrains: Whether that service may retrain this round.
    """

    x: Floats
    y: Floats
    tolerance: float
    stakes: Stakes
    cache: dict[Any, Any]
    learners: "tuple[Learner, ...]"
    fits: "tuple[Fit, ...]"
    service: int | None
    retrains: bool
    _seed: int
    _round: int
    _streams: dict[tuple[str, int], np.random.Generator]

    @property
    def weighted(self) -> bool:
        """Whether this service's learner uses weights."""
        return self.service is not None and self.learners[self.service].weighted

    @property
    def rivals(self) -> "tuple[Fit, ...]":
        """The other services' fits, as this round's users faced them."""
        return tuple(fit for j, fit in enumerate(self.fits) if j != self.service)

    @property
    def seed(self) -> int:
        """A seed for this service, the same in every round. Using it does not make a market random."""
        return int(random_stream(self._seed, "seed", self.service or 0).integers(2**31))

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers for this purpose, service and round. A market that uses any never repeats."""
        key = purpose, 0 if self.service is None else self.service + 1
        if key not in self._streams:
            self._streams[key] = random_stream(self._seed, *key, self._round)
        return self._streams[key]
