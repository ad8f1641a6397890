"""Bad users who copy good ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.context import Context, Setup
from strategic_usage.core.errors import check_count
from strategic_usage.core.parts import Dynamics
from strategic_usage.core.roster import Past, Roster
from strategic_usage.rules.gaming import with_changes


@dataclass(frozen=True)
class Mimicry(Dynamics):
    """A bad user whom everyone declines copies active good users, and presents the first copy that passes.

    It works with any model and any table.

    Args:
        columns: What can be copied: names of the table's columns, or features' indices. All by default.
        tries: How many good users they may copy in a round.
    """

    columns: Sequence[str | int] | None = None
    tries: int = 3

    def __post_init__(self) -> None:
        check_count("The number of tries", self.tries, 0)

    @property
    def settled(self) -> bool:
        return not self.tries

    def check(self, setup: Setup) -> None:
        setup.population.features_of(self.columns)

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        # A copy of a newcomer would put their features on file, where nobody may learn from them.
        good = np.flatnonzero((roster.y > 0) & roster.active)
        if not (self.tries and len(good)):
            return roster

        def declined(x: Floats) -> Any:
            return ~context.setup.approves(context.offers(replace(roster, x=x)).final).any(axis=1)

        movable, x = context.population.features_of(self.columns), roster.x.copy()
        weights = roster.pick(context.population.weights)
        odds = None if weights is None else weights[good] / weights[good].sum()
        refused = trying = (roster.y < 0) & declined(roster.x)
        for _ in range(self.tries):
            copied = context.rng("mimicry").choice(good, len(roster), p=odds)
            x[np.ix_(trying, movable)] = roster.x[np.ix_(copied[trying], movable)]
            if not (trying := trying & declined(x)).any():
                break
        x[trying] = roster.x[trying]
        disguised = refused & ~trying
        return with_changes(roster, x, disguised) if disguised.any() else roster
