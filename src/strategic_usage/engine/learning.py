"""The services' half of a round: each observes its users, remembers them, and retrains."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import FLOOR, Chance, Context, Fit, Held, Memory
from strategic_usage.engine import checks
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.state import Observation, ServiceState, SoftLabels, State
from strategic_usage.solvers.jit import jit

_SAFE_SQUARES = 1e200  # Beyond this, or its inverse, squaring loses digits.
_ONE_EACH = frozen(np.empty(0))  # In place of sampling weights, for compiled code.


class Problem(NamedTuple):
    """What a service is about to train on."""

    held: Held
    size: int
    context: Context


def observe(state: State, chance: Chance) -> list[Floats]:
    """For each service, the usage that it sees of each of the roster's users."""
    market, active, usage = state.market, state.roster.active, state.choice.usage.T
    if np.count_nonzero(active) < len(active):
        usage = frozen(usage * active)
    observed = list(usage)
    if market.pools:
        pooled = {peers: frozen(sum(observed[j] for j in peers)) for peers in set(market.peers)}  # type: ignore[type-var]
        observed = [pooled[peers] for peers in market.peers]  # type: ignore[misc]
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

    def prepare(j: int) -> tuple[ServiceState, Problem | None]:
        service, context = market.services[j], state.context(j, chance)
        seen = (
            _with_declines(state, j, observed[j]) if service.infer else Observation(state.rows, observed[j])
        )
        own = _remember(service, state.services[j], seen, archive.permanent > 0, context)
        return own, _problem(service, own, context) if context.retrains else None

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
            skipped, unconverged = fit is own.fit, fit is not own.fit and not fit.converged
            services[j] = ServiceState(fit, *own[1:5], own.unconverged + unconverged, own.skipped + skipped)
    return tuple(services)


def train(market: Market, held: Held, last: Fit | None, context: Context) -> Fit:
    """Fit one service's model. An error names the service and the round."""
    assert context.service is not None
    try:
        fit = market.learners[context.service].fit(held, last, context)
        return fit if last and fit is last else checks.fit(fit, context.x)
    except InputError as error:
        when, cause = "at its start" if last is None else f"in round {context.round}", str(error)
        error.args = (
            f"Service {market.names[context.service]} failed {when}: {cause[:1].lower()}{cause[1:]}",
        )
        raise


def _remember(
    service: Service, own: ServiceState, seen: Observation, recurs: bool, context: Context
) -> ServiceState:
    """The service once it has queued what it has `seen`, and its memory has taken in the labels that are due.

    `recurs` says whether a record can be observed in several rounds.
    """
    queue = *own.pending, seen
    due = len(queue) - service.delay  # More than one only when the delay has just been cut.
    held, labels = _update(service.memory, own.held, queue[:due], own.fit, context), own.labels
    if service.infer or labels:
        labels = (_mean_labels if recurs else _only_labels)(service.memory, own, held, queue[:due], context)
    return ServiceState(own.fit, held, queue[due:], labels, *own[4:])


def _update(memory: Memory, held: Held, arrived: tuple[Observation, ...], fit: Fit, context: Context) -> Held:
    """Hand a memory the usage that has arrived, by record."""
    usage = arrived[0].by_record(len(context.y))
    for seen in arrived[1:]:
        usage = usage + seen.by_record(len(context.y))
    return checks.held(memory, memory.update(held, frozen(usage), fit, context), context)


def _with_declines(state: State, j: int, real: Floats) -> Observation:
    """What service j saw, and an inferred record of each active user whom it declined and did not see."""
    market, setup = state.market, state.market.setup
    inferred = state.roster.active & ~state.approved[:, j] & (real == 0)
    if setup.shared_gates:
        inferred &= state.admitted()[:, j]
    # The usage that it would have seen, its pool's included, had every service approved the user alike.
    sizes = setup.sizes if setup.valuation and setup.valuation.by_size else [1.0] * len(setup.sizes)
    share = (
        sum(sizes[k] for k in market.peers[j])
        / sum(sizes)
        * (setup.valuation.copies if setup.valuation else 1)
    )
    log_odds = state.offers.raw[:, j] + setup.typical_stakes[j].log_odds
    chance = 1 / (1 + np.exp(-log_odds.clip(-700, None)))
    return Observation(
        state.rows, real + inferred * (market.services[j].infer * share), inferred, chance * inferred
    )


