"""Rows that are copies of one another, as after oversampling or a faulty join."""

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask

_CHANCE = 0.01
_FEWEST_COPIES, _FEWEST_ORIGINALS = 10, 4
_SHARE_THAT_MATTERS = 0.1  # Of the good rows, or of the bad.
_MOST_MIXED = 0.1  # Sets of equal rows with both labels, as a share of what chance would give.


def find_copies(values: pl.DataFrame, hashes: pl.Series, good: Mask) -> Indices | None:
    """For each row, the first that it is a copy of, or itself. None if rows repeat only as strangers do.

    Equal rows are copies if their values are too rare to meet so often. Columns that depend on each other
    make such meetings too, but then the labels of equal rows differ, which those of copies never do.
    """
    rows, goods = len(good), int(np.count_nonzero(good))
    if rows - hashes.n_unique() < max(_FEWEST_COPIES, _SHARE_THAT_MATTERS * min(goods, rows - goods)):
        return None
    from scipy.special import pdtrc

    _, first, sets, sizes = np.unique(
        hashes.to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    shares = values.select(pl.len().over(name).alias(name) / rows for name in values.columns)
    expected_twins = (rows - 1) * shares[first].to_numpy().prod(axis=1)
    unlikely = (sizes > 1) & (pdtrc(np.maximum(sizes - 2, 0), expected_twins) < _CHANCE)

    good_in_set = np.bincount(sets, good)
    mixed = (good_in_set > 0) & (good_in_set < sizes)
    good_share = good[first].mean()
    mixed_by_chance = 1 - good_share ** sizes[unlikely] - (1 - good_share) ** sizes[unlikely]
    copied = unlikely & ~mixed
    if copied.sum() < _FEWEST_ORIGINALS or (unlikely & mixed).sum() > _MOST_MIXED * mixed_by_chance.sum():
        return None
    originals = np.where(copied[sets], first[sets], np.arange(rows))
    is_copy = originals != np.arange(rows)
    return originals if max(is_copy[good].mean(), is_copy[~good].mean()) >= _SHARE_THAT_MATTERS else None
