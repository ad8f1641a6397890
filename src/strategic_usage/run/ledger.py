"""The totals of each round, and the figures that follow from them.

A share of nobody is NaN here, and null in frames and JSON.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES, NEWCOMER
from strategic_usage.core.parts import FLOOR
from strategic_usage.engine.market import Market
from strategic_usage.engine.state import State
from strategic_usage.solvers.jit import BLOCK, block_end, jit, jit_inner, span
from strategic_usage.solvers.threads import each

_BLOCK = 2048


def flows_between(before: Floats | None, were_active: Mask | None, state: State) -> Floats:
    """From × to, with a last place for no service. A user is split by their shares of usage before and after.

    Only users who are active in both rounds are followed, and so nobody in a replay.
    """
    after, roster, weights = state.choice.usage.T, state.roster, state.market.population.weights
    flows = np.zeros((len(after) + 1,) * 2)
    if before is None or were_active is None or not roster.whole:
        return flows
    followed = ((roster.y < 0) & were_active & roster.active).nonzero()[0]
    for start in range(0, len(followed), _BLOCK):
        users = followed[start : start + _BLOCK]
        sources = _shares(before.T, users)
        flows += (sources if weights is None else sources * weights[users]).dot(_shares(after, users).T)
    flows[-1, -1] = 0
    return flows


def _shares(usage: Floats, users: Indices) -> Floats:
    """(Services, and then none) × users."""
    shares = np.empty((len(usage) + 1, len(users)))
    _divide(usage, users, shares)
    return shares


@jit
def _divide(usage: Floats, users: Indices, shares: Floats) -> None:
    for k in span(0, len(users)):
        user, total = np.uint64(users[k]), 0.0
        for j in span(0, len(usage)):
            total += usage[j, user]
        scale = 1 / max(total, FLOOR)
        for j in span(0, len(usage)):
            shares[j, k] = usage[j, user] * scale
        shares[len(usage), k] = total == 0


def further_tallies(state: State, inside: Mask, cohorts: list[Mask]) -> dict[str, Floats]:
    """Each is cohorts × groups. `inside` says who gets in somewhere."""
    market, roster = state.market, state.roster
    groups, fights_back = market.population.groups, bool(market.gaming or market.comeback or market.dynamics)
    if not (groups or fights_back or market.shared_gates):
        return {}
    by_class: dict[str, Any] = {}  # Each is tallied for good users and for bad ones.
    if groups or fights_back:
        by_class |= _usage_and_welfare(state)
    if fights_back:
        effort = np.zeros(len(roster)) if roster.effort is None else roster.effort
        by_class |= {"changed": _has_changed(state), "effort": effort}
    good, bad = roster.y > 0, roster.y < 0
    values = {
        f"{who}_{name}": (among, v)
        for name, v in by_class.items()
        for who, among in (("good", good), ("bad", bad))
    }
    if fights_back:
        values |= {name: (bad & inside, who) for name, who in _ways_in(state, by_class["changed"]).items()}
    if market.shared_gates:
        values["good_blocked"] = good, (market.setup.approves(state.offers.own) & ~state.approved).any(axis=1)

    weights = roster.pick(market.population.weights)
    counted = [members if weights is None else members * weights for members in cohorts]

    def by_group(counts: Any) -> Any:
        return np.bincount(roster.pick(groups.codes), counts, len(groups.names)) if groups else [counts.sum()]

    return {
        name: np.array([by_group(among * members * value) for members in counted], np.float64)
        for name, (among, value) in values.items()
    }


def _usage_and_welfare(state: State) -> dict[str, Floats]:
    """Welfare is less the cost of changing features."""
    roster, usage = state.roster, state.choice.usage
    context = state.context(roster, state.chance())
    values = {"usage": usage.sum(axis=1)} if state.market.population.groups else {}
    if (welfare := state.market.choice.welfare(state.offers.final, usage, context)) is None:
        return values
    return values | {"welfare": welfare if roster.effort is None else welfare - roster.effort}


def _has_changed(state: State) -> Mask:
    """Whoever is not on file under their own row has changed, unless every application has a new row."""
    roster = state.roster
    if state.rows is None:
        return np.zeros(len(roster), bool)
    if state.archive.permanent:
        return state.rows != roster.person
    return (roster.x != roster.pick(state.everyone.x)).any(axis=1)


def _ways_in(state: State, changed: Mask) -> dict[str, Mask]:
    roster = state.roster
    disguised = _disguised(state, changed)
    renamed = (roster.identity != roster.pick(state.everyone.identity)) & ~disguised
    return {"bad_in_as_is": ~(disguised | renamed), "bad_in_disguised": disguised, "bad_in_renamed": renamed}


def _disguised(state: State, changed: Mask) -> Mask:
    """Who has changed features, and would be declined everywhere with their true ones."""
    roster = state.roster
    if roster.disguised is not None and not state.market.dynamics:  # The last part to act has told us.
        return roster.disguised
    if not changed.any():
        return changed
    as_they_are = state.offers_to(replace(roster, x=roster.pick(state.everyone.x)), state.chance())
    return changed & ~state.market.setup.approves(as_they_are.final).any(axis=1)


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


Named = dict[str, Floats]

_PREFIXES = ("", NEWCOMER)


@dataclass(frozen=True, eq=False)
class Tallies:
    """The sums of one scope: the market, its services or its groups.

    Attributes:
        names: Those of the services or groups; the market has one, which is empty.
        sums: Each is rounds × cohorts × names.
        records: Rounds × names, or None. Records belong to no cohort.
    """

    names: Sequence[str]
    sums: Named
    records: Floats | None

    def figures(self, shown: Mask | None = None) -> Named:
        """Every figure that these sums give, each rounds × names. They are NaN where not `shown`."""
        found = {}
        for figure in FIGURES.values():
            if (tally := self.sums.get(figure.tally or figure.name)) is not None:
                found[figure.name] = share(tally, self.sums[figure.over]) if figure.over else tally
        if "market_share" in found:  # A service of a market that nobody uses has none of it.
            found["market_share"] = np.nan_to_num(found["market_share"])
        if shown is not None:
            found = {name: np.where(shown, values, np.nan) for name, values in found.items()}
        cohorts = enumerate(_PREFIXES[: self.sums["rows"].shape[1]])
        named = {prefix + name: values[:, c] for c, prefix in cohorts for name, values in found.items()}
        return named if self.records is None else named | {"records": self.records}

    def map(self, change: Callable[[Floats], Floats]) -> "Tallies":
        """The tallies with `change` applied to every array, whose first axis is the round."""
        sums = {name: change(values) for name, values in self.sums.items()}
        return Tallies(self.names, sums, None if self.records is None else change(self.records))


def tallies_by_scope(entries: Sequence[Entry], market: Market) -> dict[str, Tallies]:
    """For the "market", each "service" and, if there are any, each "group"."""
    services = dict(
        zip(BY_SERVICE, np.moveaxis(np.array([e.by_service for e in entries]), -1, 0), strict=True)
    )
    groups = dict(zip(BY_GROUP, np.moveaxis(np.array([e.by_group for e in entries]), -1, 0), strict=True))
    groups |= {name: np.array([entry.further[name] for entry in entries]) for name in entries[0].further}
    records = np.array([entry.records for entry in entries])

    stakes = [service.stakes or market.stakes for service in market.services]
    gains, costs = np.array([(own.gain, own.cost) for own in stakes]).T
    services["profit"] = gains * services.pop("good_amount") - costs * services.pop("bad_amount")
    whole = {name: values.sum(axis=2, keepdims=True) for name, values in (services | groups).items()}
    whole["users"] = whole["good_users"] + whole["bad_users"]

    services["usage"] = services["good_usage"] + services["bad_usage"]
    shared = {name: whole[name] for name in ("good_users", "bad_users", "users", "rows")}
    shared["all_usage"] = whole["good_usage"] + whole["bad_usage"]
    services |= {name: values.repeat(len(stakes), axis=2) for name, values in shared.items()}
    scopes = {
        "market": Tallies([""], whole, records.sum(axis=1, keepdims=True)),
        "service": Tallies(market.names, services, records),
    }
    if market.population.groups:
        scopes["group"] = Tallies(market.population.groups.names, groups, None)
    return scopes


def share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
