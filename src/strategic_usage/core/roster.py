"""Who faces the services in one round."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roster:
    """The users who face the services in a round. Change it with `dataclasses.replace`.

    Attributes:
        person: Each user's row in the population.
        x: The features that each presents.
        y: Their true labels.
        identity: The number by which a register knows each.
        active: Who is in the market. The others respond to the models, but no service sees them.
        effort: What changing features cost each user; None if that is nothing.
        disguised: Who would be declined everywhere with their true features, and has changed them.
        carry: Anything that the part which made this roster needs next round.
        whole: Whether these are the whole population, in its order.
    """

    person: Indices
    x: Floats
    y: Floats
    identity: Indices
    active: Mask
    effort: Floats | None = None
    disguised: Mask | None = None
    carry: Any = None
    whole: bool = False

    @classmethod
    def of(cls, population: Population, person: Any = None) -> "Roster":
        """These rows of the population, or all of them, active and as they truly are."""
        return cls.of_rows(population, None if person is None else frozen(_rows(person, population)))

    @classmethod
    def of_rows(cls, population: Population, rows: Indices | None) -> "Roster":
        """As `of`, for a read-only array of rows that are known to be in range."""
        whole, identities = rows is None, population.identities
        person = frozen(np.arange(len(population))) if rows is None else rows
        return cls(
            person=person,
            x=population.x if whole else frozen(population.x.take(person, axis=0)),
            y=population.y if whole else frozen(population.y[person]),
            identity=person if identities is None else frozen(identities[person]),
            active=frozen(person >= 0),
            whole=whole,
        )

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Roster({len(self):,} users, {np.count_nonzero(self.active):,} active)"

    def same_users_as(self, other: "Roster") -> bool:
        """Whether both list the same users in the same order."""
        return self.person is other.person or self.person.tobytes() == other.person.tobytes()

    def pick(self, values: Any) -> Any:
        """These users' entries of an array that covers the population. None stays None."""
        return values if values is None or self.whole else frozen(values[self.person])


class Past(NamedTuple):
    """The last round, as a part that moves the population sees it.

    Attributes:
        roster: Who faced the services, as every part had left them.
        usage: Their response, users × services.
        carry: This part's own carry.
    """

    roster: Roster
    usage: Floats
    carry: Any


class Offers(NamedTuple):
    """The scores of a roster's users, each users × services.

    Attributes:
        raw: As the models give them.
        own: As each service would decide alone, given its approval rate and each user's stakes.
        final: After the market's gates, such as a register. Users respond to these.
    """

    raw: Floats
    own: Floats
    final: Floats


def _rows(person: Any, population: Population) -> Indices:
    rows = np.array(person)
    in_range = not rows.size or (rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < len(population))
    if rows.ndim != 1 or not in_range:
        raise InputError(f"A roster lists rows of the population, from 0 to {len(population) - 1}.")
    return rows.astype(np.int64, copy=False)
