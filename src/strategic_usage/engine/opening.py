"""A market's first position, and the hand-over of a state to a market with other policies."""

from dataclasses import replace

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.context import random_stream
from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.parts import Fit, Held
from strategic_usage.engine.market import Market
from strategic_usage.engine.starts import Rows, Sample
from strategic_usage.engine.state import Position, ServiceState, State
from strategic_usage.engine.training import checked, train
from strategic_usage.rules.arrivals import draw_returning


def open_market(market: Market, seed: int, returning: Mask | None = None) -> Position:
    check_count("The seed", seed, 0)
    market.check_fits(rounds=1)
    people = market.population
    if returning is None:
        given = [row for s in market.services if isinstance(s.start, Rows) for row in s.start.indices]
        returning = draw_returning(people.y, market.holdout, given, seed)
    empty = Position(market, seed, 0, (), returning, _first_active(market, returning, seed), {})
    classes = list[Indices]()
    nobody, nothing = frozen(np.zeros(len(people), bool)), frozen(np.zeros(len(people)))

    services = []
    for j, service in enumerate(market.services):
        weighted, start = service.learner.weighted, None
        if (model := service.first_model) is not None:
            fit = checked(Fit(model, model.decision_function(people.x)), len(people))
        else:
            if isinstance(service.start, Rows):
                start = np.array(service.start.indices), np.ones(len(service.start.indices))
            else:
                sample = service.start if isinstance(service.start, Sample) else Sample(50 if weighted else 1)
                classes = classes or [np.flatnonzero(returning & (people.y == y)) for y in (1, -1)]
                start = sample.draw(classes, random_stream(seed, "start", j))
            fit = train(
                empty, service.learner, _holding(start, len(people), weighted), None, empty.context(j, {})
            )
            fit = Fit(fit.model, fit.scores, None, fit.warm, fit.converged)  # Its support is not remembered.
        held = Held(nobody, nothing if weighted else None)
        services.append(ServiceState(fit, held, (nothing,) * service.delay, start, int(not fit.converged)))
    return Position(market, seed, 0, tuple(services), returning, empty.active, empty.cache)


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
    if _active_share(market) != _active_share(old):
        raise InputError("A state can only move to a market with the same share of active users.")
    services = []
    for service, own in zip(market.services, state.services, strict=True):
        wait = (frozen(np.zeros(len(people))),) * (service.delay - len(own.pending))
        services.append(own._replace(pending=own.pending + wait))
    return replace(state, market=market, services=tuple(services))


def _active_share(market: Market) -> float:
    return market.arrivals.share if market.arrivals else 1.0


def _first_active(market: Market, returning: Mask, seed: int) -> Mask:
    return market.arrivals.first(returning, seed) if market.arrivals else returning


def _holding(start: tuple[Indices, Floats], users: int, weighted: bool) -> Held:
    rows, weights = start
    seen = np.zeros(users, bool)
    seen[rows] = True
    return Held(
        frozen(seen), frozen(np.bincount(rows, weights, users).astype(np.float64)) if weighted else None
    )
