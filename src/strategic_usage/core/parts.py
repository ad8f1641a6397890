"""The parts of a market that a researcher can replace: what each is handed, and what it hands back.

A part is a frozen value with no state of its own: what it must know next round goes in its answer's `carry`,
which the engine never edits. Subclass a protocol to inherit its defaults, which claim nothing that might not
hold.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import Floats, Indices, Mask, all_finite, as_floats, brief, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Groups, Population
from strategic_usage.core.roster import Offers, Past, Roster
from strategic_usage.core.stakes import Stakes
from strategic_usage.solvers.threads import each

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_CELLS_WORTH_THREADS = 50_000  # With fewer, handing work to a thread takes longer than doing it.
_READS_A_FIT = 10  # A fit reads its rows about this often, and scoring once.

FLOOR = 1e-300
"""The least positive usage or weight, so that nobody is lost to underflow."""


class Learner(Protocol):
    """Fits a service's model to what the service remembers."""

    @property
    def weighted(self) -> bool:
        """Whether fits use `Held.weights`. If not, nobody computes them."""
        return True

    @property
    def scaled(self) -> bool:
        """Whether those weights are first rescaled to add up to the effective number of records."""
        return True

    @property
    def first_sample(self) -> int:
        """How many users of each class its first model is fitted to, unless the service says."""
        return 50 if self.weighted else 1

    @property
    def exact(self) -> bool:
        """Whether every fit has zero loss on the rows that it is trained on, as a hard margin's does."""
        return False

    @property
    def finds_support(self) -> bool:
        """Whether `Fit.support` alone would give the same model, as `SupportOnly` needs."""
        return False

    @property
    def linear(self) -> bool | None:
        """Whether its models are `LinearModel`s on the plain features, as `Gaming` needs. None: unknown."""
        return None

    @property
    def probabilistic(self) -> bool:
        """Whether a score is the log-odds of being good, less `context.stakes.log_odds`."""
        return False

    @property
    def soft_labels(self) -> bool:
        """Whether it can fit a label y between −1 and 1: a record that is good with chance (1 + y) / 2."""
        return False

    @property
    def fits_nobody(self) -> bool:
        """Whether to call `fit` though nobody is remembered, so that a shut-out service can act."""
        return False

    @property
    def self_contained(self) -> bool:
        """Whether a fit depends only on the records and the stakes. Equal problems are then solved once."""
        return False

    @property
    def thread_safe(self) -> bool:
        """Whether several services may call it at once, each in a thread."""
        return self.self_contained

    @abstractmethod
    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        """Train on the rows in `held`. `last` is None at the start; return it if you cannot train."""

    def keeps(self, fit: Fit, seen: Mask, context: Context) -> bool:
        """Whether `fit` has zero loss on these rows, and would be kept for them or any of them."""
        return False

    def loss(self, scores: Floats, y: Floats, tolerance: float) -> Floats:
        """Each user's loss; by default the 0-1 loss."""
        return ((scores > tolerance) != (y > 0)).astype(np.float64)

    def check(self, population: Population, start: Model | None) -> None:
        """Raise an `InputError` if this learner cannot work with these users or this first model."""
        return


class Memory(Protocol):
    """Decides which records a service remembers, and with what weight."""

    @abstractmethod
    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        """Take in one round's usage, which is 0 for the rows that the service did not see."""

    def still_used(self, held: Held, fit: Fit) -> Any:
        """Everything that later updates depend on. Two states repeat only if this does."""
        support = None if fit.support is None else np.sort(fit.support)
        return held.seen, held.weights, held.carry, held.per_record, support

    def stored(self, held: Held, fit: Fit) -> Mask:
        """The rows that the service stores between rounds."""
        return held.seen

    def check(self, learner: Learner) -> None:
        """Raise an `InputError` if this memory cannot serve this learner."""
        return


