"""Putting what users present on file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Indices, Mask, frozen
from strategic_usage.core.parts import Fit, Held
from strategic_usage.core.roster import Roster
from strategic_usage.engine.archive import Archive, refitted
from strategic_usage.engine.state import Position, ServiceState, State


def file_records(
    position: Position, roster: Roster, last: State | None
) -> tuple[Archive, Indices | None, tuple[ServiceState, ...]]:
    """The archive with a row for every user, those rows, and the services as they refer to that archive."""
    archive, services = position.archive, position.services
    if roster.x is archive.x:
        return archive, None, services
    rows = archive.find(roster, last.rows if last and roster.same_users_as(last.roster) else None)
    if not len(new := np.flatnonzero(rows < 0)):
        return archive, frozen(rows), services
    if len(new) > len(archive.free):
        archive = archive.with_room(len(new), held_rows(position, rows[rows >= 0]))
        services = _with_room(services, refitted(position.archive, archive))
    archive, rows[new] = archive.filing(roster, new)
    fits = {fit: rebound(fit, archive) for fit in {own.fit for own in services}}
    return archive, frozen(rows), tuple(ServiceState(fits[own.fit], *own[1:]) for own in services)


def _with_room(services: tuple[ServiceState, ...], refit: Callable[[Any], Any]) -> tuple[ServiceState, ...]:
    """What several services share, they go on sharing."""
    fits = {
        fit: Fit(fit.model, None, fit.support, refit(fit.warm), fit.converged, refit(fit.carry))
        for fit in {own.fit for own in services}
    }
    helds = {
        held: Held(*refit((held.seen, held.weights, held.carry))) for held in {own.held for own in services}
    }
    return tuple(own._replace(fit=fits[own.fit], held=helds[own.held]) for own in services)


def rebound(fit: Fit, archive: Archive) -> Fit:
    """The same model, which scores the rows of this archive if it is asked to."""
    return Fit(fit.model, None, fit.support, fit.warm, fit.converged, fit.carry, x=archive.x)


def held_rows(position: Position, in_use: Indices) -> Mask:
    """The rows that must stay on file: those `in_use`, and any that a service still refers to."""
    held = np.arange(len(position.archive)) < position.archive.permanent
    held[in_use] = True
    for service, own in zip(position.market.services, position.services, strict=True):
        held |= own.held.seen | service.memory.stored(own.held, own.fit)
        for rows in (
            *(sighting.rows for sighting in own.pending),
            own.fit.support,
            own.start and own.start[0],
        ):
            if rows is not None:
                held[rows] = True
    return held
