"""The totals of each round, taken as it is played."""

import math
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.engine.state import State
from strategic_usage.run.flows import flows_between
from strategic_usage.run.further_tallies import further_tallies
from strategic_usage.solvers.blocks import BLOCK, block_end
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.threads import each

BY_SERVICE = ("good_usage", "bad_usage", "good_amount", "bad_amount", "loss", "good_shut_out", "bad_in")
"""What is summed for each service, over one cohort's users."""

BY_GROUP = ("good_users", "bad_users", "good_shut_out", "bad_in", "rows")
"""What is always summed for each group. `rows` counts rows of the table, whatever their weights."""

_ONES, _ONE_GROUP = frozen(np.empty(0)), frozen(np.empty(0, np.int64))  # As the compiled sums take them.


class Entry(NamedTuple):
    """One round. A cohort is the active returning users, or the newcomers."""

    by_service: Floats  # cohorts × services × BY_SERVICE
    by_group: Floats  # cohorts × groups × BY_GROUP
    further: dict[str, Floats]  # Each is cohorts × groups.
    flows: Floats  # From × to, with one more place for using no service.
    records: list[float]
    zero_loss: bool
    unconverged: int  # Fits since the last round.
    skipped: int


class Ledger:
    """`last` is the round before the first that it will record, if there is one."""

    def __init__(self, last: State | None = None) -> None:
        self.entries: list[Entry] = []
        self._last = None if last is None else _Earlier.of(last)

    def record(self, state: State) -> None:
        last, now = self._last, _Earlier.of(state)
        # Further tallies ask the user rule for welfare, which need not stand still.
        if last and now.repeats(last) and self.entries and not self.entries[-1].further:
            by_service, by_group, further, flows, *_ = self.entries[-1]
        else:
            by_service, by_group, further, flows = _tallies(state, last)
        unconverged = now.unconverged - (last.unconverged if last else 0)
        skipped = now.skipped - (last.skipped if last else 0)
        self.entries.append(
            Entry(by_service, by_group, further, flows, state.records, state.zero_loss, unconverged, skipped)
        )
        self._last = now


class _Earlier(NamedTuple):
    """As much of a round as the next entry needs. A whole state would keep much more alive."""

    usage: Floats
    active: Mask | None  # None unless the roster is the whole population.
    standing: object  # None unless the same users make the same choice from the same scores.
    unconverged: int
    skipped: int

    @classmethod
    def of(cls, state: State) -> "_Earlier":
        return cls(
            state.choice.usage,
            state.roster.active if state.roster.whole else None,
            None if state.market.movers else state.standing,
            sum([own.unconverged for own in state.services]),
            sum([own.skipped for own in state.services]),
        )

    def repeats(self, last: "_Earlier") -> bool:
        return self.standing is not None and self.standing is last.standing


def _tallies(state: State, last: _Earlier | None) -> tuple[Floats, Floats, dict[str, Floats], Floats]:
    """The first four parts of an `Entry`."""
    market, roster = state.market, state.roster
    people = market.population
    cohorts = [roster.active, frozen(~roster.pick(state.returning))] if market.holdout else [roster.active]
    amount = _ONES if people.amount is None else roster.pick(people.amount)
    weights = _ONES if people.weights is None else roster.pick(people.weights)
    codes = roster.pick(people.groups.codes) if people.groups else _ONE_GROUP
    approved, usage = state.approved.T, state.choice.usage.T
    by_service = np.zeros((len(cohorts), len(usage), len(BY_SERVICE)))
    gets_in = np.zeros(usage.shape, bool)

    def tally(j: int) -> None:
        loss = state.loss(j)
        for c, members in enumerate(cohorts):
            out = by_service[c, j]
            _sum(approved[j], usage[j], loss, roster.y, amount, weights, members, gets_in[j], out)

    jobs: list[Callable[[], Any]] = [partial(flows_between, last and last.usage, last and last.active, state)]
    jobs += [partial(tally, j) for j in range(len(usage))]
    flows, *_ = each(call, jobs, threads=market.worth_threads(len(roster)))
    inside = np.logical_or.reduce(gets_in)
    if not math.isfinite(by_service.sum()):
        raise InputError(f"Usage or loss is not finite in round {state.round}.")
    by_group = np.zeros((len(cohorts), len(people.groups.names) if people.groups else 1, len(BY_GROUP)))
    for c, members in enumerate(cohorts):
        _count(roster.y, weights, members, inside, codes, by_group[c])
    return by_service, by_group, further_tallies(state, inside, cohorts), flows


@jit
def _sum(
    approved: Mask,
    usage: Floats,
    loss: Floats,
    y: Floats,
    amount: Floats,
    weights: Floats,
    members: Mask,
    inside: Mask,
    out: Floats,
) -> None:
    """Add up one service's BY_SERVICE, and mark as `inside` the members that it approves or serves."""
    for start in range(0, len(y), BLOCK):
        stop = block_end(members, start, BLOCK)
        good_usage = bad_usage = good_amount = bad_amount = total_loss = good_shut_out = bad_in = 0.0
        for i in span(start, stop):
            good, bad = _as_good_and_bad(y, weights, members, i)
            used, size = usage[i], amount[i] if len(amount) else 1.0
            gets_in = np.float64(approved[i] | (used > 0))
            good_usage += good * used
            bad_usage += bad * used
            good_amount += good * used * size
            bad_amount += bad * used * size
            total_loss += (good + bad) * used * loss[i]
            good_shut_out += good * (1 - gets_in)
            bad_in += bad * gets_in
        for i in span(start, stop):
            inside[i] = approved[i] | (usage[i] > 0)
        sums = good_usage, bad_usage, good_amount, bad_amount, total_loss, good_shut_out, bad_in
        for k in range(len(sums)):
            out[k] += sums[k]


@jit
def _count(y: Floats, weights: Floats, members: Mask, inside: Mask, codes: Indices, out: Floats) -> None:
    """Add up each group's BY_GROUP. Without groups, a block of users is summed at a time, which is faster."""
    size = 1 if len(codes) else BLOCK
    for start in range(0, len(y), size):
        stop = block_end(members, start, size)
        good_users = bad_users = good_shut_out = bad_in = rows = 0.0
        for i in span(start, stop):
            good, bad = _as_good_and_bad(y, weights, members, i)
            good_users += good
            bad_users += bad
            good_shut_out += good * (1 - np.float64(inside[i]))
            bad_in += bad * np.float64(inside[i])
            rows += np.float64(members[i])
        sums = good_users, bad_users, good_shut_out, bad_in, rows
        for k in range(len(sums)):
            out[codes[start] if len(codes) else 0, k] += sums[k]


@jit_inner
def _as_good_and_bad(y: Floats, weights: Floats, members: Mask, i: int) -> tuple[float, float]:
    """How many good and bad members row i stands for. Arithmetic vectorises where branches would not."""
    weight = np.float64(members[i]) * (weights[i] if len(weights) else 1.0)
    good = weight * np.float64(y[i] > 0)
    return good, weight - good
