"""How users choose among services."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, brief, frozen
from strategic_usage.core.errors import InputError, check_choice, check_number, check_type
from strategic_usage.core.parts import FLOOR, Choice, Context, Users, Valuation, check_part
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.threads import each

MOST_COPIES = 1000

_BLOCK = 1024
_USERS_A_TASK = 50 * _BLOCK


@dataclass(frozen=True)
class BestResponse(Users):
    """The paper's users: each uses only the services whose approval is worth most to them.

    With usage Aⱼ and utility uⱼ at service j, a user maximises Σⱼ Aⱼuⱼ − (Σⱼ Aⱼ)^q / q. So their total usage
    is (top utility)^(1/(q−1)).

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
            return Choice(split := frozen(usage).T, possible=split)
        possible = usage > 0
        _give_to_one(usage, context.rng("ties").random(len(scores)))
        return Choice(frozen(usage).T, possible.T)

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
        return Choice(frozen(usage).T, possible=usage.T)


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


@dataclass(frozen=True)
class WholeLoans(Users):
    """Each applicant tries the services in some order, and borrows from the first that approves.

    Usage counts loans. First choices are dealt out in proportion to the services' sizes, as evenly as
    `copies` allows, and the rest of each order is random. The orders depend on the seed alone.

    Args:
        copies: How many like applicants a row stands for; a fraction is a chance. With 1, the table
            is the whole market. With 1 / our share of the market, it is our own book.
    """

    copies: float = 1

    def __post_init__(self) -> None:
        check_number("The number of copies", self.copies, 0, MOST_COPIES, above=True)

    @property
    def valuation(self) -> Valuation:
        return Valuation(2.0, "binary", by_size=True, copies=self.copies)

    @property
    def audits_are_loans(self) -> bool:
        return True

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        approved = np.ascontiguousarray(context.setup.approves(scores).T)
        services, users = approved.shape
        if services == 1 and self.copies % 1 == 0:  # There is nothing to draw.
            return Choice(frozen(np.where(approved, float(self.copies), 0.0)).T, approved.T)
        # Along a line, each service has a stretch for its size, and a row's copies stand 1 apart.
        sizes = np.cumsum(context.setup.sizes)
        ends, rng = sizes / sizes[-1] * self.copies, context.rng("first choices")
        places, usage = (rng.permutation(users) + rng.random()) / users, np.zeros((services, users))
        for copy in range(math.ceil(self.copies)):
            _lend(approved, ends, places + copy, rng.random((users, services)), usage)
        return Choice(frozen(usage).T, approved.T)

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats:
        """A loan is worth what approval is to a `BestResponse` user with binary utility."""
        return usage.sum(axis=1) / (2 * self.copies)


@jit
def _lend(approved: Mask, ends: Floats, places: Floats, turns: Floats, usage: Floats) -> None:
    """One copy of each row tries the service at its place first, and then the others by lowest turn."""
    services, users = approved.shape
    for i in range(users):
        if places[i] >= ends[services - 1]:  # With a fraction of a copy, only some rows have the last.
            continue
        first = 0
        while places[i] >= ends[first]:
            first += 1
        lender, earliest = -1, np.inf
        for j in range(services):
            turn = -1.0 if j == first else turns[i, j]
            if approved[j, i] and turn < earliest:
                lender, earliest = j, turn
        if lender >= 0:
            usage[lender, i] += 1


class _Mixed(Users):
    """Every rule answers for everyone, and each user takes the answer of their own."""

    @property
    @abstractmethod
    def _rules(self) -> tuple[Users, ...]: ...

    @abstractmethod
    def _rule_of_each(self, context: Context) -> Indices: ...

    def __post_init__(self) -> None:
        for rule in self._rules:
            check_part(rule, Users)

    @property
    def valuation(self) -> Valuation | None:
        valuations = {rule.valuation for rule in self._rules}
        return valuations.pop() if len(valuations) == 1 else None

    @property
    def audits_are_loans(self) -> bool:
        return all(rule.audits_are_loans for rule in self._rules)

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        # After a change of policy, a rule may be new, and must not be handed another's carry.
        earlier = dict(last.carry) if last and last.carry else {}
        keys = [f"{k} {type(rule).__qualname__}" for k, rule in enumerate(self._rules)]
        choices = [
            rule.choose(scores, earlier.get(key), context)
            for key, rule in zip(keys, self._rules, strict=True)
        ]
        usage = self._own([choice.usage for choice in choices], context)
        assert usage is not None
        possible = self._own([choice.possible for choice in choices], context)
        return Choice(usage, possible, tuple(zip(keys, choices, strict=True)))

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats | None:
        return self._own([rule.welfare(scores, usage, context) for rule in self._rules], context)

    def _own(self, answers: list[Any], context: Context) -> Floats | None:
        if any(answer is None for answer in answers):
            return None
        return np.array(answers, np.float64)[self._rule_of_each(context), np.arange(len(context.y))]


@dataclass(frozen=True)
class ByLabel(_Mixed):
    """Good users follow one rule, and bad users another."""

    good: Users = field(default_factory=BestResponse)
    bad: Users = field(default_factory=BestResponse)

    @property
    def _rules(self) -> tuple[Users, ...]:
        return self.good, self.bad

    def _rule_of_each(self, context: Context) -> Indices:
        return (context.y < 0).astype(np.int64)


@dataclass(frozen=True)
class ByGroup(_Mixed):
    """Each group that is named in `rules` follows its own rule, and the rest follow `others`."""

    rules: Mapping[str, Users]
    others: Users = field(default_factory=BestResponse)

    __repr__ = brief

    def __post_init__(self) -> None:
        check_type("The rules of groups", self.rules, Mapping)
        super().__post_init__()

    @property
    def _rules(self) -> tuple[Users, ...]:
        return *self.rules.values(), self.others

    def _rule_of_each(self, context: Context) -> Indices:
        if (groups := context.groups) is None:
            raise InputError("ByGroup needs a population with groups.")
        rule_of_group = np.full(len(groups.names), len(self.rules))
        for rule, name in enumerate(map(str, self.rules)):
            check_choice("group", name, groups.names)
            rule_of_group[groups.names.index(name)] = rule
        return rule_of_group[groups.codes]
