"""Moving a state to a market with other policies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.errors import InputError
from strategic_usage.core.sightings import NOBODY
from strategic_usage.engine.market import Market
from strategic_usage.engine.state import NEW_PART, State


def hand_over(market: Market, state: State) -> State:
    """The same models, memories and usage, in another market of the same users."""
    old, people = state.market, market.population
    same_people = people is old.population or (
        np.array_equal(people.y, old.population.y) and np.array_equal(people.x, old.population.x)
    )
    if not same_people or len(market.services) != len(old.services) or market.holdout != old.holdout:
        raise InputError(
            "A state can only move to a market with the same users, holdout and number of services."
        )
    if market.periods != old.periods or _active_share(market) != _active_share(old):
        raise InputError("A state can only move to a market with the same periods and share of active users.")
    services = tuple(
        own._replace(pending=own.pending + (NOBODY,) * (service.delay - len(own.pending)))
        for service, own in zip(market.services, state.services, strict=True)
    )
    return replace(
        state,
        market=market,
        services=services,
        standing=None,
        choice=state.choice
        if type(market.choice) is type(old.choice)
        else replace(state.choice, carry=NEW_PART),
        gate_carries=_carried_over(market.all_gates, old.all_gates, state.gate_carries, None),
        mover_carries=_carried_over(market.movers, old.movers, state.mover_carries, NEW_PART),
    )


def _carried_over(
    parts: Sequence[Any], old: Sequence[Any], carries: Sequence[Any], fresh: Any
) -> tuple[Any, ...]:
    """Each part takes the carry of the next old part of its own class."""
    left = [(type(part), carry) for part, carry in zip(old, carries, strict=True)]
    taken = []
    for part in parts:
        place = next((k for k, (kind, _) in enumerate(left) if kind is type(part)), None)
        taken.append(fresh if place is None else left.pop(place)[1])
    return tuple(taken)


def _active_share(market: Market) -> float:
    return getattr(market.arrivals, "share", 1.0)
