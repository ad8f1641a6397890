"""The services' half of a round: each observes its users, remembers them, and retrains."""

import math
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import ONE_EACH, Floats, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import FLOOR, Chance, Context, Fit, Held
from strategic_usage.engine import checks
from strategic_usage.engine.inference import mean_labels, single_labels, with_declines
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.state import Observation, ServiceState, State
from strategic_usage.solvers.jit import jit

_SAFE_SQUARES = 1e200  # Beyond this, or its inverse, squaring loses digits.


class TrainingSet(NamedTuple):
    """What a service is about to train on."""

    held: Held
    size: int
    context: Context


def observe(state: State, chance: Chance) -> list[Floats]:
    """For each service, the usage that it sees of each of the roster's users."""
    market, active, usage = state.market, state.roster.active, state.choice.usage.T
    if np.count_nonzero(active) < len(active):
        usage = frozen(usage * active.astype(np.float64))
    observed = list(usage)
    if market.pools:
        pooled = {peers: frozen(reduce(add, (usage[j] for j in peers))) for peers in set(market.peers)}
        observed = [pooled[peers] for peers in market.peers]
    for j, service in enumerate(market.services):
        if service.sees_everyone:
            observed[j] = frozen(active.astype(np.float64))
        if service.audit and not market.choice.audits_are_loans:
            drawn = chance.stream("audit", j).random(len(active)) < service.audit
            observed[j] = frozen(np.maximum(observed[j], drawn & active & ~state.approved[:, j]))
    return observed


def learn(state: State, observed: list[Floats], chance: Chance) -> tuple[ServiceState, ...]:
    """Every service after it has remembered and retrained. Equal problems are solved once."""
    market, archive = state.market, state.archive

    def prepare(j: int) -> tuple[ServiceState, TrainingSet | None]:
        context = state.context(j, chance)
        own = _remember(state, j, observed[j], context)
        return own, _training_set(market.services[j], own, context) if context.retrains else None

    def solve(j: int) -> Fit:
        return train(market, problems[j].held, services[j].fit, problems[j].context)

    prepared = market.setup.side_by_side(prepare, range(len(observed)), len(archive.y))
    services = [own for own, _ in prepared]
    if problems := {j: problem for j, (_, problem) in enumerate(prepared) if problem}:
        leaders = _leaders(market, problems)
        distinct = sorted(set(leaders.values()), key=lambda j: (-problems[j].size, j))  # To finish together.
        fits = dict(zip(distinct, market.setup.side_by_side(solve, distinct, archive.x.size), strict=True))
        for j, leader in leaders.items():
            own, fit = services[j], fits[leader]
            if leader != j and fit is state.fits[leader]:  # The leader kept its own model, which is not ours.
                fit = solve(j)
            if fit is own.fit:
                services[j] = own._replace(skipped=own.skipped + 1)
            else:
                services[j] = own._replace(fit=fit, unconverged=own.unconverged + (not fit.converged))
    return tuple(services)


def train(market: Market, held: Held, last: Fit | None, context: Context) -> Fit:
    """Fit one service's model. An error names the service and the round."""
    assert context.service is not None
    try:
        fit = (learner := market.learners[context.service]).fit(held, last, context)
        return fit if last and fit is last else checks.fit(learner, fit, context.x)
    except InputError as error:
        when, cause = "at its start" if last is None else f"in round {context.round}", str(error)
        name = market.names[context.service]
        error.args = (f"Service {name} failed {when}: {cause[:1].lower()}{cause[1:]}",)
        raise


def _remember(state: State, j: int, observed: Floats, context: Context) -> ServiceState:
    """Service j once it has queued what it observed, and its memory has taken in the labels that are due."""
    service, own = state.market.services[j], state.services[j]

    def update(held: Held, arrived: tuple[Observation, ...], context: Context) -> Held:
        usage = arrived[0].by_record(len(context.y))
        for seen in arrived[1:]:  # Several arrive only when the delay has just been cut.
            usage = usage + seen.by_record(len(context.y))
        answer = service.memory.update(held, frozen(usage), own.fit, context)
        return checks.held(service.memory, answer, context)

    seen = with_declines(state, j, observed) if service.infer else Observation(state.rows, observed)
    queue = *own.pending, seen
    due = len(queue) - service.delay
    held, labels = update(own.held, queue[:due], context), own.labels
    if (service.infer or labels) and state.archive.permanent:
        # A fresh context for each further update, so that it draws the same random numbers as the first.
        labels = mean_labels(own, queue[:due], context.y, held, lambda h, a: update(h, a, state.context(j)))
    elif service.infer or labels:
        labels = single_labels(own, queue[:due], context.y)
    return ServiceState(own.fit, held, queue[due:], labels, own.start, own.unconverged, own.skipped)


