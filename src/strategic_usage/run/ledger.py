"""The totals of each round, taken as it is played."""

import math
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import FLOOR
from strategic_usage.engine.state import State
from strategic_usage.solvers.jit import jit, jit_allocating

SUMS = ("good_usage", "bad_usage", "good_amount", "bad_amount", "loss", "good_approved", "bad_approved")
"""What is summed for each service, over one cohort's users."""

_BLOCK = 2048
_NONE, _NOBODY = frozen(np.empty(0)), frozen(np.empty(0, np.int64))


class Entry(NamedTuple):
    """One round. A cohort is the active returning users, or the newcomers."""

    sums: Floats  # cohorts × services × SUMS
    heads: Floats  # cohorts × groups × (good, bad, good who get in, bad who get in)
    flows: Floats  # From × to, with one more place for using no service.
    records: list[int]
    zero_loss: bool


class Ledger:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._last: tuple[Floats, Mask] | None = None  # Usage, and who was active.

    def record(self, state: State) -> None:
        market, people = state.market, state.market.population
        cohorts = [state.active, frozen(~state.returning)] if market.holdout else [state.active]
        services, usage = len(market.services), state.choice.usage.T
        amount = _NONE if people.amount is None else people.amount
        sums, inside = np.empty((len(cohorts), services, len(SUMS))), np.zeros(len(people), bool)
        for j, (learner, fit) in enumerate(zip(market.learners, state.fits, strict=True)):
            loss = learner.loss(fit.scores, people.y, market.tolerance)
            for c, members in enumerate(cohorts):
                _sum(
                    fit.scores,
                    usage[j],
                    loss,
                    people.y,
                    amount,
                    members,
                    market.tolerance,
                    inside,
                    sums[c, j],
                )
        if not math.isfinite(sums.sum()):
            raise InputError(f"Usage or loss is not finite in round {state.round}.")

        heads = np.zeros((len(cohorts), len(people.groups.names) if people.groups else 1, 4))
        for c, members in enumerate(cohorts):
            _count(people.y, members, inside, people.groups.codes if people.groups else _NOBODY, heads[c])

        before, were_active = self._last or (usage, None)
        followed = (
            _NOBODY if were_active is None else ((people.y < 0) & were_active & state.active).nonzero()[0]
        )
        flows, self._last = _flows(before, usage, followed), (usage, state.active)
        self.entries.append(Entry(sums, heads, flows, state.records, state.zero_loss))


@jit
def _sum(
    scores: Floats,
    usage: Floats,
    loss: Floats,
    y: Floats,
    amount: Floats,
    members: Mask,
    tolerance: float,
    inside: Mask,
    out: Floats,
) -> None:
    """One service's SUMS; it also marks whom it approves. An empty `amount` is 1."""
    good_usage = bad_usage = good_amount = bad_amount = total_loss = good_approved = bad_approved = 0.0
    for i in range(len(y)):
        good, bad = members[i] & (y[i] > 0), members[i] & (y[i] < 0)
        by_good, by_bad = usage[i] if good else 0.0, usage[i] if bad else 0.0
        approved, size = scores[i] > tolerance, amount[i] if len(amount) else 1.0
        good_usage += by_good
        bad_usage += by_bad
        good_amount += by_good * size
        bad_amount += by_bad * size
        total_loss += (by_good + by_bad) * loss[i]
        good_approved += 1.0 if approved & good else 0.0
        bad_approved += 1.0 if approved & bad else 0.0
        inside[i] |= approved
    for k, total in enumerate(
        (good_usage, bad_usage, good_amount, bad_amount, total_loss, good_approved, bad_approved)
    ):
        out[k] = total


@jit
def _count(y: Floats, members: Mask, inside: Mask, codes: Indices, heads: Floats) -> None:
    """Empty `codes` put everyone in one group."""
    for i in range(len(y)):
        group, bad = codes[i] if len(codes) else 0, int(y[i] < 0)
        heads[group, bad] += members[i]
        heads[group, 2 + bad] += members[i] & inside[i]


def _flows(before: Floats, after: Floats, followed: Indices) -> Floats:
    """Each followed user is one unit, split by their shares of usage before and after."""
    flows = np.zeros((len(after) + 1,) * 2)
    for start in range(0, len(followed), _BLOCK):
        users = followed[start : start + _BLOCK]
        flows += _shares(before, users) @ _shares(after, users).T
    flows[-1, -1] = 0
    return flows


@jit_allocating
def _shares(usage: Floats, users: Indices) -> Floats:
    """(Services, and then none) × users."""
    services = len(usage)
    shares, totals = np.empty((services + 1, len(users))), np.zeros(len(users))
    for j in range(services):
        for k in range(len(users)):
            shares[j, k] = usage[j, np.uint64(users[k])]
            totals[k] += shares[j, k]
    for k in range(len(users)):
        shares[services, k] = 0.0 if totals[k] > 0 else 1.0
        totals[k] = 1 / max(totals[k], FLOOR)
    for j in range(services):
        for k in range(len(users)):
            shares[j, k] *= totals[k]
    return shares
