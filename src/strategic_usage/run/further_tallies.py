"""Tallies that only some markets have: usage and welfare by group, and how users fight back."""

from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.engine.state import State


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
