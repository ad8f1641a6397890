"""Bad users who come back, perhaps under a new identity."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Indices
from strategic_usage.core.context import Context
from strategic_usage.core.errors import check_number
from strategic_usage.core.parts import Dynamics
from strategic_usage.core.roster import Past, Roster

_NEVER_SEEN = -1


class _Aliases(NamedTuple):
    latest: Indices  # For each true identity, the one that it last applied under.
    unused: int  # No identity has this number or a higher one.


@dataclass(frozen=True)
class Comeback(Dynamics):
    """Bad users who apply again.

    Args:
        chance: In a replay, the chance that a bad applicant, approved or not, applies again in the next
            period. In any other market everyone comes back anyway.
        new_identity: The chance that a bad user who comes back does so under a new identity.
    """

    chance: float = 0.0
    new_identity: float = 0.0

    def __post_init__(self) -> None:
        check_number("The chance of a comeback", self.chance, 0, 1)
        check_number("The chance of a new identity", self.new_identity, 0, 1)

    @property
    def settled(self) -> bool:
        return not self.new_identity

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        if last and self.chance and not roster.whole:
            bad = last.roster.person[last.roster.y < 0]
            again = bad[context.rng("comebacks").random(len(bad)) < self.chance]
            roster = Roster.of(context.population, np.concatenate([roster.person, again]))
        if not self.new_identity:
            return roster
        users = len(context.population)
        aliases = (last and last.carry) or _Aliases(np.full(users, _NEVER_SEEN), users)
        return self._renamed(roster, aliases, context)

    def _renamed(self, roster: Roster, aliases: _Aliases, context: Context) -> Roster:
        here, known_as = (roster.y < 0) & roster.active, aliases.latest[roster.identity]
        back = here & (known_as != _NEVER_SEEN)
        renamed = np.flatnonzero(back & (context.rng("identities").random(len(roster)) < self.new_identity))
        identity = np.where(back, known_as, roster.identity)
        identity[renamed] = aliases.unused + np.arange(len(renamed))
        latest = aliases.latest.copy()
        latest[roster.identity[here]] = identity[here]
        return replace(roster, identity=identity, carry=_Aliases(latest, aliases.unused + len(renamed)))
