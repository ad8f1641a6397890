"""One round of a market, as a value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.context import Context
from strategic_usage.core.parts import Choice, Fit, Held, Model
from strategic_usage.engine.market import Market, Service
from strategic_usage.solvers.jit import jit

Streams = dict[tuple[str, int], np.random.Generator]


class ServiceState(NamedTuple):
    fit: Fit
    held: Held
    pending: tuple[Floats, ...]  # Observations on their way to the memory, oldest first.
    start: tuple[Indices, Floats] | None  # The first model's rows and weights.
    unconverged: int

    def training(self, service: Service, held: Held) -> Held:
        """`held`, and the starting rows if the service keeps them."""
        if not service.keep_start or self.start is None:
            return held
        rows, start_weights = self.start
        seen, weights = held.seen.copy(), None if held.weights is None else held.weights.copy()
        seen[rows] = True
        if weights is not None:
            weights[rows] += start_weights
        return Held(frozen(seen), weights, held.carry)


@dataclass(frozen=True, eq=False, repr=False)
class Position:
    """A market just before its users choose.

    Attributes:
        returning: Everyone but the newcomers.
        active: The returning users who are in the market this round.
    """

    market: Market
    seed: int
    round: int
    services: tuple[ServiceState, ...]
    returning: Mask
    active: Mask
    cache: dict[Any, Any]

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        return tuple(own.fit for own in self.services)

    def context(self, service: int | None, streams: Streams) -> Context:
        market, people = self.market, self.market.population
        due = service is not None and market.services[service].schedule.due(self.round)
        return Context(
            people.x,
            people.y,
            market.tolerance,
            market.stakes,
            self.cache,
            market.learners,
            self.fits,
            service,
            due,
            self.seed,
            self.round,
            streams,
        )


@dataclass(frozen=True, eq=False, repr=False)
class State(Position):
    """A round: the models that users faced, and what the users chose. Safe to keep, and to fork.

    Attributes:
        round: Counted from 0.
        scores: Users × services, read-only.
        choice: The response of the whole population, active or not.
        random: Whether the market has drawn random numbers since its start.
    """

    scores: Floats
    choice: Choice
    random: bool

    def __repr__(self) -> str:
        return f"State(round={self.round}, users={len(self.scores)}, services={len(self.services)})"

    @cached_property
    def usage(self) -> Floats:
        """Users × services, read-only. It is 0 for inactive users, and includes the newcomers."""
        if self.active is self.returning:
            return self.choice.usage
        return frozen(self.choice.usage.T * (self.active | ~self.returning)).T

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(fit.model for fit in self.fits)

    @property
    def records(self) -> list[int]:
        """How many users' records each service stores as it enters the round."""
        counts = []
        for service, own in zip(self.market.services, self.services, strict=True):
            stored = service.memory.stored(own.held, own.fit)
            if service.keep_start:
                stored = own.training(service, Held(stored)).seen
            counts.append(int(np.count_nonzero(stored)))
        return counts

    @cached_property
    def zero_loss(self) -> bool:
        """No used service has loss on its user, and none approves a bad user; newcomers aside."""
        y, tolerance = self.market.population.y, self.market.tolerance
        return not any(
            _errs(scores, usage, learner.loss(scores, y, tolerance), y, self.returning, tolerance)
            for learner, scores, usage in zip(
                self.market.learners, self.scores.T, self.choice.usage.T, strict=True
            )
        )


@jit
def _errs(scores: Floats, usage: Floats, loss: Floats, y: Floats, counted: Mask, tolerance: float) -> bool:
    errors = 0
    for i in range(len(y)):
        errors += counted[i] & (((usage[i] > 0) & (loss[i] > 0)) | ((y[i] < 0) & (scores[i] > tolerance)))
    return errors > 0
