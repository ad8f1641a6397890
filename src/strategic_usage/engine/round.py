"""The round: services learn from the last one, the population moves, the gates apply, and users choose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.arrays import NO_ROWS, Indices, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import Chance, Choice, Context, Fit, Held
from strategic_usage.core.roster import Past, Roster
from strategic_usage.engine import checks
from strategic_usage.engine.archive import Archive
from strategic_usage.engine.learning import learn, observe
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.opening import open_market
from strategic_usage.engine.state import NEW_PART, NOBODY, ServiceState, SoftLabels, State, held_rows
from strategic_usage.rules.users import BestResponse


def play(market: Market, seed: int = 0) -> Iterator[State]:
    """The market's rounds from round 0 on, lazily and without end, even after a replay's last period.

    >>> import strategic_usage as su
    >>> market = su.Market(su.marketplace(), [su.Service(su.HardMargin(su.RBF(0.5)))] * 3)
    >>> next(state.round for state in su.play(market) if state.zero_loss)
    3
    """
    state = first_round(open_market(market, seed))
    while True:
        yield state
        state = step(market, state)


def step(market: Market, state: State) -> State:
    """The round after `state`. A market other than the state's own changes policy from here on.

    >>> import strategic_usage as su
    >>> market = su.Market(su.marketplace(), [su.Service(su.Logistic())] * 3)
    >>> su.step(market, next(su.play(market)))
    State(round=1, users=400, services=3)
    """
    if not (same_market := market is state.market):
        state = _hand_over(market, state)
    chance = state.chance()
    observed = observe(state, chance)
    services = learn(state, observed, chance)
    gate_carries = [
        gate.update(carry, state.roster, observed, state.context(state.roster, chance))
        for gate, carry in zip(market.setup.gates, state.gate_carries, strict=True)
    ]
    return _meet_users(state, services, tuple(gate_carries), chance, same_market)


def first_round(opening: State) -> State:
    """Round 0, from what `open_market` gives."""
    return _meet_users(opening, opening.services, opening.gate_carries, Chance(opening.seed, 0, "first "))


def _meet_users(
    last: State,
    services: tuple[ServiceState, ...],
    gate_carries: tuple[Any, ...],
    moving: Chance,
    same_market: bool = False,
) -> State:
    """The users' half of a round: they turn up, are scored, are put on file, and choose."""
    market, setup, everyone, round = last.market, last.market.setup, last.everyone, last.round + 1
    archive, fits = last.archive, tuple([own.fit for own in services])

    def context(about: Roster, chance: Chance) -> Context:
        x, y, person, stakes, cache = about.x, about.y, about.person, market.typical_stakes, archive.cache
        return Context(x, y, person, stakes, cache, fits, None, False, setup, round, chance, gate_carries)

    roster, mover_carries = everyone, []
    for part, carry in zip(market.movers, last.mover_carries, strict=True):
        past = None if carry is NEW_PART else Past(last.roster, last.choice.usage, carry)
        moved = part.move(roster, past, context(roster, moving))
        roster = checks.roster(part, moved, roster, everyone)
        mover_carries.append(moved.carry)
    if market.holdout and roster.active is not everyone.active:
        roster = replace(roster, active=frozen(roster.active & roster.pick(everyone.active)))

    same_users = roster.same_users_as(last.roster)
    random = last.random or (round > 0 and moving.used)
    if same_market and same_users and _choice_stands(last, roster, fits):
        state = replace(last, round=round, services=services, fits=fits, roster=roster, random=random)
        known = {name: value for name, value in vars(last).items() if name in ("losses", "zero_loss")}
        vars(state).update(known, mover_carries=tuple(mover_carries))
        return state
    choosing = Chance(last.seed, round)
    facing = context(roster, choosing)
    offers = facing.offers(roster)
    archive, rows, services = _file(market, archive, services, roster, last.rows if same_users else None)

    def state_after(choice: Choice) -> State:
        return State(
            market=market,
            seed=last.seed,
            round=round,
            services=services,
            fits=tuple([own.fit for own in services]),
            archive=archive,
            everyone=everyone,
            roster=roster,
            rows=rows,
            offers=offers,
            approved=setup.approves(offers.final),
            choice=choice,
            mover_carries=tuple(mover_carries),
            gate_carries=gate_carries,
            random=random or choosing.used,
        )

    if not len(roster.y):
        return state_after(Choice(offers.final))
    facing._state_after = lambda tried: state_after(checks.choice(tried, tried, offers.final.shape))
    earlier = last.choice if same_users and last.choice.carry is not NEW_PART else None
    choice = market.choice.choose(offers.final, earlier, facing)
    return state_after(checks.choice(market.choice, choice, offers.final.shape))


