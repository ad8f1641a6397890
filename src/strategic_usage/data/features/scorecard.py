"""How one column becomes features that wild values, placeholders and rare categories cannot upset.

Nothing here sees a label, and nothing depends on the order of the rows.
"""

import math
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.data.columns.contents import Measures
from strategic_usage.data.columns.text import Text
from strategic_usage.data.features.naming import discreetly, shown_words

_QUANTILES = 201
_FLAGGED_SHARE = 0.01
_MOST_CODES = 6  # At one end of a column.
_CATEGORY_SHARE = 0.005
_HALF_RANGE = math.sqrt(3)  # Ranks spread evenly this far from 0 have a variance of 1.


@dataclass(frozen=True, eq=False)
class RankedNumber:
    """A number's rank, the rank's distance from the middle, and flags for common values and for gaps.

    A placeholder or a special code is a common value at or near one end, or the commonest, so its flag frees
    it from the trend. Between `knots` ranks are interpolated, and a gap has the middle rank.
    """

    names: tuple[str, ...]
    knots: Floats
    ranks: Floats
    curves: int  # How many of the rank and its distance are features.
    flagged: tuple[float, ...]
    flags_gaps: bool
    remark: str

    @classmethod
    def fit(cls, measures: Measures, customers: Indices | None) -> "RankedNumber":
        name, rows = measures.column.name, len(measures.values)
        ordered = np.sort(measures.values.drop_nulls().to_numpy()) + 0.0  # Adding 0 turns -0 into 0.
        knots = _knots(ordered)
        below, up_to = ordered.searchsorted(knots, "left"), ordered.searchsorted(knots, "right")
        ranks, sizes = ((below + up_to) / len(ordered) - 1) * _HALF_RANGE, up_to - below

        # Of k distinct values, k - 1 features say all that there is.
        curves = min(2, len(knots) - 1)
        is_common = sizes >= max(FEWEST_DESCRIBED, _FLAGGED_SHARE * rows)
        last = len(knots) - 1
        codes = [*_set_apart(knots, is_common), *(last - k for k in _set_apart(knots[::-1], is_common[::-1]))]
        common = [k for k in dict.fromkeys([int(sizes.argmax()), last, 0, *codes]) if is_common[k]]
        flagged = knots[sorted(common[: len(knots) - 1 - curves])].tolist()
        flags_gaps = rows - len(ordered) >= FEWEST_DESCRIBED

        shown = discreetly({value: _shown(value, measures) for value in flagged}, measures.values, customers)
        names = [name, f"{name} is far from the middle"][:curves] + [f"{name}={value}" for value in shown]
        if flags_gaps:
            names.append(f"{name} is missing")
        remark = f"{listed(shown)} flagged" if shown else ""
        return cls(tuple(names), knots, ranks, curves, tuple(flagged), flags_gaps, remark)

    def write(self, values: pl.Series, out: Floats) -> None:
        numbers = values.to_numpy()
        if self.curves:
            out[0] = np.interp(numbers, self.knots, self.ranks)
            if values.has_nulls():
                out[0, np.isnan(numbers)] = 0.0
        if self.curves > 1:
            np.subtract(np.abs(out[0]), _HALF_RANGE / 2, out=out[1])
        for place, value in enumerate(self.flagged, self.curves):
            out[place] = numbers == value
        if self.flags_gaps:
            out[-1] = np.isnan(numbers)


@dataclass(frozen=True)
class CommonCategories:
    """A flag for each common word, and one for all the others if together they are not too few."""

    names: tuple[str, ...]
    words: tuple[str, ...]
    remark: str

    @classmethod
    def fit(cls, text: Text, customers: Indices | None) -> "CommonCategories":
        sizes, rows = text.sizes(text.words), len(text.column.cells)
        fewest = max(FEWEST_DESCRIBED, _CATEGORY_SHARE * rows)
        words = tuple(word for word, size in sizes.items() if size >= fewest)
        shown = shown_words(text, words, customers)
        if rows - sum(sizes[word] for word in words) >= FEWEST_DESCRIBED:
            shown.append("(other)")
        rare = len(sizes) - len(words)
        return cls(
            tuple(f"{text.column.name}={word}" for word in shown) if len(shown) > 1 else (),
            words,
            counted(rare, "rare one{s} merged") if rare else "",
        )

    def write(self, values: pl.Series, out: Floats) -> None:
        places = [*range(len(self.words)), -1][: len(self.names)]
        out[:] = values.to_numpy() == np.array(places)[:, None]


def _knots(ordered: Floats) -> Floats:
    """Evenly spaced quantiles, and the values next to them, since the rank jumps beside a common value."""
    quantiles = ordered[np.linspace(0, len(ordered) - 1, _QUANTILES).astype(int)]
    before, after = ordered.searchsorted(quantiles, "left") - 1, ordered.searchsorted(quantiles, "right")
    is_common = after - before > len(ordered) / _QUANTILES
    beside = ordered.take(np.concatenate([before[is_common], after[is_common]]), mode="clip")
    return np.union1d(quantiles, beside)


def _set_apart(knots: Floats, is_common: Mask) -> list[int]:
    """The places of common values near the start that a break sets apart, as -9, -8 and -7 from 0."""
    values: list[float] = knots[: _MOST_CODES + 2].tolist()
    common = [k for k in range(len(values) - 2) if is_common[k]]
    for k in reversed(common):
        usual = abs(values[k] - values[common[0]]) or abs(values[k + 2] - values[k + 1])
        if abs(values[k + 1] - values[k]) > 2 * usual:
            return [place for place in common if place <= k]
    return []


def _shown(value: float, measures: Measures) -> str:
    if measures.format.kind == "date":
        return str(date(1970, 1, 1) + timedelta(days=value))
    return f"{value:.12g}"
