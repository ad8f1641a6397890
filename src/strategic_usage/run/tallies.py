"""From the ledger's entries to the figures that `core/figures.py` defines.

A share of nobody is NaN here, and null in frames and JSON.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.core.figures import FIGURES, NEWCOMER
from strategic_usage.engine.market import Market
from strategic_usage.run.ledger import BY_GROUP, BY_SERVICE, Entry

Named = dict[str, Floats]

_PREFIXES = ("", NEWCOMER)


@dataclass(frozen=True, eq=False)
class Tallies:
    """The sums of one scope: the market, its services or its groups.

    Attributes:
        names: Those of the services or groups; the market has one, which is empty.
        sums: Each is rounds × cohorts × names.
        records: Rounds × names, or None. Records belong to no cohort.
    """

    names: Sequence[str]
    sums: Named
    records: Floats | None

    def figures(self, shown: Mask | None = None) -> Named:
        """Every figure that these sums give, each rounds × names. They are NaN where not `shown`."""
        found = {}
        for figure in FIGURES.values():
            if (tally := self.sums.get(figure.tally or figure.name)) is not None:
                found[figure.name] = share(tally, self.sums[figure.over]) if figure.over else tally
        if "market_share" in found:  # A service of a market that nobody uses has none of it.
            found["market_share"] = np.nan_to_num(found["market_share"])
        if shown is not None:
            found = {name: np.where(shown, values, np.nan) for name, values in found.items()}
        cohorts = enumerate(_PREFIXES[: self.sums["rows"].shape[1]])
        named = {prefix + name: values[:, c] for c, prefix in cohorts for name, values in found.items()}
        return named if self.records is None else named | {"records": self.records}

    def map(self, change: Callable[[Floats], Floats]) -> "Tallies":
        """The tallies with `change` applied to every array, whose first axis is the round."""
        sums = {name: change(values) for name, values in self.sums.items()}
        return Tallies(self.names, sums, None if self.records is None else change(self.records))


def tallies_by_scope(entries: Sequence[Entry], market: Market) -> dict[str, Tallies]:
    """For the "market", each "service" and, if there are any, each "group"."""
    services = dict(
        zip(BY_SERVICE, np.moveaxis(np.array([e.by_service for e in entries]), -1, 0), strict=True)
    )
    groups = dict(zip(BY_GROUP, np.moveaxis(np.array([e.by_group for e in entries]), -1, 0), strict=True))
    groups |= {name: np.array([entry.further[name] for entry in entries]) for name in entries[0].further}
    records = np.array([entry.records for entry in entries])

    stakes = [service.stakes or market.stakes for service in market.services]
    gains, costs = np.array([(own.gain, own.cost) for own in stakes]).T
    services["profit"] = gains * services.pop("good_amount") - costs * services.pop("bad_amount")
    whole = {name: values.sum(axis=2, keepdims=True) for name, values in (services | groups).items()}
    whole["users"] = whole["good_users"] + whole["bad_users"]

    services["usage"] = services["good_usage"] + services["bad_usage"]
    shared = {name: whole[name] for name in ("good_users", "bad_users", "users", "rows")}
    shared["all_usage"] = whole["good_usage"] + whole["bad_usage"]
    services |= {name: values.repeat(len(stakes), axis=2) for name, values in shared.items()}
    scopes = {
        "market": Tallies([""], whole, records.sum(axis=1, keepdims=True)),
        "service": Tallies(market.names, services, records),
    }
    if market.population.groups:
        scopes["group"] = Tallies(market.population.groups.names, groups, None)
    return scopes


def share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
