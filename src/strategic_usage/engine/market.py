"""Users, the services that compete for them, and the rules between them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

from strategic_usage.core.context import Setup
from strategic_usage.core.errors import InputError, check_number, check_services, check_type
from strategic_usage.core.limits import MOST_USAGE_CELLS, check_cells, check_memory
from strategic_usage.core.parts import Dynamics, Gate, Learner, Users, check_part
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.service import Service
from strategic_usage.engine.starts import Rows
from strategic_usage.rules.arrivals import Replay
from strategic_usage.rules.cut_offs import ApprovalRates, RandomApprovals
from strategic_usage.rules.memory import Discount, Everything, Window
from strategic_usage.rules.users import BestResponse

_USUAL_ROUNDS = 50
_BLIND_MEMORIES = Discount, Everything, Window  # They look at nothing but what is observed.
_CELLS_WORTH_THREADS = 50_000  # With fewer, handing work to a thread takes longer than doing it.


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
        for protocol, parts in (Dynamics, self.movers), (Gate, self.shared_gates):
            for part in parts:
                check_part(part, protocol)
                part.check(self.setup)
        if self.periods is not None:
            self._check_replay()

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
    def self_contained(self) -> tuple[bool, ...]:
        """For each service, whether it may share a fit with another that has the same records."""
        return tuple(learner.self_contained for learner in self.learners)

    @cached_property
    def twins(self) -> tuple[int, ...]:
        """For each service, the first that observes and remembers just as it does; often itself."""

        def key(j: int, service: Service) -> object:
            if service.audit or type(service.memory) not in _BLIND_MEMORIES:
                return j
            sees = service.sees_everyone or self.peers[j]
            return sees, service.memory, service.delay, service.learner.weighted

        firsts = dict[object, int]()
        return tuple(firsts.setdefault(key(j, service), j) for j, service in enumerate(self.services))

    @cached_property
    def movers(self) -> tuple[Dynamics, ...]:
        """Every part that moves the population, in the order in which they act."""
        parts = self.arrivals, self.comeback, self.gaming, *self.dynamics
        return tuple(part for part in parts if part is not None)

    @cached_property
    def own_gates(self) -> tuple[Gate, ...]:
        """The gates that services' own settings make."""
        gates: list[Gate] = []
        if any(service.approval_rate for service in self.services):
            gates.append(ApprovalRates(self.setup.approval_rates))
        if self.choice.audits_are_loans and any(service.audit for service in self.services):
            gates.append(RandomApprovals(tuple(service.audit for service in self.services)))
        return tuple(gates)

    @cached_property
    def shared_gates(self) -> tuple[Gate, ...]:
        """The gates that come after those."""
        return tuple(gate for gate in (self.register, *self.gates) if gate is not None)

    @cached_property
    def all_gates(self) -> tuple[Gate, ...]:
        """Every gate, in the order in which they apply."""
        return self.own_gates + self.shared_gates

    @cached_property
    def periods(self) -> int | None:
        """The number of rounds, if this is a replay."""
        return min(filter(None, (part.periods(self.population) for part in self.movers)), default=None)

    @cached_property
    def setup(self) -> Setup:
        """What parts may know of this market."""
        return Setup(
            population=self.population,
            tolerance=self.tolerance,
            learners=self.learners,
            sizes=tuple(service.size for service in self.services),
            delays=tuple(service.delay for service in self.services),
            approval_rates=tuple(service.approval_rate for service in self.services),
            valuation=self.choice.valuation,
        )

    def rounds(self, asked: int | None = None) -> int:
        """The length of a run: as asked, or else 50, but a replay is played to its end and no further."""
        if self.periods is None:
            return _USUAL_ROUNDS if asked is None else asked
        return self.periods if asked is None else min(asked, self.periods)

    def worth_threads(self, cells: int) -> bool:
        """Whether to work on several services at once, for rows with this many features in all."""
        return cells >= _CELLS_WORTH_THREADS and all(learner.thread_safe for learner in self.learners)

    def check_size(self, rounds: int | None, copies: int = 1) -> None:
        """Refuse at once if this many runs of this length cannot be in memory together."""
        users, services, rounds = len(self.population), len(self.services), self.rounds(rounds)
        numbers_a_user = 8 if self.periods is None else 8 + 3 * self.population.x.shape[1]
        for service in self.services:
            weighted = service.learner.weighted
            waiting = service.delay + (service.memory.rounds_stored(rounds) if weighted else 0)
            # A replay sees each user once, so all its stored rounds together are no longer than one.
            numbers_a_user += (11 if weighted else 7) + 2 * (waiting if self.periods is None else 1)
        numbers_a_round = 2 * (services + 12) ** 2
        needed = 8 * (users * numbers_a_user + rounds * numbers_a_round)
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
