"""Merging groups and periods, so that nothing which is printed or stored describes only a few people."""

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.population import Groups
from strategic_usage.run.tallies import Tallies

SMALL_GROUPS = "(small groups)"


def merged_groups(groups: Groups) -> Groups:
    """Groups of too few rows become one. While that is too small itself, the next smallest joins it."""
    sizes = np.bincount(groups.codes, minlength=len(groups.names))
    if sizes.min() >= FEWEST_DESCRIBED:
        return groups
    order = np.argsort(sizes, kind="stable")
    small = max(
        np.count_nonzero(sizes < FEWEST_DESCRIBED), 1 + sizes[order].cumsum().searchsorted(FEWEST_DESCRIBED)
    )
    kept = np.sort(order[small:])
    places = np.full(len(sizes), len(kept))
    places[kept] = np.arange(len(kept))
    return Groups((*(groups.names[k] for k in kept), SMALL_GROUPS), places[groups.codes])


def with_merged_groups(tallies: Tallies, groups: Groups) -> Tallies:
    merged = merged_groups(groups)
    members = np.zeros((len(groups.names), len(merged.names)))
    members[groups.codes, merged.codes] = 1
    return Tallies(merged.names, tallies.map(lambda values: values @ members).sums, None)


def enough_rows(tallies: Tallies, *, each_round_is_new: bool) -> tuple[Mask, Mask]:
    """Where a mean over these rounds describes enough people, and where a single round's value does."""
    rows = tallies.sums["rows"]
    people = rows.sum(axis=0, keepdims=True) if each_round_is_new else rows.max(axis=0, keepdims=True)
    return people >= FEWEST_DESCRIBED, rows >= FEWEST_DESCRIBED


def with_merged_periods(tallies: Tallies) -> tuple[Indices, Tallies]:
    """The first period of each stretch, and the stretches' totals. Records are as the stretch begins."""
    firsts = _first_periods(tallies.sums["rows"][:, 0, 0])
    sums = {name: np.add.reduceat(values, firsts) for name, values in tallies.sums.items()}
    return firsts, Tallies(tallies.names, sums, None if tallies.records is None else tallies.records[firsts])


def _first_periods(rows: Floats) -> Indices:
    """Where each stretch of periods begins, if one with too few rows runs on into the next.

    Too few at the end join the stretch before them. An empty period describes nobody, so it may stand alone.
    """
    firsts: list[int] = []
    count, last_filled = 0.0, 0
    for period, size in enumerate(rows):
        if not 0 < count < FEWEST_DESCRIBED:
            last_filled = len(firsts) if count else last_filled
            firsts.append(period)
            count = 0.0
        count += size
    return np.array(firsts[: max(last_filled, 1)] if 0 < count < FEWEST_DESCRIBED else firsts)