class Users(Protocol):
    """Decides how much each user uses each service."""

    @property
    def valuation(self) -> Valuation | None:
        """What approval is worth to these users, which `Gaming` and the welfare figures need."""
        return None

    @property
    def audits_are_loans(self) -> bool:
        """Whether a service can audit a user only by approving them, with the gain or loss that brings."""
        return False

    @abstractmethod
    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        """Respond to `scores`, which is users × services.

        `last` is None in round 0, and in any round whose users are not those of the last, as in a replay.
        """

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats | None:
        """What this usage is worth to each user, or None if the rule does not say."""
        return None


class Dynamics(Protocol):
    """Decides who faces the services in each round, and with what features and identity."""

    @property
    def settled(self) -> bool:
        """Whether users present nothing new for as long as the models stay. If not, no outcome is proved."""
        return False

    @abstractmethod
    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        """This round's roster. `last` is None in round 0, and `context.fits` are the models to be faced.

        `roster` is the population as it truly is, as changed by any dynamics that come before this part.
        """

    def periods(self, population: Population) -> int | None:
        """The number of rounds, if this part plays a history that ends."""
        return None

    def check(self, setup: Setup) -> None:
        """Raise an `InputError` if this part cannot work in such a market."""
        return


class Gate(Protocol):
    """Stands between the models' scores and the users."""

    @abstractmethod
    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        """The scores that these users get, users × services. `carry` is None in round 0."""

    def update(self, carry: Any, roster: Roster, observed: Sequence[Floats], context: Context) -> Any:
        """The next carry, given the usage that each service has just observed of these users."""
        return carry

    def check(self, setup: Setup) -> None:
        """Raise an `InputError` if this gate cannot work in such a market."""
        return


_EXAMPLES = {
    "Learner": "su.Estimator(classifier)",
    "Memory": "su.Discount(0.5)",
    "Users": "su.BestResponse()",
    "Dynamics": "su.Replay()",
    "Gate": "su.Register()",
}


def check_part(part: object, protocol: type) -> None:
    """Require an instance that has every member of the protocol."""
    if isinstance(part, type):
        raise InputError(f"{part.__name__} is a class; pass an instance, as in {part.__name__}().")
    members = (name for name in vars(protocol) if not name.startswith("_"))
    if protocol not in type(part).__mro__ and not all(hasattr(part, name) for name in members):
        kind = protocol.__name__
        raise InputError(f"{part!r} is not a su.{kind}: use one such as {_EXAMPLES[kind]}, or a subclass.")


class Model(Protocol):
    """Anything that scores rows of features, as a scikit-learn classifier does."""

    def decision_function(self, x: Any) -> Floats:
        """A score for each row of features. Scores above the tolerance are approvals."""


@dataclass(frozen=True, eq=False, slots=True)
class Held:
    """What one memory holds. Its arrays have an entry for each row of `context.x`.

    Attributes:
        seen: Which rows are remembered.
        weights: Positive exactly where `seen`; None if the learner does not use weights.
        carry: Anything else that the memory needs next round. It comes back untouched.
        per_record: An array of the memory's own, whose first axis has an entry for each row. It is kept in
            line with the records: new rows are 0, and so are rows that were let go.
    """

    seen: Mask
    weights: Floats | None = None
    carry: Any = None
    per_record: NDArray[Any] | None = None

    __repr__ = brief


