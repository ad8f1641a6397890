"""The round: services remember and retrain, the population moves, the gates apply, and users choose."""

from collections.abc import Iterator

from strategic_usage.core.parts import Chance
from strategic_usage.engine.facing import choose, move, offer
from strategic_usage.engine.filing import file_records
from strategic_usage.engine.hand_over import hand_over
from strategic_usage.engine.market import Market
from strategic_usage.engine.observing import observe, remember, update_gates
from strategic_usage.engine.opening import open_market
from strategic_usage.engine.state import Position, State
from strategic_usage.engine.training import retrain


def play(market: Market, seed: int = 0) -> Iterator[State]:
    """The market's rounds from round 0 on, lazily and without end.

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
    if market is not state.market:
        state = hand_over(market, state)
    chance = state.chance()
    observed = observe(state, chance)
    contexts = [state.context(j, chance) for j in range(len(observed))]
    position = Position(
        market=market,
        seed=state.seed,
        round=state.round + 1,
        services=retrain(state, remember(state, observed, contexts), contexts),
        archive=state.archive,
        everyone=state.everyone,
        gate_carries=update_gates(state, observed, chance),
    )
    return _meet_users(position, state, chance)


def first_round(position: Position) -> State:
    return _meet_users(position, None, Chance(position.seed, 0, prefix="first "))


def _meet_users(position: Position, last: State | None, moving: Chance) -> State:
    choosing = position.chance()
    roster, mover_carries = move(position, last, moving)
    raw_scores, offers = offer(position, roster, last, choosing)
    choice, standing = choose(position, roster, offers, last, choosing)
    archive, rows, services = file_records(position, roster, last)
    return State(
        market=position.market,
        seed=position.seed,
        round=position.round,
        services=services,
        archive=archive,
        everyone=position.everyone,
        gate_carries=position.gate_carries,
        roster=roster,
        rows=rows,
        raw_scores=raw_scores,
        offers=offers,
        choice=choice,
        standing=standing,
        mover_carries=mover_carries,
        random=choosing.used or (last is not None and (last.random or moving.used)),
    )
