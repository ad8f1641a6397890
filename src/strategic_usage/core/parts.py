"""The parts of a market that a researcher can replace.

A part is a frozen value with no state of its own: what it must know next round goes in its answer's `carry`.
Subclass a protocol to inherit its defaults, which claim nothing that might not hold.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from strategic_usage.core.answers import Choice, Fit, Held, Model
from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.core.context import Context, Setup, Valuation
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.core.roster import Past, Roster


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
        """All that later updates depend on. Two states repeat only if this does."""
        return held.seen, held.weights, held.carry, None if fit.support is None else np.sort(fit.support)

    def stored(self, held: Held, fit: Fit) -> Mask:
        """The rows that the service stores between rounds."""
        return held.seen

    def rounds_stored(self, rounds: int) -> int:
        """How many rounds of usage it stores in a run this long, so that a run too large can be refused."""
        return 0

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
