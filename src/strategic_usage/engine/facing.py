"""The users' half of a round: they move, they are scored, and they choose."""

from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.answers import Choice
from strategic_usage.core.arrays import Floats, frozen
from strategic_usage.core.context import Chance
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
    unchanged = last is not None and roster.x is last.roster.x and position.fits == last.fits
    scores = last.raw_scores if last and unchanged else position.model_scores(roster.x)
    return scores, position.offers_to(roster, chance, scores)


def choose(position: Position, roster: Roster, offers: Offers, last: State | None, chance: Chance) -> Choice:
    if not len(roster):
        return Choice(frozen(np.empty(offers.final.shape[::-1])).T)
    rule = position.market.choice
    goes_on = last is not None and roster.same_users_as(last.roster) and last.choice.carry is not NEW_PART
    earlier = last.choice if last and goes_on else None
    return checks.choice(
        rule, rule.choose(offers.final, earlier, position.context(roster, chance)), offers.final.shape
    )
