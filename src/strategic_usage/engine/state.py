"""One round of a market, as a value."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.parts import Chance, Choice, Context, Fit, Held, Model, checked_scores
from strategic_usage.core.roster import Offers, Roster
from strategic_usage.core.sightings import Sighting
from strategic_usage.engine import checks
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.market import Market
from strategic_usage.solvers.jit import jit
from strategic_usage.solvers.threads import each

NEW_PART = ...
"""In place of the carry of a part that joins a run midway, and so has no past."""


class ServiceState(NamedTuple):
    """What one service has. Its rows are those of the state's `archive`.

    Attributes:
        fit: Its model.
        held: What its memory holds, with the weights as the memory gave them.
        pending: Observations whose labels are still on their way, oldest first.
        start: The rows and weights that its first model was fitted to; in a replay, only if it keeps them.
        unconverged: How many of its fits the solver has given up on.
        skipped: How often it was due to retrain and its learner could not, as with a single class.
    """

    fit: Fit
    held: Held
    pending: tuple[Sighting, ...]
    start: tuple[Indices, Floats] | None
    unconverged: int = 0
    skipped: int = 0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Position:
    """A market between rounds: its services have retrained, and no user has moved yet."""

    market: Market
    seed: int
    round: int
    services: tuple[ServiceState, ...]
    archive: Archive
    everyone: Roster  # The population as it truly is. The newcomers are the inactive.
    gate_carries: tuple[Any, ...]

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        return tuple(own.fit for own in self.services)

    def chance(self) -> Chance:
        return Chance(self.seed, self.round)

    def context(self, about: int | Roster, chance: Chance) -> Context:
        """For a call about one service and the records, or about a roster's users."""
        market, rows = self.market, about if isinstance(about, Roster) else self.archive
        j = None if isinstance(about, Roster) else about
        service = None if j is None else market.services[j]
        return Context(
            x=rows.x,
            y=rows.y,
            person=rows.person,
            stakes=(service and service.stakes) or market.stakes,
            cache=self.archive.cache,
            fits=self.fits,
            service=j,
            retrains=service is not None and service.schedule.due(self.round),
            setup=market.setup,
            _offers=self.offers_to,
            _round=self.round,
            _chance=chance,
        )

    def model_scores(self, x: Floats) -> Floats:
        """Users × services, before any gate. A service's column is contiguous."""
        scores, on_file = np.empty((len(self.fits), len(x))), x is self.archive.x
        owners = dict[Fit, list[int]]()  # Services with the same records share a fit.
        for j, fit in enumerate(self.fits):
            owners.setdefault(fit, []).append(j)

        def score(fit: Fit) -> None:
            own = fit.scores if on_file else checked_scores(fit.model.decision_function(x), len(x))
            for j in owners[fit]:
                scores[j] = own

        if len(x):
            each(score, list(owners), threads=self.market.worth_threads(x.size))
        return frozen(scores).T

    def offers_to(self, roster: Roster, chance: Chance, scores: Floats | None = None) -> Offers:
        """The scores that these users get. Gates draw alike however often they are asked in a round."""
        market = self.market
        own = scores = self.model_scores(roster.x) if scores is None else scores
        if self.gate_carries and len(roster):
            draws = self.chance()
            context = self.context(roster, draws)
            for k, gate in enumerate(market.all_gates):
                scores = checks.gated(
                    gate, gate.apply(scores, roster, self.gate_carries[k], context), own.shape
                )
                own = scores if k < len(market.own_gates) else own
            chance.used |= draws.used
        return Offers(own, scores)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class State(Position):
    """A round: the models that users faced, and what the users chose. Safe to keep, and to fork.

    `scores`, `usage`, `presented` and `active` cover the whole population. In a replay, `roster`, `offers`
    and `choice` cover only the round's applicants, and so are much cheaper to read.

    Attributes:
        round: Counted from 0.
        services: For each service, its `fit`, what it has `held`, and the labels that are `pending`.
        archive: The records that services' memories refer to: their `x`, `y` and `person`.
        roster: Who faced the services.
        offers: The scores that the roster's users got.
        choice: Their response, whether they are active or not.
        random: Whether the market has drawn random numbers, or read the round's number, since its start.
    """

    roster: Roster
    rows: Indices | None  # Each user's row in the archive; None if the archive is just these users.
    raw_scores: Floats
    offers: Offers
    choice: Choice
    standing: dict[Any, Any] | None  # Shared by the rounds in which these scores and this choice stand.
    mover_carries: tuple[Any, ...]
    random: bool

    def __repr__(self) -> str:
        return f"State(round={self.round}, users={len(self.roster)}, services={len(self.services)})"

    @cached_property
    def scores(self) -> Floats:
        """Users × services, read-only. Whoever did not apply has what the models would give them."""
        if self.roster.whole:
            return self.offers.final
        return self._with_roster(self.model_scores(self.everyone.x), self.offers.final)

    @cached_property
    def usage(self) -> Floats:
        """Users × services, read-only. It is 0 for inactive users, and includes the newcomers."""
        usage, roster = self.choice.usage, self.roster
        if roster.active is not self.returning:
            usage = frozen(usage.T * (roster.active | ~roster.pick(self.returning))).T
        if roster.whole:
            return usage
        everyones = np.zeros((len(self.everyone), len(self.services)))
        np.add.at(everyones, roster.person, usage)
        return frozen(everyones)

    @cached_property
    def presented(self) -> Floats:
        """Users × features, read-only: what each showed the services in this round."""
        return self.roster.x if self.roster.whole else self._with_roster(self.everyone.x, self.roster.x)

    @cached_property
    def active(self) -> Mask:
        """The users who are in the market this round, newcomers aside."""
        roster = self.roster
        return (
            roster.active if roster.whole else self._with_roster(np.zeros_like(self.returning), roster.active)
        )

    @property
    def returning(self) -> Mask:
        """Everyone but the newcomers."""
        return self.everyone.active

    @property
    def models(self) -> tuple[Model, ...]:
        """Each service's model."""
        return tuple(fit.model for fit in self.fits)

    @cached_property
    def approved(self) -> Mask:
        """The roster's users × services."""
        return self._once("approved", lambda: self.market.setup.approves(self.offers.final))

    @property
    def records(self) -> list[float]:
        """How many records each service stores as it enters the round.

        In a replay, that includes the applications whose outcomes it is waiting for.
        """
        weights, counts = self.market.population.weights, []
        for service, own in zip(self.market.services, self.services, strict=True):
            stored = service.memory.stored(own.held, own.fit)
            others = [sighting.rows for sighting in own.pending] if self.market.periods else []
            if service.keep_start and own.start:
                others.append(own.start[0])
            if others:
                stored = stored.copy()
                stored[np.concatenate(others)] = True
            count = (
                np.count_nonzero(stored) if weights is None else weights[self.archive.person[stored]].sum()
            )
            counts.append(int(count) if weights is None else float(count))
        return counts

    def loss(self, j: int) -> Floats:
        """Service j's loss on each of the roster's users."""
        learner, y = self.market.learners[j], self.roster.y
        scores, tolerance = self.offers.final[:, j], self.market.tolerance
        return self._once(j, lambda: checks.loss(learner, learner.loss(scores, y, tolerance), len(y)))

    @cached_property
    def zero_loss(self) -> bool:
        """No used service has loss on its user, and none approves a bad user; newcomers aside."""
        y, counted = self.roster.y, self.roster.pick(self.returning)
        approved, usage = self.approved.T, self.choice.usage.T
        errors = (_errs(approved[j], usage[j], self.loss(j), y, counted) for j in range(len(usage)))
        return self._once("zero loss", lambda: not any(errors))

    def _once(self, key: object, compute: Callable[[], Any]) -> Any:
        if self.standing is None:
            return compute()
        return self.standing[key] if key in self.standing else self.standing.setdefault(key, compute())

    def _with_roster(self, everyones: Any, theirs: Any) -> Any:
        merged = everyones.copy()
        merged[self.roster.person] = theirs
        return frozen(merged)


@jit
def _errs(approved: Mask, usage: Floats, loss: Floats, y: Floats, counted: Mask) -> bool:
    errors = 0
    for i in range(len(y)):
        errors += counted[i] & (((usage[i] > 0) & (loss[i] > 0)) | ((y[i] < 0) & approved[i]))
    return errors > 0