def _only_labels(
    _: Memory, own: ServiceState, held: Held, arrived: tuple[Observation, ...], context: Context
) -> SoftLabels:
    """Each record's label, where it is observed only once, as in a replay."""
    y = own.labels.y.copy() if own.labels else context.y * own.held.seen
    for seen in arrived:
        rows, was_seen = seen.records, seen.usage > 0
        y[rows] = context.y[rows]
        if seen.inferred is not None and seen.chance is not None:
            y[rows[seen.inferred[was_seen]]] = 2 * seen.chance[seen.inferred] - 1
    return SoftLabels(frozen(y))


def _mean_labels(
    memory: Memory, own: ServiceState, held: Held, arrived: tuple[Observation, ...], context: Context
) -> SoftLabels:
    """Each record's label as the mean of its observations, real and inferred, as the memory weighs them.

    Only the memory knows those weights, so it is played twice more, on parts of the usage.
    """

    def part(before: Held | None, *, good: bool) -> Held:
        parts = tuple(
            seen
            if seen.inferred is None or seen.chance is None
            else Observation(seen.rows, seen.usage * np.where(seen.inferred, seen.chance * good, 1))
            for seen in arrived
        )
        return _update(memory, before or own.held, parts, own.fit, context)

    _, *before = own.labels or (None, None, None)
    real, real_or_good = part(before[0], good=False), part(before[1], good=True)
    assert held.weights is not None and real.weights is not None and real_or_good.weights is not None
    good = real.weights * (context.y > 0) + (real_or_good.weights - real.weights)
    y = np.where(held.seen, 2 * good / np.maximum(held.weights, FLOOR) - 1, 0.0)
    seen = arrived[0]
    if len(arrived) == 1 and seen.inferred is not None and seen.chance is not None:
        rows = seen.inferred.nonzero()[0] if seen.rows is None else seen.rows[seen.inferred]
        first = (held.seen & ~own.held.seen)[rows] & (np.bincount(rows)[rows] == 1)
        if not np.allclose(y[rows[first]], 2 * seen.chance[seen.inferred][first] - 1, atol=1e-6):
            raise InputError(
                f"{type(memory).__name__}'s weights are not in proportion to usage, so it cannot average a "
                "user's inferred labels over the rounds. Use it without `infer`, or in a replay."
            )
    return SoftLabels(frozen(y.clip(-1, 1)), real, real_or_good)


def _problem(service: Service, own: ServiceState, context: Context) -> Problem | None:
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
    if own.start:
        rows, start_weights = own.start
        seen = seen.copy()
        seen[rows] = True
        if weights is not None:
            if y is not None:
                y = y.copy()
                y[rows] = (weights[rows] * y[rows] + start_weights * context.y[rows]) / (
                    weights[rows] + start_weights
                )
            weights = weights.copy()
            weights[rows] += start_weights
            frozen(weights)
    if y is not None:
        context = replace(context, y=frozen(y))
    if learner.keeps(own.fit, frozen(seen), context):
        return None
    size = int(np.count_nonzero(seen))
    return (
        Problem(Held(seen, weights, held.carry, held.per_record), size, context)
        if size or learner.fits_nobody
        else None
    )


def as_records(weights: Floats, seen: Mask, counts: Floats | None = None) -> Floats:
    """The weights, rescaled to add up to their effective number (Kish), so that only proportions matter.

    A row that stands for n users counts as n rows: it gets n·A·Σ(n·A) / Σ(n·A²), for a weight A.
    """
    total, squares, negatives = _moments(weights, seen, _ONE_EACH if counts is None else counts)
    if negatives or not math.isfinite(total):
        raise InputError("A memory's weights must be finite, and not negative.")
    if total and not 1 / _SAFE_SQUARES < squares < _SAFE_SQUARES:
        return as_records(frozen(weights / weights[seen].max()), seen, counts)
    scaled = np.empty(len(seen))
    _scale(
        weights if counts is None else frozen(weights * counts),
        total / squares if total else 0.0,
        seen,
        scaled,
    )
    return frozen(scaled)


def _leaders(market: Market, problems: dict[int, Problem]) -> dict[int, int]:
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
