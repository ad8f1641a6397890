"""From profits by draw and block to estimates, intervals and verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from strategic_usage.core.arrays import Floats

AS_GOOD, CLEARLY_WORSE, CANNOT_TELL = "as good", "clearly worse", "cannot tell"

_TAIL = 0.025
_LONG_STRETCHES = 6


class Bounded(NamedTuple):
    """An estimate with its 95% interval."""

    mean: float
    low: float
    high: float

    def named(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}

    def scaled(self, factor: float) -> "Bounded":
        return Bounded(*(factor * value for value in self))


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    freedom: float

    def bounded(self, comparisons: int = 1) -> Bounded:
        """An interval that still holds if this is the most striking of so many comparisons (Bonferroni)."""
        reach = float(stdtrit(self.freedom, 1 - _TAIL / comparisons)) * self.error
        return Bounded(self.mean, self.mean - reach, self.mean + reach)

    @property
    def chance_above_zero(self) -> float:
        return float(stdtr(self.freedom, self.mean / self.error)) if self.error else float(self.mean > 0)


def estimate(profits: Floats, shifts: Floats, sizes: Floats, *, in_order: bool) -> Estimate:
    """The total over the blocks, averaged over the draws. `profits` is draws × blocks.

    Its variance has two parts. The luck of the rows that are measured shows in how the blocks differ. The
    luck of the rows that models learned from shows in how whole draws differ, beyond what their blocks'
    independent noise explains. More draws do not shrink either, since all draws share one table.

    Args:
        shifts: How far each draw's stakes were moved. What follows from that is design, not luck.
        sizes: The applications in each block.
        in_order: Whether blocks follow each other in time, so that a spell of luck can span several.
    """
    draws, blocks = profits.shape
    means, shares = profits.mean(axis=0), sizes / sizes.sum()
    measured = _variance_of_sum(means, shares)
    if in_order and blocks >= 2 * _LONG_STRETCHES:
        starts = np.arange(_LONG_STRETCHES) * blocks // _LONG_STRETCHES
        measured = max(measured, _variance_of_sum(*(np.add.reduceat(v, starts) for v in (means, shares))))
    departures = profits - means
    departures -= np.outer(shifts, shifts @ departures / (shifts @ shifts))
    explained = sum(_variance_of_sum(departure, shares) for departure in departures)
    learned = max(0.0, float((departures.sum(axis=1) ** 2).sum()) - explained) / max(draws - 2, 1)
    freedom = max(1 / float(shares @ shares) - 1, 1)
    return Estimate(float(means.sum()), (measured + learned * (1 + 1 / draws)) ** 0.5, freedom)


def _variance_of_sum(values: Floats, shares: Floats) -> float:
    """For independent blocks whose means and variances are in proportion to their shares."""
    residuals = values - shares * values.sum()
    return float(residuals @ residuals / (1 - shares @ shares))


def from_best(differences: Sequence[Estimate]) -> Bounded:
    """A memory's profit less that of the best, from its differences with each of the others.

    Whichever is truly best is among them, so the lowest lower bound holds. The lowest upper bound is the
    most striking of several, and is widened for that. This is Hsu's comparison with the best.
    """
    return Bounded(
        min([0.0, *(difference.mean for difference in differences)]),
        min([0.0, *(difference.bounded().low for difference in differences)]),
        min([0.0, *(difference.bounded(len(differences)).high for difference in differences)]),
    )


def verdict(difference: Bounded, margin: float) -> str:
    """Whether a loss is shown to be within the margin, or beyond it."""
    return (
        AS_GOOD if difference.low >= -margin else CLEARLY_WORSE if difference.high < -margin else CANNOT_TELL
    )
