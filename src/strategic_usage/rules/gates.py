"""What stands between a score and a user: their own stakes, approval rates, audits and a register."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError, check_count, check_number, check_services
from strategic_usage.core.parts import Context, Gate, Setup, random_stream
from strategic_usage.core.roster import Roster

_ROUNDING = 1e-9


@dataclass(frozen=True)
class OwnStakes(Gate):
    """Moves a probabilistic model's cut-off from a typical user's stakes to each user's own."""

    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        heeds_stakes = [
            learner.probabilistic and not getattr(fit.model, "approves_everyone", False)
            for learner, fit in zip(context.learners, context.fits, strict=True)
        ]
        return (scores.T + np.outer(heeds_stakes, roster.pick(context.population.stakes_shift))).T


@dataclass(frozen=True)
class ApprovalRates(Gate):
    """Shifts a service's scores so that it approves the best share of the round's active users.

    Users who tie at the cut-off are all approved, so a first model that likes everyone approves everyone.
    """

    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        weights = roster.pick(context.population.weights)
        weights = np.ones(len(roster)) if weights is None else weights
        shifted = scores.copy(order="F")
        for j, rate in enumerate(context.setup.approval_rates):
            if rate is not None and roster.active.any():
                cut_off = _cut_off(scores[roster.active, j], weights[roster.active], rate)
                shifted[:, j] = (scores[:, j] - cut_off) + context.tolerance
        return shifted


def _cut_off(scores: Floats, weights: Floats, rate: float) -> float:
    """Halfway between the last score to approve and the next one down; 1 below it if there is none."""
    order = np.argsort(-scores)
    share = weights[order].cumsum() / weights.sum()
    lowest = scores[order[share.searchsorted(rate - _ROUNDING)]]
    declined = scores[scores < lowest - _ROUNDING]
    return float((lowest + declined.max()) / 2 if len(declined) else lowest - 1)


@dataclass(frozen=True)
class RandomApprovals(Gate):
    """Each service also approves a random share of the users whom it would decline."""

    shares: tuple[float, ...]

    def apply(self, scores: Floats, roster: Roster, carry: Any, context: Context) -> Floats:
        drawn = self.shares > context.rng("audits").random(scores.shape[::-1]).T
        return np.where(drawn & ~context.setup.approves(scores), 1.0, scores)


_DECLINED = -1.0


class _Entries(NamedTuple):
    identity: Indices
    age: Indices  # Rounds in force; negative while the label is still on its way.
    luck: Floats  # For each identity of the population. Good users with the least are matched by mistake.


@dataclass(frozen=True)
class Register(Gate):
    """Once a member learns that an identity is bad, after its delay, every member declines it.

    A register shares no features, so it teaches no model.

    Args:
        members: The services that take part, counted from 0; all by default.
        expiry: The rounds for which an entry stands; for ever by default.
        false_matches: The share of good users whom it matches by mistake. They are the same in every round.
    """

    members: Sequence[int] | None = None
    expiry: int | None = None
    false_matches: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.members, str):
            raise InputError(
                f"A register's members are a list such as [0, 1], or None for all, not {self.members!r}."
            )
        if self.expiry is not None:
            check_count("A register's expiry", self.expiry, 1)
        check_number("The share of false matches", self.false_matches, 0, 1)

    def check(self, setup: Setup) -> None:
        check_services("register", self._members(setup), len(setup.learners))

    def apply(self, scores: Floats, roster: Roster, carry: _Entries | None, context: Context) -> Floats:
        entries = carry or self._empty(context)
        matched = np.isin(roster.identity, entries.identity[entries.age >= 0])
        if self.false_matches:
            matched |= (roster.y > 0) & (entries.luck.take(roster.identity, mode="wrap") < self.false_matches)
        gated = scores.copy(order="F")
        for j in self._members(context.setup):
            np.minimum(gated[:, j], _DECLINED, out=gated[:, j], where=matched)
        return gated

    def update(
        self, carry: _Entries | None, roster: Roster, observed: Sequence[Floats], context: Context
    ) -> _Entries:
        entries = carry or self._empty(context)
        identities, ages = [entries.identity], [entries.age + 1]
        for j in self._members(context.setup):
            identities.append(roster.identity[(observed[j] > 0) & (roster.y < 0)])
            ages.append(np.full(len(identities[-1]), -context.setup.delays[j]))
        identity, age = np.concatenate(identities), np.concatenate(ages)
        if self.expiry is None:  # Age no longer matters, and states can then repeat.
            age = np.minimum(age, 0)
        order = np.lexsort((age, identity))
        identity, age = identity[order], age[order]
        new = (np.diff(identity, prepend=-1) != 0) | (np.diff(age, prepend=0) != 0)
        kept = new & (age < (self.expiry or 1))
        return _Entries(identity[kept], age[kept], entries.luck)

    def _members(self, setup: Setup) -> Sequence[int]:
        return range(len(setup.learners)) if self.members is None else self.members

    def _empty(self, context: Context) -> _Entries:
        nobody, rng = np.empty(0, np.int64), random_stream(context.seed, "false matches")
        return _Entries(nobody, nobody, rng.random(len(context.population)))
