"""The users' half of a round: they move, they are scored, and they choose."""

from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, frozen
from strategic_usage.core.parts import Chance, Choice, Fit
from strategic_usage.core.roster import Offers, Past, Roster
from strategic_usage.engine import checks
from strategic_usage.engine.state import NEW_PART, Position, State


def move(position: Position, last: State | None, chance: Chance) -> tuple[Roster, tuple[Any, ...]]:
    """The round's roster, and the carry of each part that made it."""
    roster, carries = position.everyone, []
    for k, part in enumerate(position.market.movers):
        has_moved = last is not None and last.mover_carries[k] is not NEW_PART
        past = Past(last.roster, last.choice.usage, last.mover_carries[k]) if last and has_moved else None
        moved = part.move(roster, past, position.context(roster, chance))
        roster = checks.roster(part, moved, roster, position.everyone)
        carries.append(moved.carry)
    if position.market.holdout and roster.active is not position.everyone.active:
        roster = replace(roster, active=frozen(roster.active & roster.pick(position.everyone.active)))
    return roster, tuple(carries)


def offer(position: Position, roster: Roster, last: State | None, chance: Chance) -> tuple[Floats, Offers]:
    """The models' scores, and what the gates make of them."""
    unchanged = last and roster.x is last.roster.x and all(map(_score_alike, position.fits, last.fits))
    scores = last.raw_scores if last and unchanged else position.model_scores(roster.x)
    return scores, position.offers_to(roster, chance, scores)


def choose(
    position: Position, roster: Roster, offers: Offers, last: State | None, chance: Chance
) -> tuple[Choice, dict[Any, Any] | None]:
    """The users' choice and, if it stands while the scores do, a place for what follows from it."""
    if not len(roster):
        return Choice(frozen(np.empty(offers.final.shape[::-1])).T), None
    rule, earlier, same_scores = position.market.choice, None, False
    if last and roster.same_users_as(last.roster) and last.choice.carry is not NEW_PART:
        earlier, same_scores = last.choice, offers.final is last.offers.final
        if same_scores and last.standing is not None:
            return earlier, last.standing
    answer = rule.choose(offers.final, earlier, position.context(roster, chance))
    choice = checks.choice(rule, answer, offers.final.shape)
    # A rule holds no state, so once it repeats its last choice without a draw, it always will.
    stands = same_scores and not chance.used and _is_same(choice, earlier) and _is_stateless(rule)
    return choice, {} if stands else None


def _score_alike(fit: Fit, earlier: Fit) -> bool:
    """A learner whose model is still the best may hand back its scores in a new fit."""
    scores = fit.known_scores
    return fit is earlier or (
        fit.model is earlier.model and scores is not None and scores is earlier.known_scores
    )


def _is_stateless(rule: object) -> bool:
    """A plain class may count rounds in itself, though it promised not to."""
    return getattr(getattr(rule, "__dataclass_params__", None), "frozen", False)


def _is_same(choice: Choice, earlier: Choice | None) -> bool:
    return (
        earlier is not None and choice.carry is earlier.carry and np.array_equal(choice.usage, earlier.usage)
    )
