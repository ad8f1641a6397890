"""One service of a market."""

from dataclasses import KW_ONLY, dataclass, field

from strategic_usage.core.answers import Model
from strategic_usage.core.errors import InputError, check_count, check_number, check_type
from strategic_usage.core.parts import Learner, Memory, check_part
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.starts import Rows, Sample
from strategic_usage.rules.memory import Discount

_LONGEST_DELAY = 100_000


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
            for a hard margin and `Sample(50)` for a learner that uses weights. In a replay, the default
            is to approve everyone.
        name: What charts and errors call it, in place of its number.
        schedule: When it retrains. Its memory moves every round.
        delay: Rounds until what it observes reaches its memory.
        audit: The share of the users it declines whom it observes anyway, with weight 1. Under `WholeLoans`
            it approves them, and takes the gain or loss.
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

    @property
    def first_model(self) -> Model | None:
        """The model that it starts from, if it was given one."""
        return None if isinstance(self.start, Sample | Rows) else self.start
