"""How users choose among services."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from strategic_usage.core.answers import FLOOR, Choice
from strategic_usage.core.arrays import Floats
from strategic_usage.core.context import Context, Valuation
from strategic_usage.core.errors import InputError, check_choice, check_number
from strategic_usage.core.parts import Users
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.threads import each

_BLOCK = 1024
_USERS_A_TASK = 50 * _BLOCK


@dataclass(frozen=True)
class BestResponse(Users):
    """Each user maximises Σⱼ Aⱼuⱼ − (Σⱼ Aⱼ)^q / q.

    So total usage is (top utility)^(1/(q−1)), all of it on the services with the top utility.

    Args:
        q: How steeply the cost of usage rises; above 1.
        utility: Of an approving score s: min(s, 1) if "capped", 1 if "binary", s if "linear".
        ties: Split "even"ly, or given whole to one service at "random".
    """

    q: float = 2.0
    utility: Literal["capped", "binary", "linear"] = "capped"
    ties: Literal["even", "random"] = "even"

    def __post_init__(self) -> None:
        check_number("q", self.q, 1, above=True)
        check_choice("utility", self.utility, ("capped", "binary", "linear"))
        check_choice("tie rule", self.ties, ("even", "random"))

    @property
    def valuation(self) -> Valuation:
        return Valuation(self.q, self.utility)

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        tolerance, full = context.tolerance, full_score(self.utility, context.tolerance)
        usage = np.empty(scores.shape[::-1])

        def choose_from(first: int) -> None:
            _split_evenly(scores.T, first, first + _USERS_A_TASK, tolerance, full, 1 / (self.q - 1), usage)

        each(choose_from, range(0, len(scores), _USERS_A_TASK))
        if self.utility == "linear" and usage.max() == np.inf:
            raise InputError(f"Usage overflows with linear utility and q = {self.q}; use a larger q.")
        if self.ties == "even":
            return Choice(usage.T, possible=usage.T)
        possible = usage > 0
        _give_to_one(usage, context.rng("ties").random(len(scores)))
        return Choice(usage.T, possible.T)

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats:
        return (1 - 1 / self.q) * usage.sum(axis=1) ** self.q


@dataclass(frozen=True)
class AccuracySeeking(Users):
    """Each user splits one unit among the services with the least loss on them, approved or not."""

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        usage = np.empty(scores.shape[::-1])
        for j, learner in enumerate(context.learners):
            usage[j] = learner.loss(scores[:, j], context.y, context.tolerance)
        best = usage <= usage.min(axis=0) + context.tolerance
        np.divide(best, best.sum(axis=0), out=usage)
        return Choice(usage.T, possible=usage.T)


def full_score(utility: str, tolerance: float) -> float:
    """The score from which an approval has a utility of 1."""
    return {"capped": 1 - tolerance, "binary": 0.0, "linear": np.inf}[utility]


@jit_inner
def utility_of(score: float, tolerance: float, full: float) -> float:
    return (1.0 if score >= full else score) if score > tolerance else 0.0


@jit
def _split_evenly(
    scores: Floats, begin: int, end: int, tolerance: float, full: float, power: float, usage: Floats
) -> None:
    """For the users from `begin` to `end`, a block at a time. Arrays are services × users."""
    services, users = scores.shape
    top, ties = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(begin, min(end, users), _BLOCK):
        first, size = np.uint64(start), min(_BLOCK, users - start)
        for i in span(0, size):
            top[i] = ties[i] = 0.0
        for j in range(services):
            for i in span(0, size):
                utility = utility_of(scores[j, first + i], tolerance, full)
                usage[j, first + i] = utility
                top[i] = max(top[i], utility)
        for j in range(services):
            for i in span(0, size):
                utility = usage[j, first + i]
                best = 1.0 if (utility > 0) & (utility >= (1 - tolerance) * top[i]) else 0.0
                usage[j, first + i] = best
                ties[i] += best
        if power != 1:
            for i in span(0, size):
                top[i] = top[i] ** power
        for i in span(0, size):
            top[i] = max(top[i] / max(ties[i], 1.0), FLOOR)
        for j in range(services):
            for i in span(0, size):
                usage[j, first + i] = top[i] if usage[j, first + i] else 0.0


@jit
def _give_to_one(usage: Floats, draws: Floats) -> None:
    services, users = usage.shape
    for i in range(users):
        ties = 0
        for j in range(services):
            ties += usage[j, i] > 0
        turn = int(draws[i] * ties)
        for j in range(services):
            if usage[j, i] > 0:
                usage[j, i] = usage[j, i] * ties if turn == 0 else 0.0
                turn -= 1
