"""The rule of ten: nothing that is printed or stored describes fewer than ten customers.

The rows of one identity are one customer. Small groups, periods and bins are merged, or else withheld.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.history import stretches
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.core.population import Groups, Population
from strategic_usage.run.ledger import Tallies

if TYPE_CHECKING:
    import polars as pl

_GRIDS = (18, 12, 9, 6, 4, 3, 2)
_ENOUGH_SHOWN = 0.85


def describable(people: Population, rows: Indices) -> bool:
    """Whether these rows belong to enough customers."""
    return len(rows if people.identities is None else np.unique(people.identities[rows])) >= FEWEST_DESCRIBED


def _too_small(people: Population, groups: Groups, rows: Indices) -> Mask:
    """The groups whose members among `rows` must not be described."""
    small, cover = _small_and_cover(people, groups, rows)
    if cover is not None:
        small[cover] = True
    return small | (np.bincount(groups.codes[rows], minlength=len(small)) == 0)  # A 0 gives all their labels.


def _small_and_cover(people: Population, groups: Groups, rows: Indices) -> tuple[Mask, int | None]:
    """The groups with too few members, and one more if these are too few even together.

    Without it, the whole less the other groups would describe them. It is the one that will be missed least.
    """
    codes, count = groups.codes[rows], len(groups.names)
    members = rows
    if people.identities is not None:
        members, codes = np.divmod(np.unique(people.identities[rows] * count + codes), count)
    sizes = np.bincount(codes, minlength=count)
    small = (sizes > 0) & (sizes < FEWEST_DESCRIBED)
    if not 0 < len(np.unique(members[small[codes]])) < FEWEST_DESCRIBED:
        return small, None
    large = np.flatnonzero(sizes >= FEWEST_DESCRIBED).tolist()
    return small, min(large, key=lambda k: (groups.names[k] != MISSING_NAME, sizes[k]), default=None)


def by_group(tallies: Tallies, people: Population, cohorts: list[Mask]) -> Tallies:
    """Merge small groups, and make NaN the sums over too few good customers of a group, or bad ones.

    `cohorts` marks the rows that each cohort's tallies are of.
    """
    assert people.groups
    merged = merged_groups(people, people.groups, np.arange(len(people)))
    members = np.zeros((len(people.groups.names), len(merged.names)))
    members[people.groups.codes, merged.codes] = 1
    sums = {name: values @ members for name, values in tallies.sums.items()}
    for who, among in ("good_", people.y > 0), ("bad_", people.y < 0):
        hidden = np.array([_too_small(people, merged, np.flatnonzero(among & rows)) for rows in cohorts])
        sums |= {name: np.where(hidden, np.nan, sums[name]) for name in sums if name.startswith(who)}
    return Tallies(merged.names, sums, None)


def merged_groups(people: Population, groups: Groups, rows: Indices) -> Groups:
    """Merge the groups that have too few customers among `rows`, with another if that is still too few."""
    small, cover = _small_and_cover(people, groups, rows)
    if not small.any():
        return groups
    names = [name for name, merged in zip(groups.names, small, strict=True) if not merged]
    places = (~small).cumsum() - 1
    if cover is None:
        places[small] = len(names)
        names.append("(small groups)")
    else:
        places[small] = places[cover]
        names[places[cover]] += " and small groups"
    return Groups(tuple(names), places[groups.codes])


def with_merged_periods(tallies: Tallies, people: Population) -> tuple[Indices, Tallies]:
    """The first period of each stretch, and the stretches' totals. Records are as the stretch begins."""
    firsts = _first_periods(tallies, people)
    sums = {name: np.add.reduceat(values, firsts) for name, values in tallies.sums.items()}
    if not describable(people, rows_in(people, range(len(tallies.sums["rows"])))):
        sums = {name: np.full_like(values, np.nan) for name, values in sums.items()}
    return firsts, Tallies(tallies.names, sums, None if tallies.records is None else tallies.records[firsts])


def describable_periods(tallies: Tallies, people: Population) -> Mask:
    """The periods whose own figures may be shown: they have enough customers, and cover for no other."""
    periods = range(len(tallies.sums["rows"]))
    firsts = _first_periods(tallies, people)
    alone = set(firsts[np.diff(firsts, append=len(periods)) == 1].tolist())
    return np.array([t in alone and describable(people, rows_in(people, [t])) for t in periods])


def _first_periods(tallies: Tallies, people: Population) -> Indices:
    """Where each stretch of periods with enough customers begins, as far as the run has played."""
    sizes = tallies.sums["rows"][:, 0, 0]
    played = [t for t in stretches(people).tolist() if t < len(sizes)]
    # A period without applicants describes nobody, unless a few come back in it.
    firsts = [t for t in played if len(people.applicants[t]) or not sizes[t]]
    while len(firsts) > 1 and not describable(people, rows_in(people, range(firsts[-1], len(sizes)))):
        firsts.pop()
    return np.array([0, *firsts[1:]])


def rows_in(people: Population, periods: Iterable[int]) -> Indices:
    """The rows that apply in these periods."""
    applicants = [rows for t in periods for rows in people.applicants[t : t + 1]]
    return np.concatenate([np.empty(0, np.int64), *applicants])


def each_customer_once(people: Population) -> Population:
    """The features and label of each customer's first row."""
    if people.identities is None:
        return people
    rows = np.unique(people.identities, return_index=True)[1]
    return Population(people.x[rows], people.y[rows])


def inner_range(people: Population) -> tuple[Floats, Floats] | None:
    """Each feature's lowest and highest value, but for the few most extreme users, whom it would give away.

    There is none if a feature sets only a few users apart, since its name would describe them.
    """
    extreme = FEWEST_DESCRIBED - 1
    if len(people) <= 2 * extreme:
        return None
    ends = [extreme, len(people) - 1 - extreme]
    low, high = np.partition(people.x, ends, axis=0)[ends]
    return None if (low == high).any() else (low, high)


def coarse(bins: "pl.DataFrame") -> "pl.DataFrame":
    """Merge bins until each holds enough people, on the finest grid that so keeps most of them."""
    import polars as pl

    if bins.is_empty() or bins["users"].to_numpy().min() >= FEWEST_DESCRIBED:
        return bins
    place = pl.col("x", "y")
    low, span = place.min(), place.max() - place.min()
    grids = []
    for cells in _GRIDS:
        cell = ((place - low) / span * cells).fill_nan(0).floor().clip(0, cells - 1)
        merged = bins.with_columns(low + (cell + 0.5) / cells * span).group_by("x", "y", "good")
        grids.append(merged.agg(pl.sum("users")).filter(pl.col("users") >= FEWEST_DESCRIBED))
        if grids[-1]["users"].sum() >= _ENOUGH_SHOWN * float(bins["users"].sum()):
            break
    return max(grids, key=lambda grid: grid["users"].sum()).sort("x", "y", "good")


def with_coarse_bins(
    about: Mapping[str, Any], tables: Mapping[str, "pl.DataFrame"]
) -> dict[str, "pl.DataFrame"]:
    """Stored tables as a page may show them. Format 1 stored bins of any size."""
    import polars as pl

    if "bins" not in tables or all(facts.get("public") for facts in about["cases"]):
        return dict(tables)
    runs = tables["bins"].partition_by("case", as_dict=True, include_key=False)
    bins = [coarse(own).with_columns(case=pl.lit(name)) for (name,), own in runs.items()]
    return {**tables, "bins": pl.concat(bins)}
