"""Conformance checks for a part of your own.

Each plays your part in a small market and in a replay, and raises an `AssertionError` that names the broken
promise. A population of your own is replayed only if it has periods.
"""

from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import cloudpickle
import numpy as np

from strategic_usage.core.parts import Chance, Dynamics, Gate, Held, Learner, Memory, Users
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market, Sample, Schedule, Service
from strategic_usage.engine.round import play, step
from strategic_usage.engine.state import State
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.logistic import Logistic
from strategic_usage.rules.arrivals import Replay
from strategic_usage.run.simulate import simulate

_ROUNDS = 10


def check_learner(learner: Learner, population: Population | None = None) -> None:
    """Check a learner, by default on separable users with two features.

    >>> check_learner(Logistic())
    """
    people = population or _separable()
    market = Market(people, [Service(learner, start=Sample(3))] * 3)
    for before, state in pairwise(_check_market(market)):
        for j, own in enumerate(state.services):
            fit, context = own.fit, before.context(j)
            scores = fit.model.decision_function(people.x)
            _require(
                np.allclose(scores, fit.scores), "`Fit.scores` must be the model's scores for every user"
            )
            loss = learner.loss(fit.scores, people.y, context.tolerance)
            _require(
                np.shape(loss) == people.y.shape and (loss >= 0).all(),
                "`loss` must be 0 or more for each user",
            )
            for seen in (own.held.seen, ~own.held.seen):
                _require(
                    not (learner.keeps(fit, seen, context) and loss[seen].any()),
                    "`keeps` must mean zero loss",
                )
            if own.held.seen.any():
                _check_fit(learner, own.held, before, j)
    _check_replay(market)


def check_memory(memory: Memory, learner: Learner | None = None) -> None:
    """Check a memory, by default with a hard margin and with `Logistic`, as far as it accepts them.

    >>> import strategic_usage as su
    >>> check_memory(su.Window(2))
    """
    markets, refusal = [], None
    for candidate in [learner] if learner else [HardMargin(), Logistic()]:
        try:
            markets.append(Market(_separable(), [Service(candidate, memory, Sample(3))] * 3))
        except ValueError as error:
            refusal = error
    _require(bool(markets), f"it must serve some learner ({refusal})")
    for market in markets:
        _check_remembering(memory, _check_market(market))
        _check_remembering(memory, _check_replay(market))


def check_users(users: Users) -> None:
    """Check a user rule, with hard-margin services and with logistic ones.

    >>> import strategic_usage as su
    >>> check_users(su.BestResponse())
    """
    for learner in HardMargin(), Logistic():
        market = Market(_separable(), [Service(learner, start=Sample(3))] * 3, users)
        for state in _check_market(market):
            _require(
                np.isfinite(state.usage).all() and (state.usage >= 0).all(),
                "usage must be finite and 0 or more",
            )
            if state.choice.possible is None:
                continue
            choice = state.choice
            for later in range(_ROUNDS):
                outside = (choice.usage > 0) & (state.choice.possible == 0)
                _require(
                    not outside.any(), "usage must stay within `possible` while the scores stay the same"
                )
                choice = users.choose(
                    state.scores, choice, state.context(state.roster, Chance(state.seed, later))
                )
        _check_replay(market)


def check_dynamics(dynamics: Dynamics, population: Population | None = None) -> None:
    """Check a dynamics with logistic services, by default on separable users with two features.

    >>> import strategic_usage as su
    >>> check_dynamics(su.Gaming(cost=4))
    """
    people = population or _separable()
    market = Market(people, [Service(Logistic())] * 3, dynamics=[dynamics])
    _check_market(market)
    if dynamics.settled:
        frozen = replace(market, services=[Service(Logistic(), schedule=Schedule(first=_ROUNDS))] * 3)
        rosters = [state.roster for state in islice(play(frozen), _ROUNDS)]
        shown = [(roster.person, roster.x, roster.identity) for roster in rosters]
        _require(
            all(np.array_equal(a, b) for now in shown for a, b in zip(now, shown[0], strict=True)),
            "`settled` must mean that users present nothing new while the models stay the same",
        )
    _check_replay(market)


