"""What services see of a round, and what they then remember."""

from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.parts import Chance, Context, Held
from strategic_usage.core.sightings import Sighting, total_usage
from strategic_usage.engine import checks
from strategic_usage.engine.state import ServiceState, State
from strategic_usage.solvers.jit import BLOCK, block_end, jit, span
from strategic_usage.solvers.threads import each


def observe(state: State, chance: Chance) -> list[Floats]:
    """For each service, the usage that it sees of each of the roster's users."""
    market, roster = state.market, state.roster
    pooled = {peers: _pooled_usage(state, peers) for peers in set(market.peers)}
    weights, observed = roster.pick(market.population.weights), list[Floats]()
    for j, service in enumerate(market.services):
        if market.twins[j] != j:
            observed.append(observed[market.twins[j]])
            continue
        seen = frozen(roster.active.astype(np.float64)) if service.sees_everyone else pooled[market.peers[j]]
        if service.audit and not market.choice.audits_are_loans:
            drawn = chance.stream("audit", j).random(len(roster)) < service.audit
            seen = frozen(np.maximum(seen, drawn & roster.active & ~state.approved[:, j]))
        observed.append(seen if weights is None else frozen(seen * weights))
    return observed


def remember(state: State, observed: list[Floats], contexts: list[Context]) -> list[ServiceState]:
    """Each service, once its memory has taken in the labels that arrive in this round."""
    market, shared = state.market, dict[object, tuple[Held, tuple[Sighting, ...]]]()

    def take_in(j: int) -> tuple[Held, tuple[Sighting, ...]]:
        service, own, context = market.services[j], state.services[j], contexts[j]
        arrived, pending = observed[j], own.pending
        if service.delay or pending or state.rows is not None:
            queue = *pending, Sighting.of(observed[j], state.rows)
            due = len(queue) - service.delay  # More than one only when the delay has just been cut.
            arrived, pending = total_usage(queue[:due], len(state.archive)), queue[due:]
        held = service.memory.update(own.held, arrived, own.fit, context)
        return checks.held(service.memory, held, context), pending

    def update(j: int) -> ServiceState:
        own = state.services[j]
        key = market.twins[j], own.held, own.pending  # Twins with the same past go on sharing one memory.
        held, pending = shared.get(key) or shared.setdefault(key, take_in(j))
        return ServiceState(own.fit, held, pending, own.start, own.unconverged, own.skipped)

    return each(update, range(len(observed)), threads=market.worth_threads(len(state.archive)))


def update_gates(state: State, observed: list[Floats], chance: Chance) -> tuple[Any, ...]:
    return tuple(
        gate.update(carry, state.roster, observed, state.context(state.roster, chance))
        for gate, carry in zip(state.market.all_gates, state.gate_carries, strict=True)
    )


def _pooled_usage(state: State, peers: tuple[int, ...]) -> Floats:
    usage, active = state.choice.usage, state.roster.active
    total = usage[:, peers[0]]
    for j in peers[1:]:
        total = total + usage[:, j]
    everyone_is_active = active is state.returning and not state.market.holdout
    if everyone_is_active:
        return frozen(total)
    observed = np.zeros(len(total))
    _copy_where(active, frozen(total), observed)
    return frozen(observed)


@jit
def _copy_where(mask: Mask, values: Floats, out: Floats) -> None:
    for start in range(0, len(mask), BLOCK):
        for i in span(start, block_end(mask, start, BLOCK)):
            out[i] = values[i] * mask[i]