def _choice_stands(last: State, roster: Roster, fits: tuple[Fit, ...]) -> bool:
    """Whether the paper's users meet the very scores of the last round, and so choose as they did."""
    rule = last.market.choice
    return (
        roster.x is last.roster.x is last.archive.x
        and type(rule) is BestResponse
        and rule.ties == "even"
        and not last.gate_carries
        and all(new.known_scores is old.scores for new, old in zip(fits, last.fits, strict=True))
    )


def _file(
    market: Market,
    archive: Archive,
    services: tuple[ServiceState, ...],
    roster: Roster,
    last_rows: Indices | None,
) -> tuple[Archive, Indices | None, tuple[ServiceState, ...]]:
    """The archive with a row for every user, those rows, and the services as they refer to that archive."""
    if roster.x is archive.x:
        return archive, None, services
    # In a replay, every application is a record of its own.
    found = archive.find(roster, last_rows) if archive.permanent else None
    new = slice(None) if found is None else (found < 0).nonzero()[0]
    if not (count := len(roster.y[new])):
        return archive, NO_ROWS if found is None else frozen(found), services
    if full := count > len(archive.free):
        in_use = NO_ROWS if found is None else found[found >= 0]
        archive = archive.with_room(count, held_rows(market, archive, services, in_use))
    if full or any(own.held.per_record is not None or own.fit.per_record is not None for own in services):
        services = _lengthened(services, archive)
    archive, rows = archive.filing(roster.x[new], roster.y[new], roster.person[new])
    if found is not None:
        found[new], rows = rows, found
    fits = {fit: fit.on(archive.x) for fit in {own.fit for own in services}}
    return archive, frozen(rows), tuple([own.with_fit(fits[own.fit]) for own in services])


def _lengthened(services: tuple[ServiceState, ...], archive: Archive) -> tuple[ServiceState, ...]:
    """The services, with their arrays over the records as long as the archive, and 0 in its free rows."""
    longer = archive.lengthened

    def held(old: Held | None) -> Any:
        return old and Held(longer(old.seen), longer(old.weights), old.carry, longer(old.per_record))

    fits = {own.fit: own.fit.on(archive.x, per_record=longer(own.fit.per_record)) for own in services}
    return tuple(
        own._replace(
            fit=fits[own.fit],
            held=held(own.held),
            labels=own.labels and SoftLabels(longer(own.labels.y), *map(held, own.labels[1:])),
        )
        for own in services
    )


def _hand_over(market: Market, state: State) -> State:
    """The same models, memories and usage, in another market of the same users."""
    old, people = state.market, market.population
    same_people = people is old.population or (
        np.array_equal(people.y, old.population.y) and np.array_equal(people.x, old.population.x)
    )
    if not same_people or len(market.services) != len(old.services) or market.holdout != old.holdout:
        raise InputError(
            "A state can only move to a market with the same users, holdout and number of services."
        )
    shares = {getattr(each.arrivals, "share", 1.0) for each in (market, old)}
    if market.periods != old.periods or len(shares) > 1:
        raise InputError("A state can only move to a market with the same periods and share of active users.")
    same_rule = type(market.choice) is type(old.choice)
    return replace(
        state,
        market=market,
        services=tuple(map(_service_handed_over, market.services, old.services, state.services)),
        choice=state.choice if same_rule else replace(state.choice, carry=NEW_PART),
        gate_carries=_carried_over(market.setup.gates, old.setup.gates, state.gate_carries, None),
        mover_carries=_carried_over(market.movers, old.movers, state.mover_carries, NEW_PART),
    )


def _service_handed_over(service: Service, old: Service, own: ServiceState) -> ServiceState:
    """What a service has, for its new policies. A memory of another class gets no carry."""
    if own.labels and not service.learner.soft_labels:
        raise InputError("A service that has inferred labels can only move to a learner that takes them.")
    held = own.held
    if type(service.memory) is not type(old.memory):
        held = Held(held.seen, held.weights)
    if service.learner.weighted and held.weights is None:
        held = replace(held, weights=frozen(held.seen.astype(np.float64)))
    return own._replace(held=held, pending=own.pending + (NOBODY,) * (service.delay - len(own.pending)))


def _carried_over(
    parts: Sequence[Any], old: Sequence[Any], carries: Sequence[Any], fresh: Any
) -> tuple[Any, ...]:
    """The new parts' carries: each takes that of the next old part of its own class, or else `fresh`."""
    left = [(type(part), carry) for part, carry in zip(old, carries, strict=True)]
    taken = []
    for part in parts:
        place = next((k for k, (kind, _) in enumerate(left) if kind is type(part)), None)
        taken.append(fresh if place is None else left.pop(place)[1])
    return tuple(taken)
