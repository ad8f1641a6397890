"""What the parts of a market hand back.

Each answer has a `carry`: whatever the part must know next round, as arrays, numbers, or tuples of them.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from strategic_usage.core.arrays import Floats, Indices, Mask, all_finite, as_floats
from strategic_usage.core.errors import InputError

FLOOR = 1e-300
"""The least positive usage or weight, so that nobody is lost to underflow."""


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
        carry: Anything else that the memory needs next round.
    """

    seen: Mask
    weights: Floats | None = None
    carry: Any = None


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
        carry: Anything else that the learner needs for its next fit.
    """

    model: Model
    scores: Floats
    support: Indices | None
    warm: Any
    converged: bool
    carry: Any

    def __init__(
        self,
        model: Model,
        scores: Floats | None = None,
        support: Indices | None = None,
        warm: Any = None,
        converged: bool = True,
        carry: Any = None,
        *,
        x: Floats | None = None,
    ) -> None:
        vars(self).update(model=model, support=support, warm=warm, converged=converged, carry=carry, _x=x)
        if scores is not None:
            vars(self)["scores"] = scores

    def __getattr__(self, name: str) -> Any:
        if name != "scores" or (x := vars(self).get("_x")) is None:
            raise AttributeError(name)
        return vars(self).setdefault("scores", checked_scores(self.model.decision_function(x), len(x)))

    @property
    def known_scores(self) -> Floats | None:
        """The scores, if they were given or have been read."""
        return vars(self).get("scores")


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


def checked_scores(scores: Any, rows: int) -> Floats:
    scores = as_floats("Scores", scores)
    if scores.shape != (rows,) or not all_finite(scores):
        raise InputError(f"A model must give one finite score for each of the {rows:,} users.")
    return scores
