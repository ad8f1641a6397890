"""The yardstick: what a market's learners would achieve if they knew everyone but the newcomers."""

from dataclasses import replace

from strategic_usage.core.errors import InputError
from strategic_usage.engine.market import Market, Sample, Service
from strategic_usage.engine.opening import open_market
from strategic_usage.engine.round import first_round
from strategic_usage.engine.state import State
from strategic_usage.run.ledger import Ledger, Tallies, tallies_by_scope


def fully_informed(state: State) -> State:
    """One round of each distinct learner, trained on everyone but the newcomers, with nobody gaming."""
    market, everyone = state.market, Sample(len(state.returning))
    distinct = {repr(learner): learner for learner in market.learners}.values()
    informed = Market(
        market.population,
        [Service(learner, start=everyone, name="yardstick") for learner in distinct],
        market.choice,
        holdout=market.holdout,
        stakes=market.stakes,
        tolerance=market.tolerance,
    )
    return first_round(open_market(informed, state.seed, state.returning))


def informed_round(state: State) -> State | None:
    """That round, if it says anything."""
    market = state.market
    right_about_everyone = not market.holdout and not any(learner.weighted for learner in market.learners)
    if right_about_everyone or market.periods is not None:  # In a replay it would know the future.
        return None
    try:
        return fully_informed(state)
    except InputError:  # The whole population can be inseparable, or of one class.
        return None
    except Exception:
        if all(service.first_model is None for service in market.services):
            raise
        return None  # A learner that was given its first model need not be able to start without one.


def yardstick_tallies(informed: State) -> Tallies:
    """The market's tallies in that round. It holds everyone's record."""
    ledger = Ledger()
    ledger.record(informed)
    tallies = tallies_by_scope(ledger.entries, informed.market)["market"]
    return replace(tallies, records=tallies.sums["users"][:, 0])
