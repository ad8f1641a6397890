"""The three parts that a researcher can replace, and the values that they exchange.

A part is a frozen value with no state of its own. Whatever it must know next round, it returns as
`carry`: arrays, numbers, or tuples of them. Subclass a protocol to inherit its defaults.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population

FLOOR = 1e-300
"""The least positive usage or weight, so that nobody is lost to underflow."""


class Model(Protocol):
    def decision_function(self, x: Any) -> Floats:
        """A score for each row of features. Scores above the tolerance are approvals."""


@dataclass(frozen=True, eq=False, slots=True)
class Held:
    """What one memory holds.

    Attributes:
        seen: Who is remembered.
        weights: Positive exactly where `seen`; None if the learner does not use weights.
        carry: Anything else that the memory needs next round.
    """

    seen: Mask
    weights: Floats | None = None
    carry: Any = None


@dataclass(frozen=True, eq=False, slots=True)
class Fit:
    """A service's model.

    Attributes:
        model: The model.
        scores: Its score for every user.
        support: The rows that determine it, if the learner knows them.
        warm: A head start for the next fit, which must not change that fit's answer.
        converged: False if the solver gave up; results count such fits.
    """

    model: Model
    scores: Floats
    support: Indices | None = None
    warm: Any = None
    converged: bool = True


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


class Learner(Protocol):
    """Fits a service's model to what the service remembers."""

    @property
    def weighted(self) -> bool:
        """Whether fits use `Held.weights`. If not, nobody computes them."""
        return True

    @property
    def finds_support(self) -> bool:
        """Whether `Fit.support` alone would give the same model, as `SupportOnly` needs."""
        return False

    @abstractmethod
    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        """Train on the users in `held`, of whom there is at least one. `last` is None at the start."""

    def keeps(self, fit: Fit, seen: Mask, context: Context) -> bool:
        """Whether `fit` has zero loss on these users, and would be kept for them or any of them."""
        return False

    def loss(self, scores: Floats, y: Floats, tolerance: float) -> Floats:
        """Each user's loss; by default the 0-1 loss."""
        return ((scores > tolerance) != (y > 0)).astype(np.float64)

    def check(self, population: Population, start: Model | None) -> None:
        """Raise an `InputError` if this learner cannot work with these users or this first model."""
        return


class Memory(Protocol):
    """Decides whom a service remembers, and with what weight."""

    @abstractmethod
    def update(self, held: Held, observed: Floats, fit: Fit, context: Context) -> Held:
        """Take in one round's usage, which is 0 for the users whom the service did not see."""

    def still_used(self, held: Held, fit: Fit) -> Any:
        """All that later updates depend on. Two states repeat only if this does."""
        return held.seen, held.weights, held.carry, fit.support

    def stored(self, held: Held, fit: Fit) -> Mask:
        """Whose records the service stores between rounds."""
        return held.seen

    def check(self, learner: Learner) -> None:
        """Raise an `InputError` if this memory cannot serve this learner."""
        return


class Users(Protocol):
    """Decides how much each user uses each service."""

    @abstractmethod
    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        """Respond to `scores`, which is users × services. `last` is None in round 0."""


_EXAMPLES = {
    "Learner": "su.Estimator(classifier)",
    "Memory": "su.Discount(0.5)",
    "Users": "su.BestResponse()",
}


def check_part(part: object, protocol: type) -> None:
    """Require an instance that has every member of the protocol."""
    if isinstance(part, type):
        raise InputError(f"{part.__name__} is a class; pass an instance, as in {part.__name__}().")
    members = (name for name in vars(protocol) if not name.startswith("_"))
    if protocol not in type(part).__mro__ and not all(hasattr(part, name) for name in members):
        kind = protocol.__name__
        raise InputError(f"{part!r} is not a su.{kind}: use one such as {_EXAMPLES[kind]}, or a subclass.")