def check_gate(gate: Gate) -> None:
    """Check a gate, with hard-margin services and with logistic ones.

    >>> import strategic_usage as su
    >>> check_gate(su.Register())
    """
    for learner in HardMargin(), Logistic():
        _check_market(market := Market(_separable(), [Service(learner, start=Sample(3))] * 3, gates=[gate]))
        _check_replay(market)


def _check_replay(market: Market) -> list[State]:
    """Check the market as a replay, if its users have periods, and give its first rounds."""
    if market.population.periods is None or market.periods is not None:
        return []
    try:
        return _check_market(replace(market, arrivals=Replay()))
    except (ValueError, IndexError) as error:
        raise AssertionError(
            "The part breaks a promise: it must work in a replay, where a round's users are new, and may be "
            f"none. A learner's or a memory's state for each record goes in `per_record` ({error})."
        ) from error


def _check_market(market: Market) -> list[State]:
    """Check that every part is a value, with all its chance from the context, and give the first rounds."""
    copied = cloudpickle.loads(cloudpickle.dumps(market))
    states, usages = [], []
    for state in islice(play(market), _ROUNDS):
        states.append(state)
        usages.append(state.usage.copy())
    for other in market, copied:
        same = all(np.array_equal(a, b.usage) for a, b in zip(usages, play(other), strict=False))
        _require(same, "a run must repeat exactly: keep no state in the part, and draw from `context.rng`")
    for state, usage in zip(states, usages[1:], strict=False):
        forked = step(market, state).usage
        _require(np.array_equal(forked, usage), "a kept state must play on as before: return new arrays")
    outcome = simulate(market, _ROUNDS).outcome.to_dict()
    if outcome["proved"]:
        rest, period = list(islice(play(market), 3 * _ROUNDS))[outcome["round"] :], outcome.get("period", 1)
        if outcome["kind"] == "zero_loss":
            lasts = all(state.zero_loss for state in rest)
        else:
            lasts = all(
                np.allclose(a.scores, b.scores, atol=1e-5) for a, b in zip(rest, rest[period:], strict=False)
            )
        _require(lasts, "a proved outcome must last: return all state as `carry`")
    return states


def _check_remembering(memory: Memory, states: list[State]) -> None:
    for before, state in pairwise(states):
        for j, (old, own) in enumerate(zip(before.services, state.services, strict=True)):
            seen, weights = own.held.seen, own.held.weights
            kept = before.archive.person[old.held.seen | memory.stored(old.held, old.fit)]
            allowed = np.union1d(kept, before.usage[:, j].nonzero()[0])
            _require(
                np.isin(state.archive.person[seen], allowed).all(),
                "it must remember only users whom it has observed, and has held or `stored` ever since",
            )
            if weights is not None:
                sound = np.isfinite(weights).all() and np.array_equal(np.sign(weights), seen)
                _require(sound, "weights must be finite, positive where `seen` and 0 elsewhere")


def _check_fit(learner: Learner, held: Held, state: State, j: int) -> None:
    def scores(last: Any, **changes: Any) -> Any:
        return learner.fit(held, last, replace(state.context(j), **changes)).scores[held.seen]

    last, people = state.fits[j], state.market.population
    usual = scores(last)
    _require(
        np.allclose(usual, scores(replace(last, warm=None)), atol=1e-5), "`warm` must not change the answer"
    )
    x, y = np.where(held.seen[:, None], people.x, people.x + 1), np.where(held.seen, people.y, -people.y)
    strangers = Population(x, y)
    changed = scores(last, x=strangers.x, y=strangers.y, cache={})
    _require(
        np.allclose(usual, changed, atol=1e-5), "a fit must not depend on users whom it does not remember"
    )


def _separable() -> Population:
    x = np.random.default_rng(0).standard_normal((300, 2))
    y = np.sign(x.sum(axis=1))
    periods = np.arange(_ROUNDS).repeat([4, 0, 1, 10, 15, 20, 40, 50, 70, 90])  # A book that grows.
    return Population(x + 0.05 * y[:, None], y, periods=periods)


def _require(kept: Any, promise: str) -> None:
    if not kept:
        raise AssertionError(f"The part breaks a promise: {promise}.")