@dataclass(frozen=True, eq=False, init=False)
class Fit:
    """A service's model.

    Attributes:
        model: The model.
        scores: Its score for each row of `context.x`. Give `x=context.x` in their place, and they are
            computed only if something reads them, which spares a replay from scoring its whole past.
        support: The rows that determine it, if the learner knows them.
        warm: A head start for the next fit, which must not change that fit's answer.
        converged: False if the solver gave up; results count such fits.
        carry: Anything else that the learner needs for its next fit. It comes back untouched.
        per_record: An array of the learner's own, kept in line with the records as `Held.per_record` is.
    """

    model: Model
    scores: Floats
    support: Indices | None
    warm: Any
    converged: bool
    carry: Any
    per_record: NDArray[Any] | None

    def __init__(
        self,
        model: Model,
        scores: Floats | None = None,
        support: Indices | None = None,
        warm: Any = None,
        converged: bool = True,
        carry: Any = None,
        per_record: NDArray[Any] | None = None,
        *,
        x: Floats | None = None,
    ) -> None:
        vars(self).update(
            model=model,
            support=support,
            warm=warm,
            converged=converged,
            carry=carry,
            per_record=per_record,
            _x=x,
        )
        if scores is not None:
            vars(self)["scores"] = scores

    def __repr__(self) -> str:
        return f"Fit({self.model!r})"

    def __getattr__(self, name: str) -> Any:
        if name != "scores" or (x := vars(self).get("_x")) is None:
            raise AttributeError(name)
        return vars(self).setdefault("scores", checked_scores(self.model.decision_function(x), len(x)))

    @property
    def known_scores(self) -> Floats | None:
        """The scores, if they were given or have been read."""
        return vars(self).get("scores")

    def scores_of(self, x: Floats) -> Floats:
        """The model's score for each row of any features."""
        return (
            self.scores if x is vars(self)["_x"] else checked_scores(self.model.decision_function(x), len(x))
        )

    def on(self, x: Floats, **changes: Any) -> Fit:
        """A copy with some changes, whose `scores` are those of the records with these features."""
        fit = object.__new__(Fit)
        members = vars(fit)
        members.update(vars(self), **changes, _x=x)
        if x is not vars(self)["_x"] and vars(self)["_x"] is not None:
            members.pop("scores", None)
        return fit


@dataclass(frozen=True, eq=False, slots=True)
class Choice:
    """Where users go in one round.

    Attributes:
        usage: Users × services.
        possible: Non-zero wherever usage could ever go while the scores stay as they are. None if
            that is unknown, and then no run stops early on a zero-loss round.
        carry: Anything that the rule needs next round.
    """

    usage: Floats
    possible: Floats | Mask | None = None
    carry: Any = None

    __repr__ = brief


def checked_scores(scores: Any, rows: int) -> Floats:
    """A model's answer, as one finite number for each row."""
    scores = as_floats("Scores", scores)
    if scores.shape != (rows,) or not all_finite(scores):
        raise InputError(f"A model must give one finite score for each of the {rows:,} users.")
    return scores


class Valuation(NamedTuple):
    """What approval is worth to users, and how they divide among services that all approve them.

    Attributes:
        q: As in `BestResponse`.
        utility: As in `BestResponse`.
        by_size: Whether they divide by the services' sizes, and not evenly.
        copies: The total usage of a user whom every service approves in full.
    """

    q: float
    utility: str
    by_size: bool = False
    copies: float = 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Setup:
    """What stays the same for a whole run. All tuples but the gates have an entry for each service.

    Attributes:
        population: The users, with their true features.
        tolerance: The market's ε.
        learners: The services' learners.
        stakes: Their stakes.
        sizes: Their sizes.
        delays: The rounds until each learns a label.
        approval_rates: The share of users that each approves, or None where its model decides.
        valuation: What approval is worth to users, if their rule says.
        own_gates: The gates that services' own settings make, such as their approval rates.
        shared_gates: The market's gates, such as a register, which apply after those.
    """

    population: Population
    tolerance: float
    learners: tuple[Learner, ...]
    stakes: tuple[Stakes, ...]
    sizes: tuple[float, ...]
    delays: tuple[int, ...]
    approval_rates: tuple[float | None, ...]
    valuation: Valuation | None
    own_gates: tuple[Gate, ...]
    shared_gates: tuple[Gate, ...]

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """Every gate, in the order in which they apply."""
        return self.own_gates + self.shared_gates

    @cached_property
    def typical_stakes(self) -> tuple[Stakes, ...]:
        """Each service's stakes on a typical user, which is what its learner fits to."""
        return tuple(stakes.typical(self.population) for stakes in self.stakes)

    def approves(self, scores: Floats) -> Mask:
        """Which scores are approvals."""
        return scores > self.tolerance

    def side_by_side(
        self, work: Callable[[_Item], _Answer], items: Sequence[_Item], cells: int
    ) -> list[_Answer]:
        """`work` for every item, in threads if each reads enough `cells` and every learner allows it."""
        if cells >= _CELLS_WORTH_THREADS and all(learner.thread_safe for learner in self.learners):
            return each(work, items)
        return list(map(work, items))


