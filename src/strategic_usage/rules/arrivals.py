"""Who is in the market in each round: arrivals, replays and comebacks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import NO_ROWS, Indices, Mask
from strategic_usage.core.errors import InputError, check_number
from strategic_usage.core.parts import Context, Dynamics, Setup
from strategic_usage.core.population import Population
from strategic_usage.core.roster import Past, Roster


@dataclass(frozen=True)
class Arrivals(Dynamics):
    """Only a `share` of the users is active, and each round a share of those, the `turnover`, leaves.

    Their places go to a random draw from everyone who did not stay, so a turnover of 1 is a fresh
    sample every round. So is any round in which an earlier part, such as `Replay`, changes who could come.
    """

    share: float
    turnover: float = 0.1

    def __post_init__(self) -> None:
        check_number("The share of active users", self.share, 0, 1, above=True)
        check_number("The turnover", self.turnover, 0, 1)

    @property
    def settled(self) -> bool:
        return True  # The inactive respond to the models too, so whoever arrives has been judged already.

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        if self.share == 1 or not roster.active.any():
            return roster
        before = last.carry if last and roster.whole else None
        if before is None or (before & ~roster.active).any():
            active = self._first(roster.active, context)
        else:
            active = self._next(before, roster.active, context)
        return replace(roster, active=active, carry=active if roster.whole else None)

    def _first(self, eligible: Mask, context: Context) -> Mask:
        active, everyone = np.zeros_like(eligible), np.flatnonzero(eligible)
        size = max(1, round(self.share * len(everyone)))
        active[context.rng("arrivals").choice(everyone, size, replace=False)] = True
        return active

    def _next(self, active: Mask, eligible: Mask, context: Context) -> Mask:
        if not self.turnover:
            return active
        rng, inside, active = context.rng("arrivals"), np.flatnonzero(active), active.copy()
        # Rounded at random, so that a small turnover in a small market is not rounded away.
        leaving = int(self.turnover * len(inside) + rng.random())
        active[rng.choice(inside, leaving, replace=False)] = False
        active[rng.choice(np.flatnonzero(eligible & ~active), leaving, replace=False)] = True
        return active


@dataclass(frozen=True)
class Replay(Dynamics):
    """A round is one of the population's `periods`, and each user applies in their own period only.

    Everyone is scored before any service has learnt from them, so a replay needs no newcomers. A service
    that is given no `start` begins by approving everyone.
    """

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        by_period = context.population.applicants
        round = context.round
        return Roster.of_rows(context.population, by_period[round] if round < len(by_period) else NO_ROWS)

    def periods(self, population: Population) -> int:
        return len(population.applicants)

    def check(self, setup: Setup) -> None:
        if setup.population.periods is None:
            raise InputError(
                "A replay needs each user's period: read the table with `date`, or give `periods`."
            )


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
