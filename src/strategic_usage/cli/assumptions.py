"""Saying what was read and what was assumed."""

from typing import TYPE_CHECKING

from strategic_usage.cli.terminal import notice, say
from strategic_usage.settings.market import Settings

if TYPE_CHECKING:
    from strategic_usage.engine.market import Market


def say_assumptions(market: "Market", settings: Settings, as_json: bool) -> None:
    from strategic_usage.settings.assumptions import assumptions

    notes = [*market.population.notes, *assumptions(market, settings)]
    if as_json:
        for note in notes:
            notice(note)
    else:
        say([*notes, ""])
