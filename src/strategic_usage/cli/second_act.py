"""The demo's second act: memory drives the scammers out, so they start to alter their listings."""

from collections.abc import Sequence
from dataclasses import dataclass

import strategic_usage as su
from strategic_usage.core.roster import Past, Roster
from strategic_usage.report.text_table import Table, percent

CASE = "With altered listings"

_USERS, _ROUNDS, _FIRST_MOVES, _SEED = 160, 12, 4, 4
# A scammer moves up to 1 / √cost: past the middle of the gap between the classes, but not across it.
_HALF_GAP, _COST = 0.8, 0.45

SETTINGS = (
    f"{_USERS} other users with binary utility, and linear hard margins, for {_ROUNDS} rounds; "
    f"gaming at a cost of {_COST} from round {_FIRST_MOVES}"
)


@dataclass(frozen=True)
class LateGaming(su.Gaming):
    """Gaming that begins once the platforms have driven the scammers out."""

    def move(self, roster: Roster, last: Past | None, context: su.Context) -> Roster:
        return super().move(roster, last, context) if context.round >= _FIRST_MOVES else roster


def play(feature_names: Sequence[str], platforms: int) -> su.Run:
    """The users are not those of the first act, since `Gaming` needs straight boundaries."""
    drawn = su.separable(_USERS, margin=_HALF_GAP)
    people = su.Population(drawn.x, drawn.y, feature_names=feature_names, origin=drawn.origin)
    services = [su.Service(su.HardMargin(), su.Discount(0.5))] * platforms
    market = su.Market(people, services, su.BestResponse(utility="binary"), gaming=LateGaming(_COST))
    return su.simulate(market, _ROUNDS, _SEED, stop_early=False)


def sentences(run: su.Run) -> tuple[str, str]:
    """What to say before the table, and after it."""
    inside = run.totals["bad_in"]
    return (
        f"Second act, on a marketplace whose platforms have memory and draw straight boundaries. From round "
        f"{_FIRST_MOVES}, each scammer alters their listing just enough to be approved, if that is worth "
        "its cost.",
        f"The share who get in jumps from {percent(inside[_FIRST_MOVES - 1])} to "
        f"{percent(inside[_FIRST_MOVES])}. But the platforms remember what they were shown, so the "
        f"boundaries follow, and a disguise costs more and more. In round {run.rounds - 1}, "
        f"{percent(inside[-1])} get in.",
    )


def table(run: su.Run) -> Table:
    ways = {"As they are": "bad_in_as_is", "Altered": "bad_in_disguised"}
    rows = [[way, *(f"{share:.0%}" for share in run.totals[name])] for way, name in ways.items()]
    return Table("Scammers who get in", ["Round", *map(str, range(run.rounds))], rows)
