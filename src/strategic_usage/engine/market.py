"""A market and its services, as the caller specifies them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from textwrap import shorten

import numpy as np

from strategic_usage.core.arrays import brief
from strategic_usage.core.errors import InputError, check_count, check_number, check_services, check_type
from strategic_usage.core.history import certain_periods
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells, check_free_memory
from strategic_usage.core.parts import Dynamics, Gate, Learner, Memory, Model, Setup, Users, check_part
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.rules.arrivals import Replay
from strategic_usage.rules.gates import ApprovalRates, OwnStakes, RandomApprovals
from strategic_usage.rules.memory import Discount
from strategic_usage.rules.users import BestResponse

_USUAL_ROUNDS = 50
_LONGEST_DELAY = 100_000


@dataclass(frozen=True)
class Sample:
    """`per_class` random good users and as many bad ones, or all of a class that has fewer.

    They are weighted back to the classes' shares of the population, with a mean weight of 1.
    """

    per_class: int = 1

    def __post_init__(self) -> None:
        check_count("per_class", self.per_class, 1)


@dataclass(frozen=True, init=False)
class Rows:
    """These rows of the population, counted from 0, each with weight 1."""

    indices: tuple[int, ...]

    def __init__(self, indices: Iterable[int]) -> None:
        rows = np.asarray(list(indices) if isinstance(indices, Iterable) else indices)
        if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iu":
            raise InputError(f"Start rows must be a list of one or more whole numbers, not {indices!r}.")
        vars(self)["indices"] = tuple(dict.fromkeys(rows.tolist()))

    __repr__ = brief


@dataclass(frozen=True)
class Schedule:
    """Retrain after round `first + offset`, and after every `every` rounds from then on.

    Round robin is `Schedule(m, j)` for service j of m.

    >>> [round for round in range(10) if Schedule(every=3, first=2).due(round)]
    [2, 5, 8]
    """

    every: int = 1
    offset: int = 0
    first: int = 0

    def __post_init__(self) -> None:
        check_count("A schedule's interval", self.every, 1)
        check_count("A schedule's offset", self.offset, 0)
        check_number("A schedule's offset", self.offset, 0, self.every, below=True)
        check_count("A schedule's first round", self.first, 0)

    def phase(self, round: int) -> int:
        """Rounds with the same phase have the same retrainings ahead of them."""
        since_first = round - self.first
        return since_first if since_first < 0 else since_first % self.every

    def due(self, round: int) -> bool:
        """Whether the service retrains after this round."""
        return self.phase(round) == self.offset


@dataclass(frozen=True)
class Service:
    """A learner with a memory. It holds no state of a run, so `[service] * 5` is five services.

    Args:
        learner: How it fits its model.
        memory: Whom it remembers.
        start: Its first model, or the users to fit one to, who are not remembered. By default `Sample(1)`
            for a hard margin and `Sample(50)` for our other learners. In a replay, the default
            is to approve everyone.
        name: What charts and errors call it, in place of its number.
        schedule: When it retrains. Its memory moves every round.
        delay: Rounds until what it observes reaches its memory.
        audit: The share of the users it declines whom it observes anyway, with weight 1. Under `WholeLoans`
            it approves them, and takes the gain or loss.
        infer: The weight of a declined application in training, beside 1 for an approved one. Each is
            labelled with the model's own chance that the user is good. Lenders call this reject inference.
        keep_start: Whether it trains on its starting rows for ever.
        size: Its weight among users' first choices, under `WholeLoans`.
        stakes: Its own gain and cost, in place of the market's.
        approval_rate: Approve this share of each round's users, best scores first, whatever the stakes.
        sees_everyone: Whether it learns of every active user, approved or not, as a plain back-test assumes.
    """

    learner: Learner
    memory: Memory = field(default_factory=Discount)
    start: Sample | Rows | Model | None = None
    _: KW_ONLY
    name: str | None = None
    schedule: Schedule = field(default_factory=Schedule)
    delay: int = 0
    audit: float = 0.0
    infer: float = 0.0
    keep_start: bool = False
    size: float = 1.0
    stakes: Stakes | None = None
    approval_rate: float | None = None
    sees_everyone: bool = False

    def __post_init__(self) -> None:
        check_part(self.learner, Learner)
        check_part(self.memory, Memory)
        self.memory.check(self.learner)
        check_type("The schedule", self.schedule, Schedule)
        check_count("The delay", self.delay, 0)
        check_number("The delay", self.delay, 0, _LONGEST_DELAY)
        check_number("The audited share", self.audit, 0, 1)
        check_number("The weight of an inferred decline", self.infer, 0, 1e6)
        if self.infer and not (
            self.learner.probabilistic and self.learner.soft_labels and self.learner.weighted
        ):
            raise InputError(
                "Inferring declines needs a learner that has probabilities and takes soft labels, such as "
                f"logistic regression or trees, and not {shorten(repr(self.learner), 80)}."
            )
        check_number("A service's size", self.size, 0, above=True)
        if self.stakes is not None:
            check_type("A service's stakes", self.stakes, Stakes)
        if self.approval_rate is not None:
            check_number("The approval rate", self.approval_rate, 0, 1, above=True)
        if self.first_model is not None:
            if not hasattr(self.start, "decision_function"):
                raise InputError(f"A start must be a Sample, Rows or a model, not {self.start!r}.")
            if self.keep_start:
                raise InputError("A service that starts from a given model has no starting rows to keep.")

    __repr__ = brief

    @property
    def first_model(self) -> Model | None:
        """The model that it starts from, if it was given one."""
        return None if isinstance(self.start, Sample | Rows) else self.start


@dataclass(frozen=True)
class Market:
    """Users, and the services that compete for them. The defaults are the paper's market.

    Args:
        population: The users.
        services: One or more services.
        choice: How users choose.
        pools: Lists of service numbers. A member observes the sum of all members' usage.
        arrivals: Who is in the market in each round, if not everyone: `Arrivals` or `Replay`.
        comeback: How bad users come back: a `Comeback`.
        gaming: How users change their features: `Gaming` or `Mimicry`.
        dynamics: Further parts that move the population, applied in order after those three.
        register: A `Register` of bad identities.
        gates: Further parts that stand between scores and users, applied in order after the register.
        holdout: The share of each class who are newcomers: they respond, but nobody learns from them.
        stakes: What usage is worth. Probabilistic models approve where they expect a profit.
        tolerance: The ε that decides every tie, from 1e-7 to 1e-2.

    Example:
        >>> import strategic_usage as su
        >>> platform = su.Service(su.HardMargin(su.RBF(0.5)), su.Discount(0.5))
        >>> su.Market(su.marketplace(), [platform] * 3, pools=[[0, 1]]).names
        ('0', '1', '2')
    """

    population: Population
    services: Sequence[Service]
    choice: Users = field(default_factory=BestResponse)
    _: KW_ONLY
    pools: Sequence[Sequence[int]] = ()
    arrivals: Dynamics | None = None
    comeback: Dynamics | None = None
    gaming: Dynamics | None = None
    dynamics: Sequence[Dynamics] = ()
    register: Gate | None = None
    gates: Sequence[Gate] = ()
    holdout: float = 0.0
    stakes: Stakes = field(default_factory=Stakes)
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        check_type("The population", self.population, Population)
        if not isinstance(self.services, Iterable) or not (services := tuple(self.services)):
            raise InputError("A market needs a list of one or more services.")
        if not isinstance(self.pools, Iterable) or not all(isinstance(p, Iterable) for p in self.pools):
            raise InputError(f"Pools must be lists of service numbers, such as [[0, 1]], not {self.pools!r}.")
        if not isinstance(self.dynamics, Iterable) or not isinstance(self.gates, Iterable):
            raise InputError("A market's `dynamics` and `gates` are lists of parts.")
        vars(self).update(
            services=services,
            pools=tuple(map(tuple, self.pools)),
            dynamics=tuple(self.dynamics),
            gates=tuple(self.gates),
        )
        check_part(self.choice, Users)
        check_type("The stakes", self.stakes, Stakes)
        check_number("The holdout share", self.holdout, 0, 1, below=True)
        check_number("The tolerance", self.tolerance, 1e-7, 1e-2)
        for pool in self.pools:
            check_services("pool", pool, len(services))
        check_cells("Users × services", len(self.population) * len(services), MOST_USAGE_CELLS)
        for service in {id(service): service for service in services}.values():
            self._check_service(service)
        for protocol, parts in (Dynamics, self.movers), (Gate, self.setup.shared_gates):
            for part in parts:
                check_part(part, protocol)
                part.check(self.setup)
        if self.periods is not None:
            self._check_replay()

    __repr__ = brief

    @cached_property
    def learners(self) -> tuple[Learner, ...]:
        """Each service's learner."""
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

    @cached_property
    def typical_stakes(self) -> Stakes:
        """The market's stakes on a typical user."""
        return self.stakes.typical(self.population)

    @cached_property
    def movers(self) -> tuple[Dynamics, ...]:
        """Every part that moves the population, in the order in which they act."""
        parts = self.arrivals, self.comeback, self.gaming, *self.dynamics
        return tuple(part for part in parts if part is not None)

    @cached_property
    def periods(self) -> int | None:
        """The number of rounds, if this is a replay. Periods whose outcomes are not certain are left out."""
        periods = min(filter(None, (part.periods(self.population) for part in self.movers)), default=None)
        if periods is None or self.population.origin.profile is None:
            return periods
        return min(periods, certain_periods(self.population, max(self.setup.delays)))

    @cached_property
    def setup(self) -> Setup:
        """What parts may know of this market."""
        return Setup(
            population=self.population,
            tolerance=self.tolerance,
            learners=self.learners,
            stakes=tuple(service.stakes or self.stakes for service in self.services),
            sizes=tuple(service.size for service in self.services),
            delays=tuple(service.delay for service in self.services),
            approval_rates=tuple(service.approval_rate for service in self.services),
            valuation=self.choice.valuation,
            own_gates=tuple(self._own_gates()),
            shared_gates=tuple(gate for gate in (self.register, *self.gates) if gate is not None),
        )

    def rounds(self, asked: int | None = None) -> int:
        """The length of a run: as asked, or else 50, but a replay is played to its end and no further."""
        if self.periods is None:
            return _USUAL_ROUNDS if asked is None else asked
        return self.periods if asked is None else min(asked, self.periods)

    def check_size(self, rounds: int | None, copies: int = 1) -> None:
        """Refuse at once if this many runs of this length cannot be in memory together."""
        users, services, rounds = len(self.population), len(self.services), self.rounds(rounds)
        numbers_a_user = 8 if self.periods is None else 8 + 3 * self.population.x.shape[1]
        for service in self.services:
            # A replay sees each user once, so all the rounds that wait for labels are no longer than one.
            waiting = service.delay if self.periods is None else 2
            numbers_a_user += (11 if service.learner.weighted else 7) + waiting
        numbers_a_round = 2 * (services + 12) ** 2
        needed = 8 * (users * numbers_a_user + rounds * numbers_a_round)
        check_free_memory(
            f"Playing {users:,} users × {services:,} services for {rounds:,} rounds", needed * copies
        )

    def _own_gates(self) -> Iterator[Gate]:
        people, services = self.population, self.services
        if people.gain is not None or people.cost is not None:
            yield OwnStakes()
        if any(service.approval_rate for service in services):
            yield ApprovalRates()
        if self.choice.audits_are_loans and any(service.audit for service in services):
            yield RandomApprovals(tuple(service.audit for service in services))

    def _check_service(self, service: Service) -> None:
        check_type("Each service", service, Service)
        users = len(self.population)
        for row in service.start.indices if isinstance(service.start, Rows) else ():
            if not 0 <= row < users:
                raise InputError(f"Start row {row} is out of range: rows run from 0 to {users - 1}.")
        if service.first_model is not None:
            service.first_model.decision_function(self.population.x[:1])
        service.learner.check(self.population, service.first_model)

    def _check_replay(self) -> None:
        if any(isinstance(part, Replay) for part in self.movers[1:]):
            raise InputError("Replay would undo the parts that act before it, so give it as `arrivals`.")
        if self.holdout:
            raise InputError(
                "A replay takes no holdout, as everyone is scored before anyone learns from them."
            )
        if any(service.keep_start and service.start is None for service in self.services):
            raise InputError(
                "In a replay a service starts by approving everyone, with no starting rows to keep."
            )
