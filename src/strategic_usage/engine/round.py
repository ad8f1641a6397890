"""The round: users choose, services remember, services retrain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from strategic_usage.core.arrays import Floats, as_floats, frozen
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import Choice
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.opening import hand_over, open_market
from strategic_usage.engine.starts import Sample
from strategic_usage.engine.state import Position, ServiceState, State, Streams
from strategic_usage.engine.training import remember, retrain


def play(market: Market, seed: int = 0) -> Iterator[State]:
    """The market's rounds from round 0 on, lazily and without end."""
    state = _choose(open_market(market, seed), None, {})
    while True:
        yield state
        state = step(market, state)


def step(market: Market, state: State) -> State:
    """The round after `state`. A market other than the state's own changes policy from here on."""
    if market is not state.market:
        state = hand_over(market, state)
    streams: Streams = {}
    pooled = {peers: _pooled_usage(state, peers) for peers in set(market.peers)}
    services = []
    for j, (service, own) in enumerate(zip(market.services, state.services, strict=True)):
        context = state.context(j, streams)
        observed = _with_audit(pooled[market.peers[j]], service, state, context)
        arrived, pending = _delayed(observed, own.pending, service.delay)
        held = remember(service.memory, own, arrived, context)
        fit = retrain(state, service.learner, own.training(service, held), own.fit, context)
        unconverged = own.unconverged + (fit is not own.fit and not fit.converged)
        services.append(ServiceState(fit, held, pending, own.start, unconverged))

    active, returning = state.active, state.returning
    if market.arrivals:
        active = market.arrivals.next(active, returning, state.context(None, streams))
    following = Position(market, state.seed, state.round + 1, tuple(services), returning, active, state.cache)
    return _choose(following, state, streams)


def fully_informed(state: State) -> State:
    """The yardstick: each of the market's learners, trained on everyone but the newcomers."""
    market, everyone = state.market, Sample(len(state.returning))
    distinct = {repr(learner): learner for learner in market.learners}.values()
    services = [Service(learner, start=everyone, name="yardstick") for learner in distinct]
    informed = replace(market, services=services, pools=(), arrivals=None)
    return _choose(open_market(informed, state.seed, state.returning), None, {})


def _pooled_usage(state: State, peers: tuple[int, ...]) -> Floats:
    usage = _total([state.usage[:, j] for j in peers])
    return frozen(usage * state.returning) if state.market.holdout else usage


def _with_audit(observed: Floats, service: Service, state: State, context: Context) -> Floats:
    if not service.audit:
        return observed
    declined = state.active & (state.scores[:, context.service] <= context.tolerance)
    audited = declined & (context.rng("audit").random(len(observed)) < service.audit)
    return frozen(np.maximum(observed, audited))


def _delayed(observed: Floats, pending: tuple[Floats, ...], delay: int) -> tuple[Floats, tuple[Floats, ...]]:
    """What reaches the memory now, and what is still on its way."""
    queue = *pending, observed
    due = len(queue) - delay  # More than one only when the delay has just been cut.
    return _total(queue[:due]), queue[due:]


def _total(arrays: Sequence[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else frozen(sum(arrays[1:], arrays[0]))


def _choose(position: Position, last: State | None, earlier: Streams) -> State:
    market = position.market
    if last and position.fits == last.fits:
        scores = last.scores
    else:  # Stored by service, so that each service's column is contiguous.
        scores = frozen(np.array([fit.scores for fit in position.fits])).T
    streams: Streams = {}
    choice = market.choice.choose(scores, last.choice if last else None, position.context(None, streams))
    check_type("What a user rule's `choose` returns", choice, Choice)
    usage = as_floats("Usage", np.transpose(choice.usage)).T
    if usage.shape != scores.shape or not usage.min() >= 0:
        raise InputError(f"{market.choice!r} must give a usage of 0 or more for each user and service.")
    return State(
        market,
        position.seed,
        position.round,
        position.services,
        position.returning,
        position.active,
        position.cache,
        scores=scores,
        choice=Choice(usage, choice.possible, choice.carry),
        random=bool(streams or earlier or (last and last.random)),
    )
