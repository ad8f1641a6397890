"""A market's first position, and the hand-over of a state to a market with other policies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.answers import Fit, Held
from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.context import random_stream
from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.roster import Roster
from strategic_usage.core.sightings import NOBODY
from strategic_usage.core.threads import each
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.filing import rebound
from strategic_usage.engine.market import Market
from strategic_usage.engine.newcomers import draw_returning
from strategic_usage.engine.starts import Rows, Sample
from strategic_usage.engine.state import NEW_PART, Position, ServiceState, State
from strategic_usage.engine.training import as_records, train
from strategic_usage.learners.models import LinearModel

Start = tuple[Indices, Floats]

_FIRST_ROOM = 509  # A large, odd size, so that no other array in a carry is mistaken for one over the rows.


def open_market(market: Market, seed: int, returning: Mask | None = None) -> Position:
    check_count("The seed", seed, 0)
    if seed >= 2**63:
        raise InputError(f"The seed must be below 2**63, not {seed}.")
    market.check_size(rounds=1)
    everyone = Roster.of(market.population)
    if returning is None:
        given = [row for s in market.services if isinstance(s.start, Rows) for row in s.start.indices]
        returning = draw_returning(everyone, market.holdout, given, seed)
    empty = Position(
        market=market,
        seed=seed,
        round=0,
        services=(),
        archive=Archive.of(everyone),
        everyone=everyone if returning is everyone.active else replace(everyone, active=returning),
        gate_carries=(None,) * len(market.own_gates + market.shared_gates),
    )
    starts = _starts(empty)
    threads = market.periods is None and market.worth_threads(market.population.x.size)
    fits = each(lambda j: _first_fit(empty, j, starts[j]), range(len(starts)), threads=threads)
    archive = empty.archive
    if market.periods is not None:
        archive, starts = _kept_rows_only(market, starts)
        fits = [rebound(fit, archive) for fit in fits]
    nobody, nothing = frozen(np.zeros(len(archive), bool)), frozen(np.zeros(len(archive)))
    services = tuple(
        ServiceState(
            fit,
            Held(nobody, nothing if service.learner.weighted else None),
            pending=(NOBODY,) * service.delay,
            start=start,
            unconverged=int(not fit.converged),
        )
        for service, fit, start in zip(market.services, fits, starts, strict=True)
    )
    return replace(empty, services=services, archive=archive)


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
    gates, old_gates = (m.own_gates + m.shared_gates for m in (market, old))
    return replace(
        state,
        market=market,
        services=services,
        choice=state.choice
        if type(market.choice) is type(old.choice)
        else replace(state.choice, carry=NEW_PART),
        gate_carries=_carried_over(gates, old_gates, state.gate_carries, None),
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


def _starts(position: Position) -> list[Start | None]:
    """The rows and weights of each service's first model; None where it starts from a given one."""
    market, everyone = position.market, position.everyone
    classes: list[Indices] = []
    starts: list[Start | None] = []
    for j, service in enumerate(market.services):
        start = service.start
        if start is None and market.periods is None:
            start = Sample(50 if service.learner.weighted else 1)
        if isinstance(start, Sample):
            classes = classes or [np.flatnonzero(everyone.active & (everyone.y == y)) for y in (1, -1)]
            rows, weights = start.draw(classes, random_stream(position.seed, "start", j))
        elif isinstance(start, Rows):
            rows, weights = np.array(start.indices), np.ones(len(start.indices))
        else:
            starts.append(None)
            continue
        if market.population.weights is not None:
            weights = as_records(frozen(weights * market.population.weights[rows]), frozen(rows >= 0))
        starts.append((rows, weights))
    return starts


def _first_fit(position: Position, j: int, start: Start | None) -> Fit:
    service, x = position.market.services[j], position.archive.x
    if start is None:
        approves_everyone = LinearModel(np.zeros(x.shape[1]), 1.0)
        return Fit(approves_everyone if service.first_model is None else service.first_model, x=x)
    weights = np.zeros(len(x))
    weights[start[0]] = start[1]
    held = Held(frozen(weights > 0), frozen(weights) if service.learner.weighted else None)
    fit = train(position, held, None, position.context(j, position.chance()))
    # The starting rows are not remembered, so they are no support.
    return Fit(fit.model, fit.known_scores, None, fit.warm, fit.converged, fit.carry, x=x)


def _kept_rows_only(market: Market, starts: list[Start | None]) -> tuple[Archive, list[Start | None]]:
    """A replay files its users as they apply, so its archive begins with just the kept starting rows."""
    kept = [
        start if service.keep_start else None for service, start in zip(market.services, starts, strict=True)
    ]
    person = np.unique(np.concatenate([NOBODY.rows, *(start[0] for start in kept if start)]))
    archive = Archive.of(Roster.of(market.population, person), reserve=len(market.population) * 3 // 2)
    archive = archive.with_room(_FIRST_ROOM, person >= 0)
    return archive, [start and (person.searchsorted(start[0]), start[1]) for start in kept]
