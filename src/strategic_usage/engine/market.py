"""Services, and the market that they compete in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

from strategic_usage.core.errors import InputError, check_count, check_number, check_type
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells, check_memory
from strategic_usage.core.parts import Learner, Memory, Model, Users, check_part
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.starts import Rows, Sample
from strategic_usage.rules.arrivals import Arrivals
from strategic_usage.rules.memory import Discount, Window
from strategic_usage.rules.users import BestResponse


@dataclass(frozen=True)
class Schedule:
    """Retrain after rounds `offset`, `offset + every`, … Round robin is `Schedule(m, j)` for service j."""

    every: int = 1
    offset: int = 0

    def __post_init__(self) -> None:
        check_count("A schedule's interval", self.every, 1)
        check_count("A schedule's offset", self.offset, 0)
        check_number("A schedule's offset", self.offset, 0, self.every, below=True)

    def due(self, round: int) -> bool:
        return round % self.every == self.offset


@dataclass(frozen=True)
class Service:
    """A learner with a memory. It holds no state of a run, so `[service] * 5` is five services.

    Args:
        learner: How it fits its model.
        memory: Whom it remembers.
        start: Its first model, or the users to fit one to, who are not remembered. By default
            `Sample(1)` for a hard margin and `Sample(50)` for a learner that uses weights.
        name: What charts and errors call it, in place of its number.
        schedule: When it retrains. Its memory moves every round.
        delay: Rounds until what it observes reaches its memory.
        audit: The share of the users it declines whom it observes anyway, with weight 1.
        keep_start: Whether it trains on its starting rows for ever.
    """

    learner: Learner
    memory: Memory = field(default_factory=Discount)
    start: Sample | Rows | Model | None = None
    _: KW_ONLY
    name: str | None = None
    schedule: Schedule = field(default_factory=Schedule)
    delay: int = 0
    audit: float = 0.0
    keep_start: bool = False

    def __post_init__(self) -> None:
        check_part(self.learner, Learner)
        check_part(self.memory, Memory)
        self.memory.check(self.learner)
        check_type("The schedule", self.schedule, Schedule)
        check_count("The delay", self.delay, 0)
        check_number("The audited share", self.audit, 0, 1)
        if self.first_model is not None:
            if not hasattr(self.start, "decision_function"):
                raise InputError(f"A start must be a Sample, Rows or a model, not {self.start!r}.")
            if self.keep_start:
                raise InputError("A service that starts from a given model has no starting rows to keep.")

    @property
    def first_model(self) -> Model | None:
        return None if isinstance(self.start, Sample | Rows) else self.start


@dataclass(frozen=True)
class Market:
    """Users, and the services that compete for them. The defaults are the paper's market.

    Args:
        population: The users.
        services: One or more services.
        choice: How users choose.
        pools: Lists of service numbers. A member observes the sum of all members' usage.
        arrivals: Who is active, if not everyone.
        holdout: The share of each class who are newcomers: they respond, but nobody learns from them.
        stakes: What usage is worth. Probabilistic models approve where they expect a profit.
        tolerance: The ε that decides every tie, from 1e-7 to 1e-2.
    """

    population: Population
    services: Sequence[Service]
    choice: Users = field(default_factory=BestResponse)
    _: KW_ONLY
    pools: Sequence[Sequence[int]] = ()
    arrivals: Arrivals | None = None
    holdout: float = 0.0
    stakes: Stakes = field(default_factory=Stakes)
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        check_type("The population", self.population, Population)
        if not isinstance(self.services, Iterable) or not (services := tuple(self.services)):
            raise InputError("A market needs a list of one or more services.")
        if not isinstance(self.pools, Iterable) or not all(isinstance(p, Iterable) for p in self.pools):
            raise InputError(f"Pools must be lists of service numbers, such as [[0, 1]], not {self.pools!r}.")
        vars(self).update(services=services, pools=tuple(map(tuple, self.pools)))
        check_part(self.choice, Users)
        check_type("The stakes", self.stakes, Stakes)
        if self.arrivals is not None:
            check_type("Arrivals", self.arrivals, Arrivals)
        check_number("The holdout share", self.holdout, 0, 1, below=True)
        check_number("The tolerance", self.tolerance, 1e-7, 1e-2)
        for member in (member for pool in self.pools for member in pool):
            check_count("A pool's member", member, 0)
            if member >= len(services):
                raise InputError(
                    f"A pool names service {member}, but they run from 0 to {len(services) - 1}."
                )
        check_cells("Users × services", len(self.population) * len(services), MOST_USAGE_CELLS)
        for service in {id(service): service for service in services}.values():
            self._check_service(service)

    @cached_property
    def learners(self) -> tuple[Learner, ...]:
        return tuple(service.learner for service in self.services)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each service's name or number; a name that several share gets the number too."""
        names = [str(j if service.name is None else service.name) for j, service in enumerate(self.services)]
        counts = Counter(names)
        return tuple(name if counts[name] == 1 else f"{name} {j}" for j, name in enumerate(names))

    @cached_property
    def peers(self) -> tuple[tuple[int, ...], ...]:
        """For each service, those whose usage it observes: itself and its pools' members, once each."""
        return tuple(
            tuple(sorted({j}.union(*(pool for pool in self.pools if j in pool))))
            for j in range(len(self.services))
        )

    def check_fits(self, rounds: int, copies: int = 1) -> None:
        """Refuse at once if this many runs of this length cannot be in memory together."""
        users, services = len(self.population), len(self.services)
        columns = 0.0
        for service in self.services:
            window = min(service.memory.k, rounds) if isinstance(service.memory, Window) else 0
            columns += 7 + service.delay + (3 + window if service.learner.weighted else 0)
        needed = 8 * (users * (columns + 6) + rounds * 2 * (services + 12) ** 2)
        check_memory(
            f"Playing {users:,} users × {services:,} services for {rounds:,} rounds", needed * copies
        )

    def _check_service(self, service: Service) -> None:
        check_type("Each service", service, Service)
        users = len(self.population)
        for row in service.start.indices if isinstance(service.start, Rows) else ():
            if not 0 <= row < users:
                raise InputError(f"Start row {row} is out of range: rows run from 0 to {users - 1}.")
        if service.first_model is not None:
            service.first_model.decision_function(self.population.x[:1])
        service.learner.check(self.population, service.first_model)
