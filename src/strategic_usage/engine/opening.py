"""How a market opens: who is held out, and each service's first model."""

from dataclasses import replace

import numpy as np

from strategic_usage.core.arrays import NO_ROWS, Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.parts import Choice, Fit, Held, random_stream
from strategic_usage.core.roster import Offers, Roster
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.learning import train
from strategic_usage.engine.market import Market, Rows, Sample
from strategic_usage.engine.state import NEW_PART, NOBODY, ServiceState, State
from strategic_usage.learners.models import LinearModel
from strategic_usage.solvers.gathering import keep_freed_memory

_Start = tuple[Indices, Floats]

_FIRST_ROOM = 64


class ApproveAll(LinearModel):
    """Approves everyone, whatever the stakes. A replay begins with it, as the policy that made the table."""

    approves_everyone = True


def open_market(market: Market, seed: int, returning: Mask | None = None) -> State:
    """The state before round 0: services have their first models, and have met nobody."""
    check_count("The seed", seed, 0)
    if seed >= 2**63:
        raise InputError(f"The seed must be below 2**63, not {seed}.")
    market.check_size(rounds=1)
    keep_freed_memory()
    everyone = Roster.of(market.population)
    if market.holdout:
        everyone = replace(
            everyone, active=_returning(market, everyone, seed) if returning is None else returning
        )
    no_scores = np.empty((0, len(market.services)))
    empty = State(
        market=market,
        seed=seed,
        round=0,
        services=(),
        fits=(),
        archive=Archive.of(everyone),
        everyone=everyone,
        roster=Roster.of_rows(market.population, NO_ROWS),
        rows=None,
        offers=Offers(no_scores, no_scores, no_scores),
        approved=no_scores > 0,
        choice=Choice(no_scores, carry=NEW_PART),
        mover_carries=(NEW_PART,) * len(market.movers),
        gate_carries=(None,) * len(market.setup.gates),
        random=False,
    )
    starts = _starts(market, everyone, seed)
    approves_all = Fit(ApproveAll(np.zeros(everyone.x.shape[1]), 1.0), x=everyone.x)
    fits = market.setup.side_by_side(
        lambda j: _first_fit(empty, j, starts[j]) or approves_all, range(len(starts)), everyone.x.size
    )
    archive = empty.archive
    if market.periods is not None:  # A replay files its users as they apply, after any kept starting rows.
        starts = [
            start if service.keep_start else None
            for service, start in zip(market.services, starts, strict=True)
        ]
        person = np.unique(np.concatenate([NO_ROWS, *(start[0] for start in starts if start)]))
        archive = Archive.of(Roster.of(market.population, person), reserve=len(everyone) * 3 // 2)
        archive = archive.with_room(_FIRST_ROOM, person >= 0)
        starts = [start and (person.searchsorted(start[0]), start[1]) for start in starts]
        on_file = {fit: fit.on(archive.x, per_record=_of_rows(fit, person, archive)) for fit in fits}
        fits = [on_file[fit] for fit in fits]
    nobody, no_weights = frozen(np.zeros(len(archive), bool)), frozen(np.zeros(len(archive)))
    services = tuple(
        ServiceState(
            fit,
            Held(nobody, no_weights if service.learner.weighted else None),
            pending=(NOBODY,) * service.delay,
            labels=None,
            start=start,
            unconverged=int(not fit.converged),
            skipped=0,
        )
        for service, fit, start in zip(market.services, fits, starts, strict=True)
    )
    return replace(empty, round=-1, services=services, fits=tuple(fits), archive=archive)


def _returning(market: Market, everyone: Roster, seed: int) -> Mask:
    """Everyone but the newcomers, who are a share of each class. It spares given starting rows, and one more.

    Rows with one identity stay together. They count as bad if any of them is.
    """
    rng, identity = random_stream(seed, "newcomers"), everyone.identity
    bad = np.bincount(identity, everyone.y < 0) > 0
    returning, free = np.ones(len(bad), bool), np.ones(len(bad), bool)
    for service in market.services:
        if isinstance(service.start, Rows):
            free[identity[list(service.start.indices)]] = False
    for members in (~bad, bad):
        candidates = np.flatnonzero(members & free)
        size = min(round(market.holdout * np.count_nonzero(members)), max(len(candidates) - 1, 0))
        returning[rng.choice(candidates, size, replace=False)] = False
    return frozen(returning[identity])


def _starts(market: Market, everyone: Roster, seed: int) -> list[_Start | None]:
    """The rows and weights of each service's first model; None where it is not fitted to any."""
    counts = market.population.weights

    def users(rows: Indices) -> Floats:
        return np.ones(len(rows)) if counts is None else counts[rows]

    classes: list[Indices] = []
    starts: list[_Start | None] = []
    for j, service in enumerate(market.services):
        start = service.start
        if start is None and market.periods is None:
            start = Sample(service.learner.first_sample)
        if isinstance(start, Sample):
            if not classes:
                classes = [
                    rows for y in (1, -1) if len(rows := np.flatnonzero(everyone.active & (everyone.y == y)))
                ]
                totals = np.array([users(rows).sum() for rows in classes])
            rng = random_stream(seed, "start", j)
            drawn = [rng.choice(rows, min(start.per_class, len(rows)), replace=False) for rows in classes]
            rows, sizes = np.concatenate(drawn), np.array([users(rows).sum() for rows in drawn])
            by_class = totals / totals.sum() * sizes.sum() / sizes
            starts.append((rows, users(rows) * by_class.repeat([len(rows) for rows in drawn])))
        elif isinstance(start, Rows):
            starts.append((rows := np.array(start.indices), users(rows)))
        else:
            starts.append(None)
    return starts


def _first_fit(empty: State, j: int, start: _Start | None) -> Fit | None:
    """Service j's first model, fitted to its starting rows or else as given; None if it has neither."""
    service, x = empty.market.services[j], empty.archive.x
    if start is None:
        return None if service.first_model is None else Fit(service.first_model, x=x)
    weights = np.zeros(len(x))
    weights[start[0]] = start[1]
    held = Held(frozen(weights > 0), frozen(weights) if service.learner.weighted else None)
    fit = train(empty.market, held, None, empty.context(j))
    return fit.on(x, support=None)  # The starting rows are not remembered, so they are no support.


def _of_rows(fit: Fit, rows: Indices, archive: Archive) -> Floats | None:
    """A first fit's state for each record, in an archive that begins with just these rows."""
    return None if fit.per_record is None else archive.lengthened(fit.per_record[rows])
