"""One round of a market, as a value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import NO_ROWS, Floats, Indices, Mask, frozen
from strategic_usage.core.parts import Chance, Choice, Context, Fit, Held, Model
from strategic_usage.core.roster import Offers, Roster
from strategic_usage.engine import checks
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.market import Market
from strategic_usage.solvers.jit import jit

NEW_PART = ...
"""In place of the carry of a part that joins a run midway, and so has no past."""


class Guesses(NamedTuple):
    """The users of a round whose labels a service infers: their places, and its chance that each is good."""

    users: Indices
    chance: Floats


@dataclass(eq=False)
class Observation:
    """What one service saw of one round's users.

    Attributes:
        rows: Each user's row in the archive; None if the archive is just these users.
        usage: Each user's usage, which is 0 for those whom it did not see.
        guesses: Whose usage is inferred, if the service infers its declines.
    """

    rows: Indices | None
    usage: Floats
    guesses: Guesses | None = None

    @cached_property
    def records(self) -> Indices:
        """The rows of the archive that were seen."""
        return frozen(self.rows_of((self.usage > 0).nonzero()[0]))

    def rows_of(self, users: Indices) -> Indices:
        """The archive's rows for these places in the round's roster."""
        return users if self.rows is None else self.rows[users]

    def by_record(self, records: int) -> Floats:
        """The usage of each row, in an archive of this many."""
        if self.rows is not None and len(self.rows):
            return np.bincount(self.rows, self.usage, records)  # type: ignore[return-value]
        missing = records - len(self.usage)
        return np.append(self.usage, np.zeros(missing)) if missing else self.usage


NOBODY = Observation(NO_ROWS, np.empty(0))


class SoftLabels(NamedTuple):
    """The labels that a service which infers its declines trains on.

    Attributes:
        y: For each record, from −1 to 1.
        real: Where records are observed again and again: its memory, had it seen only real usage.
        real_or_good: The same, had it seen the good share of the inferred usage too.
    """

    y: Floats
    real: Held | None = None
    real_or_good: Held | None = None


class ServiceState(NamedTuple):
    """What one service has. Its rows are those of the state's `archive`.

    Attributes:
        fit: Its model.
        held: What its memory holds, with the weights as the memory gave them.
        pending: Observations whose labels are still on their way, oldest first.
        labels: Its own labels for the records, if it has inferred any.
        start: The rows and weights that its first model was fitted to; in a replay, only if it keeps them.
        unconverged: How many of its fits the solver has given up on.
        skipped: How often it was due to retrain and its learner could not, as with a single class.
    """

    fit: Fit
    held: Held
    pending: tuple[Observation, ...]
    labels: SoftLabels | None
    start: tuple[Indices, Floats] | None
    unconverged: int
    skipped: int

    def with_fit(self, fit: Fit) -> "ServiceState":
        """As `_replace(fit=fit)`, which is too slow for every round."""
        return ServiceState(fit, *self[1:])


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """A round: the models that users faced, and what the users chose. Safe to keep, and to fork.

    `scores`, `usage`, `presented` and `active` cover the whole population. In a replay, `roster`, `offers`
    and `choice` cover only the round's applicants, and so are much cheaper to read.

    Attributes:
        market: What is played.
        seed: Decides every random draw.
        round: Counted from 0.
        services: For each service, its `fit`, what it has `held`, and the labels that are `pending`.
        fits: Each service's fit.
        archive: The records that services' memories refer to: their `x`, `y` and `person`.
        roster: Who faced the services.
        offers: The scores that the roster's users got.
        approved: Which of those are approvals.
        choice: The users' response, whether they are active or not.
        random: Whether the market has drawn random numbers, or read the round's number, since its start.
    """

    market: Market
    seed: int
    round: int
    services: tuple[ServiceState, ...]
    fits: tuple[Fit, ...]
    archive: Archive
    everyone: Roster  # The population as it truly is. The newcomers are the inactive.
    roster: Roster
    rows: Indices | None  # Each user's row in the archive; None if the archive is just these users.
    offers: Offers
    approved: Mask
    choice: Choice
    mover_carries: tuple[Any, ...]
    gate_carries: tuple[Any, ...]
    random: bool

    def __repr__(self) -> str:
        return f"State(round={self.round}, users={len(self.roster)}, services={len(self.services)})"

    @cached_property
    def scores(self) -> Floats:
        """Users × services, read-only. Whoever did not apply has what the models would give them."""
        if self.roster.whole:
            return self.offers.final
        raw = np.array([fit.scores_of(self.everyone.x) for fit in self.fits]).T
        return self._with_roster(raw, self.offers.final)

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

    @property
    def records(self) -> list[float]:
        """How many records each service stores as it enters the round.

        In a replay, that includes the applications whose outcomes it is waiting for.
        """
        weights, counts = self.market.population.weights, list[float]()
        for service, own in zip(self.market.services, self.services, strict=True):
            stored = service.memory.stored(own.held, own.fit)
            waiting = own.pending if self.market.periods else ()
            if service.keep_start and own.start:
                stored = stored.copy()
                stored[own.start[0]] = True
            if weights is None:
                counts.append(int(np.count_nonzero(stored)) + sum([len(seen.records) for seen in waiting]))
            else:
                rows = np.concatenate([stored.nonzero()[0], *(seen.records for seen in waiting)])
                counts.append(float(weights[self.archive.person[rows]].sum()))
        return counts

    def loss(self, j: int) -> Floats:
        """Service j's loss on each of the roster's users."""
        return self.losses[j]

    @cached_property
    def losses(self) -> Floats:
        """Services × the roster's users: each one's loss on each."""
        return self._losses(self.offers.final, self.roster.y)

    @cached_property
    def zero_loss(self) -> bool:
        """Whether no service has loss on a user who uses it, or approves a bad user; newcomers aside.

        Users whom a dynamics left out of the round count too, but a replay has only the period's applicants.
        """
        market, roster, everyone = self.market, self.roster, self.everyone
        if _errs(self.approved.T, self.choice.usage.T, self.losses, roster.y, roster.pick(everyone.active)):
            return False
        if roster.whole or market.periods:
            return True
        absent, context = self._with_roster(everyone.active, False), self.context(everyone)
        scores = context.offers(everyone).final
        choice = checks.choice(market.choice, market.choice.choose(scores, None, context), scores.shape)
        losses = self._losses(scores, everyone.y)
        return not _errs(market.setup.approves(scores).T, choice.usage.T, losses, everyone.y, absent)

    def chance(self) -> Chance:
        """This round's random numbers, from their beginning."""
        return Chance(self.seed, self.round)

    def context(self, about: int | Roster, chance: Chance | None = None) -> Context:
        """The context of a call about one service and the records, or about a roster's users."""
        market, archive, setup = self.market, self.archive, self.market.setup
        rows: Roster | Archive
        if isinstance(about, Roster):
            rows, j, stakes, due = about, None, market.typical_stakes, False
        else:
            rows, j, stakes = archive, about, setup.typical_stakes[about]
            due = market.services[about].schedule.due(self.round)
        round, chance, carries = self.round, chance or self.chance(), self.gate_carries
        return Context(
            rows.x,
            rows.y,
            rows.person,
            stakes,
            archive.cache,
            self.fits,
            j,
            due,
            setup,
            round,
            chance,
            carries,
        )

    def admitted(self) -> Mask:
        """The roster's users × services: whom the gates would let in, given a model that approved of them."""
        eager = np.full_like(self.offers.raw, 1e6)
        return self.market.setup.approves(self.context(self.roster).offers(self.roster, eager).final)

    def _losses(self, scores: Floats, y: Floats) -> Floats:
        by_service, tolerance = scores.T, self.market.tolerance
        losses = np.empty(by_service.shape)
        for j, learner in enumerate(self.market.learners):
            losses[j] = checks.loss(learner, learner.loss(by_service[j], y, tolerance), len(y))
        return losses

    def _with_roster(self, everyones: Any, theirs: Any) -> Any:
        merged = everyones.copy()
        merged[self.roster.person] = theirs
        return frozen(merged)


def held_rows(market: Market, archive: Archive, services: tuple[ServiceState, ...], in_use: Indices) -> Mask:
    """The rows that must stay on file: those `in_use`, and any that a service still refers to."""
    held = np.zeros(len(archive), bool)
    held[: archive.permanent] = held[in_use] = True
    for service, own in zip(market.services, services, strict=True):
        held |= own.held.seen | service.memory.stored(own.held, own.fit)
        for rows in *(seen.records for seen in own.pending), own.fit.support, own.start and own.start[0]:
            if rows is not None:
                held[rows] = True
    return held


@jit
def _errs(approved: Mask, usage: Floats, losses: Floats, y: Floats, counted: Mask) -> bool:
    """Whether any service errs on a user who is counted. Arrays are services × users."""
    for j in range(len(usage)):
        errors = 0
        for i in range(len(y)):
            errors += counted[i] & (((usage[j, i] > 0) & (losses[j, i] > 0)) | ((y[i] < 0) & approved[j, i]))
        if errors:
            return True
    return False