def random_stream(seed: int, purpose: str, service: int = 0, round: int = 0) -> np.random.Generator:
    """Each purpose, service and round has its own stream, so one policy leaves other draws alone."""
    key = (crc32(purpose.encode()), service, round)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(eq=False, slots=True)
class Chance:
    """One round's random numbers. `used` says that the round depended on them, or on its own number."""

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


@dataclass(eq=False, repr=False, slots=True)
class Context:
    """The surroundings of one call to a part. Read it; do not change it.

    For a learner or a memory, the rows are the records on file. For any other part, they are the round's
    users. In the paper's market, both are the population.

    Attributes:
        x: The rows' features. A learner may train only on the rows that it remembers.
        y: Their labels. For the learner of a service that infers its declines, they run from −1 to 1.
        person: For each, its row in the population.
        stakes: The gain and cost of this service, or else of the market, on a typical user.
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
    _round: int
    _chance: Chance
    _gate_carries: tuple[Any, ...]
    _state_after: Callable[[Choice], Any] | None = None

    def __repr__(self) -> str:
        return f"Context(round={self._round}, service={self.service}, rows={len(self.y)})"

    @property
    def population(self) -> Population:
        """The users, with their true features."""
        return self.setup.population

    @property
    def tolerance(self) -> float:
        """The market's ε."""
        return self.setup.tolerance

    @property
    def learners(self) -> tuple[Learner, ...]:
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

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers for this purpose, service and round. A market that uses any never repeats."""
        return self._chance.stream(purpose, self.service)

    def offers(self, roster: Roster, raw: Floats | None = None) -> Offers:
        """The scores that these users would get: the models', or else `raw`, and then through the gates."""
        setup, x = self.setup, roster.x
        if not len(x):
            return Offers(*[frozen(np.empty((len(self.fits), 0))).T] * 3)
        if raw is None:
            fits = list(dict.fromkeys(self.fits))  # Services with the same records share a fit.
            scores = setup.side_by_side(lambda fit: fit.scores_of(x), fits, x.size // _READS_A_FIT)
            scored = dict(zip(fits, scores, strict=True))
            raw = frozen(np.array([scored[fit] for fit in self.fits])).T
        own = final = raw
        if setup.gates:
            draws = Chance(self._chance.seed, self._round)  # Afresh, so that gates draw alike each time.
            context = replace(self, x=x, y=roster.y, person=roster.person, service=None, _chance=draws)
            for k, gate in enumerate(setup.gates):
                final = _gated(gate, gate.apply(final, roster, self._gate_carries[k], context), raw.shape)
                own = final if k < len(setup.own_gates) else own
            self._chance.used |= draws.used
        return Offers(raw, own, final)

    def state_after(self, choice: Choice) -> Any:
        """This round's `State` if users made this choice, for a user rule that plans. Nothing is committed.

        Play on from it with `step`, in a market whose user rule follows the plan that you are trying.
        """
        if self._state_after is None:
            raise InputError(
                "Only a user rule's `choose` can try a choice, and only for the round's own users."
            )
        self._chance.used = True  # The rounds ahead may draw.
        return self._state_after(choice)


def _gated(gate: Gate, answer: Any, shape: tuple[int, ...]) -> Floats:
    """A gate's answer, as finite scores in which each service's column is contiguous."""
    scores, name = as_floats("Scores", np.transpose(answer)), type(gate).__name__
    if scores.T.shape != shape:
        raise InputError(f"{name} must give its `scores` the shape {shape}, not {scores.T.shape}.")
    if not all_finite(scores.ravel()):
        raise InputError(f"{name} must give finite scores.")
    return scores.T