def _training_set(service: Service, own: ServiceState, context: Context) -> TrainingSet | None:
    """What the service trains on; None if its learner is content, or has nobody to train on."""
    learner, held, y = service.learner, own.held, own.labels.y if own.labels else None
    seen, weights = held.seen, held.weights
    if weights is not None and learner.weighted:
        counts = context.setup.population.weights
        counts = None if counts is None else frozen(counts[context.person])
        if learner.scaled:
            weights = as_records(weights, seen, counts)
        elif counts is not None:
            weights = frozen(weights * counts)
    if service.keep_start and own.start:
        kept = np.bincount(*own.start, len(seen))
        seen = seen | (kept > 0)
        if weights is not None:
            weights = frozen(weights + kept)
            if y is not None:  # Starting rows have their true labels.
                y = np.where(kept > 0, context.y + (y - context.y) * (1 - kept / weights.clip(FLOOR)), y)
    if y is not None:
        context = replace(context, y=frozen(y))
    if learner.keeps(own.fit, frozen(seen), context):
        return None
    if not (size := int(np.count_nonzero(seen))) and not learner.fits_nobody:
        return None
    return TrainingSet(Held(seen, weights, held.carry, held.per_record), size, context)


def as_records(weights: Floats, seen: Mask, counts: Floats | None = None) -> Floats:
    """The weights, rescaled to add up to their effective number (Kish), so that only proportions matter.

    A row that stands for n users counts as n rows: it gets n·A·Σ(n·A) / Σ(n·A²), for a weight A.
    """
    total, squares, negatives = _moments(weights, seen, ONE_EACH if counts is None else counts)
    if negatives or not math.isfinite(total):
        raise InputError("A memory's weights must be finite, and not negative.")
    if total and not 1 / _SAFE_SQUARES < squares < _SAFE_SQUARES:
        return as_records(frozen(weights / weights[seen].max()), seen, counts)
    factor, scaled = total / squares if total else 0.0, np.empty(len(seen))
    _scale(weights if counts is None else frozen(weights * counts), factor, seen, scaled)
    return frozen(scaled)


def _leaders(market: Market, problems: dict[int, TrainingSet]) -> dict[int, int]:
    """For each service with a problem to solve, the first with the same one."""

    def same(j: int, k: int) -> bool:
        (a, size, ours), (b, other_size, theirs) = problems[j], problems[k]
        return (
            size == other_size
            and ours.stakes == theirs.stakes
            and market.learners[j] == market.learners[k]
            and np.array_equal(a.seen, b.seen)
            and (a.weights is None or b.weights is None or np.array_equal(a.weights, b.weights))
            and (ours.y is theirs.y or np.array_equal(ours.y, theirs.y))
        )

    leaders, firsts = dict[int, int](), list[int]()
    for j in problems:
        leaders[j] = next((k for k in firsts if same(j, k)), j)
        if leaders[j] == j and market.learners[j].self_contained:
            firsts.append(j)
    return leaders


@jit
def _moments(weights: Floats, seen: Mask, counts: Floats) -> tuple[float, float, float]:
    """The sum of the remembered weights, the sum of their squares, and how many are negative."""
    total = squares = negatives = 0.0
    for i in range(len(seen)):
        weight, count = weights[i], counts[i] if len(counts) else 1.0
        weight = weight if seen[i] else 0.0
        total += count * weight
        squares += count * weight * weight
        negatives += 1.0 if weight < 0 else 0.0
    return total, squares, negatives


@jit
def _scale(weights: Floats, factor: float, seen: Mask, scaled: Floats) -> None:
    for i in range(len(seen)):
        weight = max(factor * weights[i], FLOOR)
        scaled[i] = weight if seen[i] else 0.0
