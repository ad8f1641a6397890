"""What a part may know besides its arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from zlib import crc32

import numpy as np

from strategic_usage.core.answers import Fit
from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.population import Groups, Population
from strategic_usage.core.roster import Offers, Roster
from strategic_usage.core.stakes import Stakes


def random_stream(seed: int, purpose: str, service: int = 0, round: int = 0) -> np.random.Generator:
    """Each purpose, service and round has its own stream, so one policy leaves other draws alone."""
    key = (crc32(purpose.encode()), service, round)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(eq=False, slots=True)
class Chance:
    """One round's random numbers. `used` says that the round hung on them, or on its own number."""

    seed: int
    round: int
    prefix: str = ""
    used: bool = False
    _streams: dict[tuple[str, int], np.random.Generator] = field(default_factory=dict)

    def stream(self, purpose: str, service: int | None) -> np.random.Generator:
        key, self.used = (self.prefix + purpose, 0 if service is None else service + 1), True
        if key not in self._streams:
            self._streams[key] = random_stream(self.seed, *key, self.round)
        return self._streams[key]


class LearnerTraits(Protocol):
    """What other parts may ask of a service's learner."""

    @property
    def weighted(self) -> bool: ...

    @property
    def linear(self) -> bool | None: ...

    def loss(self, scores: Floats, y: Floats, tolerance: float) -> Floats: ...


class Valuation(NamedTuple):
    """What approval is worth to users, as in `BestResponse`, and whether services' sizes sway their ties."""

    q: float
    utility: str
    by_size: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """What stays the same for a whole run. Tuples have an entry for each service.

    Attributes:
        population: The users, with their true features.
        tolerance: The market's ε.
        learners: The services' learners.
        sizes: Their sizes.
        delays: The rounds until each learns a label.
        approval_rates: The share of users that each approves, or None where its model decides.
        valuation: What approval is worth to users, if their rule says.
    """

    population: Population
    tolerance: float
    learners: tuple[LearnerTraits, ...]
    sizes: tuple[float, ...]
    delays: tuple[int, ...]
    approval_rates: tuple[float | None, ...]
    valuation: Valuation | None

    def approves(self, scores: Floats) -> Mask:
        """Which scores are approvals."""
        return scores > self.tolerance


@dataclass(eq=False, slots=True, kw_only=True)
class Context:
    """The surroundings of one call to a part. Read it; do not change it.

    For a learner or a memory, the rows are the records on file. For any other part, they are the round's
    users. In the paper's market, both are the population.

    Attributes:
        x: The rows' features. A learner may train only on the rows that it remembers.
        y: Their labels.
        person: For each, its row in the population.
        stakes: The gain and cost of this service, or else of the market.
        cache: For values that are costly to compute again. It is emptied whenever the records change.
        fits: Every service's current fit; empty at the start.
        service: The service that the call is about; None for any part but a learner or a memory.
        retrains: Whether that service may retrain this round.
        setup: What stays the same for the whole run.
    """

    x: Floats
    y: Floats
    person: Indices
    stakes: Stakes
    cache: dict[Any, Any]
    fits: tuple[Fit, ...]
    service: int | None
    retrains: bool
    setup: Setup
    _offers: Callable[[Roster, Chance], Offers]
    _round: int
    _chance: Chance

    @property
    def population(self) -> Population:
        """The users, with their true features."""
        return self.setup.population

    @property
    def tolerance(self) -> float:
        """The market's ε."""
        return self.setup.tolerance

    @property
    def learners(self) -> tuple[LearnerTraits, ...]:
        """Every service's learner."""
        return self.setup.learners

    @property
    def weighted(self) -> bool:
        """Whether this service's learner uses weights."""
        return self.service is not None and self.setup.learners[self.service].weighted

    @property
    def rivals(self) -> tuple[Fit, ...]:
        """The other services' fits, as this round's users faced them."""
        return tuple(fit for j, fit in enumerate(self.fits) if j != self.service)

    @property
    def groups(self) -> Groups | None:
        """The rows' groups, if the population has any."""
        groups = self.population.groups
        return groups and Groups(groups.names, groups.codes[self.person])

    @property
    def round(self) -> int:
        """The round just played, for a learner or a memory; for other parts, the one that is beginning.

        A market in which some part reads this is never said to repeat.
        """
        self._chance.used = True
        return self._round

    @property
    def seed(self) -> int:
        """A seed for this service, the same in every round. Using it does not make a market random."""
        return int(random_stream(self._chance.seed, "seed", self.service or 0).integers(2**31))

    def offers(self, roster: Roster) -> Offers:
        """The scores that these users would get, for a part that moves the population."""
        return self._offers(roster, self._chance)

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers for this purpose, service and round. A market that uses any never repeats."""
        return self._chance.stream(purpose, self.service)
