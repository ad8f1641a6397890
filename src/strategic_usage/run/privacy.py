"""Merging groups and periods, so that nothing which is printed or stored describes only a few people.

People are counted as customers: the rows of one identity are one person.
"""

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.core.population import Groups, Population
from strategic_usage.run.ledger import Tallies


def _too_small(people: Population, groups: Groups, rows: Indices) -> Mask:
    """The groups whose members among `rows` must not be described."""
    small, cover = _small_and_cover(people, groups, rows)
    if cover is not None:
        small[cover] = True
    return small


def _small_and_cover(people: Population, groups: Groups, rows: Indices) -> tuple[Mask, int | None]:
    """The groups with too few members, and one more if these are too few even together.

    Without it, the whole less the other groups would describe them. It is the one that will be missed least.
    """
    codes, count = groups.codes[rows], len(groups.names)
    if people.identities is None:
        members = rows
    else:
        members, codes = np.divmod(np.unique(people.identities[rows] * count + codes), count)
    sizes = np.bincount(codes, minlength=count)
    small = (sizes > 0) & (sizes < FEWEST_DESCRIBED)
    if not 0 < len(np.unique(members[small[codes]])) < FEWEST_DESCRIBED:
        return small, None
    large = np.flatnonzero(sizes >= FEWEST_DESCRIBED).tolist()
    return small, min(large, key=lambda k: (groups.names[k] != MISSING_NAME, sizes[k]), default=None)


def by_group(tallies: Tallies, people: Population, cohorts: list[Mask]) -> Tallies:
    """Small groups become one, and the sums over too few good users of a group, or bad ones, become NaN.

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
    """Groups with too few members among `rows` become one, or join another if that is still too few."""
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


def enough_rows(tallies: Tallies, *, each_round_is_new: bool) -> tuple[Mask, Mask]:
    """Where a mean over these rounds describes enough people, and where a single round's value does."""
    rows = tallies.sums["rows"]
    people = rows.sum(axis=0, keepdims=True) if each_round_is_new else rows.max(axis=0, keepdims=True)
    return people >= FEWEST_DESCRIBED, rows >= FEWEST_DESCRIBED


def with_merged_periods(tallies: Tallies, people: Population) -> tuple[Indices, Tallies]:
    """The first period of each stretch, and the stretches' totals. Records are as the stretch begins."""
    firsts = _first_periods(tallies.sums["rows"][:, 0, 0], people)
    sums = {name: np.add.reduceat(values, firsts) for name, values in tallies.sums.items()}
    if 0 < sums["rows"].sum() < FEWEST_DESCRIBED:  # A run cut short has nothing to merge them with.
        sums = {name: np.full_like(values, np.nan) for name, values in sums.items()}
    return firsts, Tallies(tallies.names, sums, None if tallies.records is None else tallies.records[firsts])


def _first_periods(sizes: Floats, people: Population) -> Indices:
    """Where each stretch of periods begins, if one with too few customers runs on into the next.

    Too few at the end join the stretch before them. An empty period describes nobody, so it may stand alone.
    """
    firsts: list[int] = []
    customers, thin, filled, last_filled = set[int](), False, False, 0
    for period, size in enumerate(sizes):
        if not thin:
            last_filled = len(firsts) if filled else last_filled
            firsts.append(period)
            customers, filled = set(), False
        customers.update(_some_customers(people, period))
        filled |= size > 0
        thin = filled and len(customers) < FEWEST_DESCRIBED
    return np.array(firsts[: max(last_filled, 1)] if thin else firsts)


def _some_customers(people: Population, period: int) -> list[int]:
    """Enough of a period's customers to describe it, or all that it has."""
    rows = people.applicants[period] if period < len(people.applicants) else np.empty(0, np.int64)
    customers = rows if people.identities is None else np.unique(people.identities[rows])
    return customers[:FEWEST_DESCRIBED].tolist()


def each_customer_once(people: Population) -> Population:
    """The features and label of each customer's first row."""
    if people.identities is None:
        return people
    rows = np.unique(people.identities, return_index=True)[1]
    return Population(people.x[rows], people.y[rows])
