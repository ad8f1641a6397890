"""The totals of each round, taken as it is played, and the figures that follow from them.

`core/figures.py` defines the figures. A share of nobody is NaN here, and null in frames and JSON.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import NO_ROWS, ONE_EACH, Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES, NEWCOMER
from strategic_usage.core.parts import FLOOR, Choice
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Repeats
from strategic_usage.engine.round import step
from strategic_usage.engine.state import State
from strategic_usage.solvers.jit import jit, jit_inner, span

BY_SERVICE = ("good_usage", "bad_usage", "good_amount", "bad_amount", "loss", "good_shut_out", "bad_in")
"""What is summed for each service, over one cohort's users."""

BY_GROUP = ("good_users", "bad_users", "good_shut_out", "bad_in", "rows")
"""What is always summed for each group. `rows` counts rows of the table, whatever their weights."""

Named = dict[str, Floats]

_PREFIXES = ("", NEWCOMER)
_BLOCK = 2048


class Entry(NamedTuple):
    """One round's totals. A cohort is the active returning users, or the newcomers."""

    by_service: Floats  # cohorts × services × BY_SERVICE
    by_group: Floats  # cohorts × groups × BY_GROUP
    further: Named  # Each is cohorts × groups.
    flows: Floats  # From × to, with one more place for using no service.
    records: list[float]
    zero_loss: bool
    unconverged: int  # Fits since the last round.
    skipped: int


class Ledger:
    """Takes an `Entry` for each round in turn. `last` is the round before the first, if there is one."""

    def __init__(self, last: State | None = None) -> None:
        self.entries: list[Entry] = []
        # Of the last round, only what the next entry needs: a whole state would keep much more alive.
        self._choice, self._stood = Choice(np.empty((0, 0))), False
        self._active: Mask | None = None
        self._unconverged = self._skipped = 0
        if last:
            self._move_on(last)

    def record(self, state: State) -> None:
        stands = state.choice is self._choice and state.roster.active is self._active
        # Flows look one round back, so the totals repeat once the same choice has stood twice.
        repeats = stands and self._stood and not state.market.movers
        totals, self._stood = self.entries[-1][:4] if repeats else self._totals(state), stands
        self.entries.append(Entry(*totals, state.records, state.zero_loss, *self._move_on(state)))

    def _totals(self, state: State) -> tuple[Floats, Floats, Named, Floats]:
        roster, people = state.roster, state.market.population
        cohorts = [roster.active]
        if state.market.holdout:
            cohorts.append(frozen(~roster.pick(state.returning)))
        amount = ONE_EACH if people.at_stake is None else roster.pick(people.at_stake)
        weights = ONE_EACH if people.weights is None else roster.pick(people.weights)
        codes = roster.pick(people.groups.codes) if people.groups else NO_ROWS
        approved, usage = state.approved.T, state.choice.usage.T
        inside = np.logical_or.reduce(approved)
        by_service = np.empty((len(cohorts), len(usage), len(BY_SERVICE)))
        by_group = np.zeros((len(cohorts), len(people.groups.names) if people.groups else 1, len(BY_GROUP)))
        for c, members in enumerate(cohorts):
            out = by_service[c]
            if not math.isfinite(
                _sum(approved, usage, state.losses, roster.y, amount, weights, members, out)
            ):
                raise InputError(f"Usage or loss is not finite in round {state.round}.")
            _count(roster.y, weights, members, inside, codes, by_group[c])
        flows = np.zeros((len(usage) + 1,) * 2)
        if self._active is not None and roster.whole:  # Nobody is followed through a replay.
            followed = (roster.y < 0) & self._active & roster.active
            _add_flows(self._choice.usage.T, usage, followed, weights, flows)
        return by_service, by_group, _further_tallies(state, inside, cohorts), flows

    def _move_on(self, state: State) -> tuple[int, int]:
        """Make this the last round, and count its unconverged and skipped fits."""
        unconverged, skipped = -self._unconverged, -self._skipped
        for own in state.services:
            unconverged += own.unconverged
            skipped += own.skipped
        self._unconverged += unconverged
        self._skipped += skipped
        self._choice, self._active = state.choice, state.roster.active if state.roster.whole else None
        return unconverged, skipped


class AllRounds(NamedTuple):
    """Every round of a run, with repeats stored once: round t has the entry `entries[places[t]]`."""

    entries: Sequence[Entry]
    places: Indices


def all_rounds(entries: Sequence[Entry], state: State, period: int, rounds: int) -> AllRounds:
    """The entries of every round asked for, with those that a run skipped because its outcome was proved.

    It plays on from `state` until that repeats, which a `period` above 0 says that it has already. No model
    changes after a proof of zero loss, so these rounds are cheap.
    """
    ledger, repeats = Ledger(state), Repeats(state)
    while not period and state.round + 1 < rounds:
        if repeats.is_proof and not state.random:
            repeats.see(state)
            if period := repeats.period:
                break
        state = step(state.market, state)
        ledger.record(state)
    known, places = [*entries, *ledger.entries], np.arange(rounds)
    if period:  # An entry follows from the state before it, so the last `period` of them come round for ever.
        places[len(known) :] = len(known) - period + (places[len(known) :] - len(known)) % period
    return AllRounds(known, places)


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

    stakes = market.setup.stakes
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


