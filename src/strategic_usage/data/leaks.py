"""What would flatter a model: copies among the rows, and columns that give the label away."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.data.dates import equal_stretches
from strategic_usage.data.selection import Parsed
from strategic_usage.data.table import frame_of
from strategic_usage.learners.cross_validation import auc

Leak = tuple[int, ...]
"""The indices of columns that together give the label away."""

_CHANCE = 0.01
_FEWEST_COPIES, _FEWEST_ORIGINALS = 10, 4
_SHARE_THAT_MATTERS = 0.1  # Of the good rows, or of the bad.
_MOST_MIXED = 0.1  # Sets of equal rows with both labels, as a share of what chance would give.

_SAMPLE = 1_000  # Rows of each class.
_FEWEST_ALONE, _FEWEST_TOGETHER = 5, 20  # Rows of each class.
_MOST_SEARCHED = 100  # Columns, for leaks of more than one.
_FEW_VALUES = 10
_ROWS_FOR_EACH_VALUE = 5

_NEARLY_EVERYONE = 0.99
_MOST, _FEW = 0.8, 0.015  # Shares of one class and of the other, that a threshold marks.
_MANY, _HARDLY_ANY = 0.4, 0.005

_LARGEST_LEAK = 4
_STRONG_AUC, _EXCELLENT_AUC = 0.9, 0.96
_WEIGHED_SINGLY = 6  # With more columns than this, the lightest third go at once.
_RIDGE = 0.01
_REFITS = 6

_MOST_STRETCHES = 12
_FEWEST_IN_A_STRETCH, _SAMPLE_OF_A_STRETCH = 30, 400  # Rows of each class.
_WEAK_AUC = 0.6


@dataclass(frozen=True, eq=False)
class Screening:
    """Tells the reader which rows to count as one customer, and which columns to warn of.

    Attributes:
        copies: For each row, the first that it is a copy of, if rows were copied.
        leaks: The leaks of the whole table.
        partial_leaks: The columns that leak in only a stretch of a history, and about where that begins.
        shuffled: The rows but for copies, in a random order that does not depend on the file's.
    """

    copies: Indices | None
    leaks: list[Leak]
    partial_leaks: dict[int, int]
    shuffled: Indices


def screen(rows: Parsed, columns: Mapping[int, pl.Series], *, copies_too: bool) -> Screening:
    """Look for copied rows, and for leaks that are not wholly trusted."""
    trusted = rows.request.trusted
    every = [*columns.values(), *([rows.timeline.applied.values] if rows.timeline else [])]
    compared = [column for column in every if not _may_be_a_key(column)] or every
    values = frame_of(compared)
    hashes = values.hash_rows()
    copies = find_copies(values, hashes, rows.good) if copies_too else None
    if len(compared) < len(every):
        hashes = frame_of(every).hash_rows()
    order = np.argsort(hashes.to_numpy())
    if copies is not None:
        order = order[copies[order] == order]
    leaks = find_leaks(columns, rows.good, order)
    others = {k: column for k, column in columns.items() if not any(k in leak for leak in leaks)}
    partial = find_partial_leaks(others, rows.good, order, rows.timeline.periods) if rows.timeline else {}
    partial = {k: period for k, period in partial.items() if k not in trusted}
    return Screening(copies, [leak for leak in leaks if set(leak) - trusted], partial, order)


def _may_be_a_key(values: pl.Series) -> bool:
    """Whether these are whole numbers that never repeat, as when copies were given numbers of their own."""
    return all((part % 1 == 0).all() and part.n_unique() == len(part) for part in (values.head(5000), values))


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


def find_leaks(columns: Mapping[int, pl.Series], good: Mask, rows: Indices) -> list[Leak]:
    """Find the columns that give away the labels of these rows, alone, in pairs or by a formula.

    Categories come as whole numbers, and all else as floats.
    """
    values, good = _sample(columns, good, rows, _SAMPLE)
    if (fewest := min(good.sum(), (~good).sum())) < _FEWEST_ALONE:
        return []
    scores = {k: _score(column, good) for k, column in values.items()}
    leaks: list[Leak] = [(k,) for k in values if _leaks_alone(values[k], scores[k], good)]
    if fewest < _FEWEST_TOGETHER:
        return leaks

    strength = {k: abs(_auc(score, good) - 0.5) for k, score in scores.items() if (k,) not in leaks}
    strongest = sorted(strength, key=lambda k: -strength[k])
    left = {k: values[k] for k in sorted(strongest[:_MOST_SEARCHED])}
    for pair in _matching_pairs(left, good):
        if left.keys() >= set(pair):
            leaks.append(pair)
            left = {k: column for k, column in left.items() if k not in pair}
    terms = {k: _terms(column, good) for k, column in left.items()}
    while len(terms) > 1 and (leak := _formula(terms, good)):
        leaks.append(leak)
        terms = {k: block for k, block in terms.items() if k not in leak}
    return leaks


def find_partial_leaks(
    columns: Mapping[int, pl.Series], good: Mask, rows: Indices, periods: Indices
) -> dict[int, int]:
    """Find the columns that leak in only a stretch of a history, each with about the period where it begins.

    A column must have changed, since one that is always strong may pass for a leak in some stretch by luck.
    """
    is_rare = good[rows] == (good.mean() < 0.5)
    if (count := min(_MOST_STRETCHES, is_rare.sum() // _FEWEST_IN_A_STRETCH)) < 2:
        return {}
    # The rows are shuffled, so the first of them are a sample, and enough for every stretch.
    rare, common = (rows[own][: _MOST_STRETCHES * 10 * _SAMPLE_OF_A_STRETCH] for own in (is_rare, ~is_rare))
    firsts = equal_stretches(periods[rare], count).tolist()
    rows = np.r_[rare, common]
    stretch_of = np.searchsorted(firsts[1:], periods[rows], "right")
    begins, recorded = dict[int, int](), dict[int, int]()
    aucs: dict[int, list[float]] = {k: [] for k in columns}
    for stretch, first in enumerate(firsts):
        values, labels = _sample(columns, good, rows[stretch_of == stretch], _SAMPLE_OF_A_STRETCH)
        for k, column in values.items() if min(labels.sum(), (~labels).sum()) >= _FEWEST_TOGETHER else ():
            score = _score(column, labels)
            aucs[k].append(0.5 + abs(_auc(score, labels) - 0.5))
            if _leaks_alone(column, score, labels):
                begins.setdefault(k, first)
            if not np.ptp(score) and k not in begins:
                recorded[k] = stretch + 1
    leaks = {
        k: period
        for k, period in begins.items()
        if min(aucs[k]) < (_STRONG_AUC if max(aucs[k]) >= _NEARLY_EVERYONE else _WEAK_AUC)
    }
    # A column that began late may leak together with others. It may have begun within its first stretch.
    if late := {k: stretch for k, stretch in recorded.items() if stretch < len(firsts) and k not in begins}:
        since = min(max(late.values()) + 1, len(firsts) - 1)
        others = {k: column for k, column in columns.items() if k not in begins}
        for leak in find_leaks(others, good, rows[stretch_of >= since]):
            leaks |= {k: firsts[late[k]] for k in leak if k in late}
    return leaks


def _sample(
    columns: Mapping[int, pl.Series], good: Mask, rows: Indices, most: int
) -> tuple[dict[int, Floats], Mask]:
    """The values and labels of up to `most` of these rows from each class, evenly spaced in their order."""
    is_good = good[rows]
    sample = np.concatenate([own[:: len(own) // most + 1] for own in (rows[is_good], rows[~is_good])])
    places = pl.Series(sample, dtype=pl.UInt32)
    return {k: column.gather(places).to_numpy() for k, column in columns.items()}, good[sample]


def _score(values: Floats | Indices, good: Mask) -> Floats:
    """Order the rows by a column: a quantity as it is, with gaps last, and categories by their labels."""
    distinct, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind == "f" and len(distinct) > _FEW_VALUES:
        return codes.astype(float)
    if _ROWS_FOR_EACH_VALUE * len(distinct) > len(values):
        return codes.astype(float) if values.dtype.kind == "f" else np.zeros(len(values))
    # A rare category would seem to know its few labels, so it stays neutral.
    sizes = np.bincount(codes)
    balance = np.bincount(codes, _signs(good)) / sizes
    return np.where(sizes >= _ROWS_FOR_EACH_VALUE, balance, 0.0)[codes]


def _signs(good: Mask) -> Floats:
    """Weights that add up to 1 over the good rows, and to -1 over the bad."""
    return np.where(good, 1 / good.sum(), -1 / (~good).sum())


def _gives_away(score: Floats, good: Mask) -> bool:
    """Whether a threshold sorts nearly everyone, or marks most of one class and few of the other.

    The few are counted as one more than were seen, so that a small sample proves nothing.
    """
    goods, bads = _up_to_each_threshold(score, good)
    return _sorts_nearly_everyone(goods, bads) or any(
        ((marked >= _MOST * one[-1]) & (strays + 1 <= _FEW * other[-1])).any()
        for one, other in [(goods, bads), (bads, goods)]
        for marked, strays in [(one, other), (one[-1] - one, other[-1] - other)]
    )


def _sorts_nearly_everyone(goods: Floats, bads: Floats) -> bool:
    return bool(0.5 + np.abs(goods / goods[-1] - bads / bads[-1]).max() / 2 >= _NEARLY_EVERYONE)


def _leaks_alone(values: Floats, score: Floats, good: Mask) -> bool:
    """Whether the score tells, or only one class has any other value, as only bad loans have recoveries."""
    if _gives_away(score, good):
        return True
    codes = np.unique(values, return_inverse=True)[1]
    filled = codes != np.bincount(codes).argmax()
    return any(
        filled[one].mean() >= _MANY and filled[~one].sum() + 1 <= _HARDLY_ANY * (~one).sum()
        for one in (good, ~good)
    )


def _up_to_each_threshold(score: Floats, good: Mask) -> tuple[Floats, Floats]:
    codes = np.unique(score, return_inverse=True)[1]
    return np.bincount(codes, good).cumsum(dtype=float), np.bincount(codes, ~good).cumsum(dtype=float)


def _auc(score: Floats, good: Mask) -> float:
    return auc(np.where(good, 1.0, -1.0), score)


def _matching_pairs(columns: Mapping[int, Floats], good: Mask) -> Iterator[Leak]:
    """Pairs whose table of joint values, or whose being equal, gives the label away."""
    codes = {k: np.unique(values, return_inverse=True)[1] for k, values in columns.items()}
    is_short = {k: code.max() < _FEW_VALUES for k, code in codes.items()}
    signs = _signs(good)
    for a, b in combinations(columns, 2):
        joint = codes[a] * _FEW_VALUES + codes[b] if is_short[a] and is_short[b] else columns[a] == columns[b]
        differ_enough = np.abs(np.bincount(joint, signs)).sum() / 2 >= _MOST - _FEW
        if differ_enough and _gives_away(_score(joint, good), good):
            yield a, b


def _terms(values: Floats, good: Mask) -> Floats:
    """What a column adds to a formula. With logarithms, a ratio is a sum too."""
    if values.dtype.kind != "f":
        codes = np.unique(values, return_inverse=True)[1]
        balance = np.bincount(codes[::2], np.where(good[::2], 1, -1), minlength=codes.max() + 1)
        terms = (balance / (np.bincount(codes) + _ROWS_FOR_EACH_VALUE))[codes][:, None]
    else:
        filled = np.nan_to_num(values)
        scaled = filled / (np.abs(filled).max() or 1)
        terms = np.column_stack([scaled, np.arcsinh(filled), filled == 0, np.isnan(values)])
    terms = terms[:, np.ptp(terms, axis=0) > 0]
    return (terms - terms.mean(axis=0)) / terms.std(axis=0)


def _formula(terms: Mapping[int, Floats], good: Mask) -> Leak | None:
    """A few columns whose weighted sum gives the label away, found by dropping those that matter least."""
    tested = good[1::2]

    def parts_of(kept: Sequence[int], refits: int = _REFITS) -> Floats:
        return _fitted_parts([terms[k] for k in kept], good, refits)

    kept = tuple(terms)
    while len(kept) > _WEIGHED_SINGLY:
        parts = parts_of(kept, refits=1)
        if _auc(parts.sum(axis=0), tested) < _STRONG_AUC:
            return None
        heaviest = np.argsort(-parts.std(axis=1))[: max(_WEIGHED_SINGLY, 2 * len(kept) // 3)]
        kept = tuple(kept[place] for place in sorted(heaviest))
    while len(kept) > 1 and _auc((parts := parts_of(kept)).sum(axis=0), tested) >= _STRONG_AUC:
        subsets = combinations(kept, len(kept) - 1)
        best_auc, best = max((_auc(parts_of(fewer).sum(axis=0), tested), fewer) for fewer in subsets)
        if _is_leak(parts, tested, best_auc):
            return kept
        kept = best
    return None


def _is_leak(parts: Floats, good: Mask, auc_of_fewer: float) -> bool:
    """Tell a formula that leaks from honest measurements that separate the classes, like Banknote's.

    Those add to each other a step at a time. The parts of a leak are weak until all are there, or cancel
    out, as what was lent and what was repaid do.
    """
    score = parts.sum(axis=0)
    if len(parts) > _LARGEST_LEAK or not _gives_away(score, good):
        return False
    if auc_of_fewer < _STRONG_AUC:
        return True
    cancel = score.std() < parts.std(axis=1).max()
    if cancel and auc_of_fewer < _EXCELLENT_AUC:
        return True
    return len(parts) == 2 and _sorts_nearly_everyone(*_up_to_each_threshold(score, good))


def _fitted_parts(blocks: Sequence[Floats], good: Mask, refits: int) -> Floats:
    """Each block's part of a linear score, fitted to the even rows and given for the odd ones.

    Least squares, refitted to the rows that it does not yet place well, sharpens towards a margin.
    """
    x = np.column_stack([*blocks, np.ones(len(good))])[::2]
    y, near = np.where(good[::2], 1.0, -1.0), np.ones(len(x), bool)
    for _ in range(refits):
        weights = np.linalg.solve(x[near].T @ x[near] + _RIDGE * np.eye(x.shape[1]), x[near].T @ y[near])
        if not (near := y * (x @ weights) < 1).any():
            break
    edges = np.cumsum([block.shape[1] for block in blocks])
    return np.array([block[1::2] @ own for block, own in zip(blocks, np.split(weights, edges), strict=False)])
