"""Retraining: what each service trains on, and the calls to its learner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import FLOOR, Context, Fit, Held
from strategic_usage.engine import checks
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.state import Position, ServiceState
from strategic_usage.rules.memory import blend
from strategic_usage.solvers.jit import BLOCK, block_end, jit, span
from strategic_usage.solvers.threads import each

_SAFE_SQUARES = 1e200  # Beyond this, or its inverse, squaring loses digits.


class _Problem(NamedTuple):
    held: Held
    size: int


def retrain(
    position: Position, services: Sequence[ServiceState], contexts: Sequence[Context]
) -> tuple[ServiceState, ...]:
    """The services with their next models. Equal problems are solved once, and the others side by side."""
    market, shared = position.market, dict[object, Held]()

    def problem(j: int) -> _Problem | None:
        """None if the learner is content, or has nobody to train on."""
        service, learner = market.services[j], market.learners[j]
        # A memory that several services share is rescaled once.
        key = j if service.keep_start else (services[j].held, learner.weighted and learner.scaled)
        held = shared.get(key) or shared.setdefault(key, training_rows(service, services[j]))
        if learner.keeps(services[j].fit, held.seen, contexts[j]):
            return None
        size = int(np.count_nonzero(held.seen))
        return _Problem(held, size) if size or learner.fits_nobody else None

    def solve(j: int) -> Fit:
        return train(position, problems[j].held, services[j].fit, contexts[j])

    due = [j for j, context in enumerate(contexts) if context.retrains]
    posed = each(problem, due, threads=market.worth_threads(len(position.archive)))
    problems = {j: own for j, own in zip(due, posed, strict=True) if own}
    leaders = _leaders(market, problems)
    distinct = [j for j in problems if leaders[j] == j]
    threads = market.worth_threads(position.archive.x.size) and not _are_light(position, problems)
    if threads:  # The largest first, to finish together.
        distinct.sort(key=lambda j: -problems[j].size)
    fits = dict(zip(distinct, each(solve, distinct, threads=threads), strict=True))
    retrained = list(services)
    for j, leader in leaders.items():
        own, fit = services[j], fits[leader]
        if leader != j and fit is services[leader].fit:  # The leader kept its own model, which is not ours.
            fit = solve(j)
        skipped, unconverged = fit is own.fit, fit is not own.fit and not fit.converged
        retrained[j] = ServiceState(
            fit, own.held, own.pending, own.start, own.unconverged + unconverged, own.skipped + skipped
        )
    return tuple(retrained)


def _are_light(position: Position, problems: dict[int, _Problem]) -> bool:
    """A linear model with weights reads only its own rows, which in a replay may be few of those on file."""
    market, rows = position.market, sum(problem.size for problem in problems.values())
    if not all(market.learners[j].linear and market.learners[j].weighted for j in problems):
        return False
    return not market.worth_threads(position.archive.x.shape[1] * rows // max(len(problems), 1))


def training_rows(service: Service, own: ServiceState) -> Held:
    """What the memory holds, with its weights rescaled, and then any starting rows that are kept."""
    held, seen, weights = own.held, own.held.seen, own.held.weights
    if weights is not None and service.learner.weighted and service.learner.scaled:
        weights = as_records(weights, seen)
    if service.keep_start and own.start:
        rows, start_weights = own.start
        seen, weights = seen.copy(), None if weights is None else weights.copy()
        seen[rows] = True
        if weights is not None:
            weights[rows] += start_weights
            frozen(weights)
    return held if seen is held.seen and weights is held.weights else Held(frozen(seen), weights, held.carry)


def as_records(weights: Floats, seen: Mask) -> Floats:
    """The weights, rescaled to add up to their effective number (Kish): only proportions then matter."""
    total, squares, negatives = _moments(weights, seen)
    if negatives or not math.isfinite(total):
        raise InputError("A memory's weights must be finite, and not negative.")
    if total and not 1 / _SAFE_SQUARES < squares < _SAFE_SQUARES:
        return as_records(frozen(blend(weights, 1 / max(total, FLOOR), weights, 0.0, seen)), seen)
    return frozen(blend(weights, total / squares if total else 0.0, weights, 0.0, seen))


def train(position: Position, held: Held, last: Fit | None, context: Context) -> Fit:
    """Fit a model. An error names the service and the round."""
    assert context.service is not None
    try:
        fit = position.market.learners[context.service].fit(held, last, context)
        return fit if last and fit is last else checks.fit(fit, context.x)
    except InputError as error:
        who = f"Service {position.market.names[context.service]}"
        when = "at its start" if last is None else f"in round {position.round}"
        cause = str(error)
        error.args = (f"{who} failed {when}: {cause[:1].lower()}{cause[1:]}",)
        raise


def _leaders(market: Market, problems: dict[int, _Problem]) -> dict[int, int]:
    """For each service with a problem to solve, the first with the same one."""

    def same_problem(j: int, k: int) -> bool:
        ours, theirs, a, b = market.services[j], market.services[k], problems[j].held, problems[k].held
        return (
            (a is b or _same_rows(a, b)) and ours.stakes == theirs.stakes and ours.learner == theirs.learner
        )

    leaders, by_size = dict(zip(problems, problems, strict=True)), dict[int, list[int]]()
    for j, problem in problems.items():
        if market.self_contained[j]:
            alike = by_size.setdefault(problem.size, [])
            leaders[j] = next((k for k in alike if same_problem(j, k)), j)
            if leaders[j] == j:
                alike.append(j)
    return leaders


def _same_rows(a: Held, b: Held) -> bool:
    unweighted = a.weights is None or b.weights is None
    return np.array_equal(a.seen, b.seen) and (unweighted or bool(np.all(a.weights == b.weights)))


@jit
def _moments(weights: Floats, seen: Mask) -> tuple[float, float, float]:
    """The sum of the remembered weights, the sum of their squares, and how many are negative."""
    total = squares = negatives = 0.0
    for start in range(0, len(seen), BLOCK):
        for i in span(start, block_end(seen, start, BLOCK)):
            weight = weights[i]
            weight = weight if seen[i] else 0.0
            total += weight
            squares += weight * weight
            negatives += 1.0 if weight < 0 else 0.0
    return total, squares, negatives
