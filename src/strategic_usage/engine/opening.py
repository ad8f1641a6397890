"""A market's first position: who is held out, and each service's first model."""

from dataclasses import replace

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.parts import Fit, Held, random_stream
from strategic_usage.core.roster import Roster
from strategic_usage.core.sightings import NOBODY
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.filing import rebound
from strategic_usage.engine.market import Market, Rows, Sample
from strategic_usage.engine.newcomers import draw_returning
from strategic_usage.engine.state import Position, ServiceState
from strategic_usage.engine.training import as_records, train
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.heap import keep_freed_memory
from strategic_usage.solvers.threads import each

Start = tuple[Indices, Floats]

_FIRST_ROOM = 509  # A large, odd size, so that no other array in a carry is mistaken for one over the rows.


def open_market(market: Market, seed: int, returning: Mask | None = None) -> Position:
    check_count("The seed", seed, 0)
    if seed >= 2**63:
        raise InputError(f"The seed must be below 2**63, not {seed}.")
    market.check_size(rounds=1)
    keep_freed_memory()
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
        gate_carries=(None,) * len(market.all_gates),
    )
    starts = _starts(empty)
    threads = market.periods is None and market.worth_threads(market.population.x.size)
    fits = each(lambda j: _first_fit(empty, j, starts[j]), range(len(starts)), threads=threads)
    archive = empty.archive
    if market.periods is not None:
        archive, starts = _kept_rows_only(market, starts)
        fits = [rebound(fit, archive) for fit in fits]
    nobody = frozen(np.zeros(len(archive), bool))
    unweighted, weighted = Held(nobody), Held(nobody, frozen(np.zeros(len(archive))))
    services = tuple(
        ServiceState(
            fit,
            weighted if service.learner.weighted else unweighted,
            pending=(NOBODY,) * service.delay,
            start=start,
            unconverged=int(not fit.converged),
        )
        for service, fit, start in zip(market.services, fits, starts, strict=True)
    )
    return replace(empty, services=services, archive=archive)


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