def _further_tallies(state: State, inside: Mask, cohorts: list[Mask]) -> Named:
    """The tallies that only some markets have: usage and welfare by group, and how users fight back.

    Each is cohorts × groups. `inside` says who is approved somewhere.
    """
    market, roster = state.market, state.roster
    groups, fights_back = market.population.groups, bool(market.gaming or market.comeback or market.dynamics)
    if not (groups or fights_back or market.setup.shared_gates):
        return {}
    by_class: dict[str, Any] = {}  # Each is tallied for good users and for bad ones.
    effort = np.zeros(len(roster)) if roster.effort is None else roster.effort
    if groups:
        by_class["usage"] = state.choice.usage.sum(axis=1)
    if groups or fights_back:
        welfare = market.choice.welfare(state.offers.final, state.choice.usage, state.context(roster))
        if welfare is not None:
            by_class["welfare"] = welfare - effort
    if fights_back:
        by_class |= {"changed": _has_changed(state), "effort": effort}
    good, bad = roster.y > 0, roster.y < 0
    values = {
        f"{who}_{name}": among * value
        for name, value in by_class.items()
        for who, among in (("good", good), ("bad", bad))
    }
    if fights_back:
        disguised = _is_disguised(state, by_class["changed"])
        renamed = (roster.identity != roster.pick(state.everyone.identity)) & ~disguised
        ways_in = {"as_is": ~(disguised | renamed), "disguised": disguised, "renamed": renamed}
        values |= {f"bad_in_{way}": bad & inside & who for way, who in ways_in.items()}
    if market.setup.shared_gates:
        values["good_blocked"] = good & (market.setup.approves(state.offers.own) & ~state.approved).any(
            axis=1
        )

    weights, codes = roster.pick(market.population.weights), roster.pick(groups and groups.codes)
    counted = [members if weights is None else members * weights for members in cohorts]

    def by_group(counts: Any) -> Any:
        return np.bincount(codes, counts, len(groups.names)) if groups else [counts.sum()]

    return {
        name: np.array([by_group(members * value) for members in counted], np.float64)
        for name, value in values.items()
    }


def _has_changed(state: State) -> Mask:
    """Who presents other features than their true ones."""
    roster = state.roster
    if state.rows is None:
        return np.zeros(len(roster), bool)
    if state.archive.permanent:  # Then true features are on file under the user's own row.
        return state.rows != roster.person
    return Archive.of(state.everyone).find(roster, None) < 0


def _is_disguised(state: State, changed: Mask) -> Mask:
    """Who has changed features, and would be declined everywhere with their true ones."""
    roster = state.roster
    if roster.disguised is not None and not state.market.dynamics:  # The last part to act has told us.
        return roster.disguised
    if not changed.any():
        return changed
    as_they_are = state.context(roster).offers(replace(roster, x=roster.pick(state.everyone.x)))
    return changed & ~state.market.setup.approves(as_they_are.final).any(axis=1)


@jit
def _sum(
    approved: Mask,
    usage: Floats,
    losses: Floats,
    y: Floats,
    amount: Floats,
    weights: Floats,
    members: Mask,
    out: Floats,
) -> float:
    """Add up each service's BY_SERVICE into `out`. The result is finite if they all are."""
    total = 0.0
    for j in range(len(usage)):
        good_usage = bad_usage = good_amount = bad_amount = loss = good_shut_out = bad_in = 0.0
        for i in span(0, len(y)):
            good, bad = _as_good_and_bad(y, weights, members, i)
            used, size, gets_in = usage[j, i], amount[i] if len(amount) else 1.0, np.float64(approved[j, i])
            good_usage += good * used
            bad_usage += bad * used
            good_amount += good * used * size
            bad_amount += bad * used * size
            loss += (good + bad) * used * losses[j, i]
            good_shut_out += good * (1 - gets_in)
            bad_in += bad * gets_in
        sums = good_usage, bad_usage, good_amount, bad_amount, loss, good_shut_out, bad_in
        for k in range(len(sums)):
            out[j, k] = sums[k]
            total += sums[k]
    return total


@jit
def _count(y: Floats, weights: Floats, members: Mask, inside: Mask, codes: Indices, out: Floats) -> None:
    """Add up each group's BY_GROUP. Without groups, a block of users is summed at a time, which is faster."""
    size = 1 if len(codes) else _BLOCK
    for start in range(0, len(y), size):
        good_users = bad_users = good_shut_out = bad_in = rows = 0.0
        for i in span(start, min(start + size, len(y))):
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


@jit
def _add_flows(before: Floats, after: Floats, followed: Mask, weights: Floats, flows: Floats) -> None:
    """Add up how these users moved between services, each split by their shares of usage in both rounds."""
    none = len(after)
    targets = np.empty(none + 1)
    for i in followed.nonzero()[0]:
        was = now = 0.0
        for j in span(0, none):
            was += before[j, i]
            now += after[j, i]
        if was + now == 0:
            continue
        weight = weights[i] if len(weights) else 1.0
        for k in span(0, none):
            targets[k] = after[k, i] / max(now, FLOOR)
        targets[none] = now == 0
        for j in range(none + 1):
            share = np.float64(was == 0) if j == none else before[j, i] / max(was, FLOOR)
            for k in span(0, none + 1 if share else 0):
                flows[j, k] += weight * share * targets[k]
