"""Saying what was read and what was assumed."""

from typing import TYPE_CHECKING

from strategic_usage.cli.terminal import notice, say
from strategic_usage.settings.market import Settings

if TYPE_CHECKING:
    from strategic_usage.engine.market import Market


def say_assumptions(market: "Market", settings: Settings, as_json: bool) -> None:
    gain, cost = market.stakes.gain, market.stakes.cost
    stakes = f"A unit of good usage gains {gain:.4g} and a unit of bad usage costs {cost:.4g}"
    stakes += ", so approving everyone breaks even." if None in (settings.gain, settings.cost) else "."
    notes = [*market.population.notes, stakes]
    if market.holdout:
        notes.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    if as_json:
        for note in notes:
            notice(note)
    else:
        say([*notes, ""])
