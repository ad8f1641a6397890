"""From the ledger's sums to named figures, each an array with one row for each round.

A share of nobody is NaN here, and null in frames and JSON.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.state import State
from strategic_usage.run.ledger import SUMS, Entry, Ledger

Named = dict[str, Floats]

_PREFIXES = ("", "newcomer_")


class Figures:
    def __init__(self, entries: Sequence[Entry], stakes: Stakes) -> None:
        self._entries, self._stakes = entries, stakes
        self._sums = np.array([entry.sums for entry in entries]).swapaxes(0, 1)
        self._heads = np.array([entry.heads for entry in entries]).swapaxes(0, 1)
        self._records = np.array([entry.records for entry in entries])

    @cached_property
    def by_service(self) -> Named:
        """Rounds × services."""
        figures: Named = {}
        for prefix, sums, heads in zip(_PREFIXES, self._sums, self._heads, strict=False):
            good, bad = np.moveaxis(heads.sum(axis=1, keepdims=True), -1, 0)[:2]
            named = dict(zip(SUMS, np.moveaxis(sums, -1, 0), strict=True))
            usage = named["good_usage"] + named["bad_usage"]
            cohort = self._cohort(named, good, bad, named["good_approved"], named["bad_approved"])
            cohort["market_share"] = np.nan_to_num(share(usage, usage.sum(axis=1, keepdims=True)))
            figures |= {prefix + name: values for name, values in cohort.items()}
        return figures | {"records": self._records}

    @cached_property
    def market(self) -> Named:
        """One value for each round."""
        figures: Named = {}
        for prefix, sums, heads in zip(_PREFIXES, self._sums, self._heads, strict=False):
            cohort = self._cohort(dict(zip(SUMS, sums.sum(axis=1).T, strict=True)), *heads.sum(axis=1).T)
            figures |= {prefix + name: values for name, values in cohort.items()}
        return figures | {"records": self._records.sum(axis=1)}

    @cached_property
    def by_group(self) -> Named:
        """Rounds × groups."""
        figures: Named = {}
        for prefix, heads in zip(_PREFIXES, self._heads, strict=False):
            good, bad, good_in, bad_in = np.moveaxis(heads, -1, 0)
            cohort = {"good_users": good, "bad_users": bad} | _shares(good, bad, good_in, bad_in)
            figures |= {prefix + name: values for name, values in cohort.items()}
        return figures

    @property
    def newcomers(self) -> tuple[int, ...]:
        """How many are good and how many bad; empty without a holdout."""
        return tuple(int(count) for heads in self._heads[1:] for count in heads[0].sum(axis=0)[:2])

    @cached_property
    def flows(self) -> Floats:
        """Rounds × from × to."""
        return np.array([entry.flows for entry in self._entries])

    def _cohort(self, sums: Named, good: Floats, bad: Floats, good_in: Floats, bad_in: Floats) -> Named:
        profit = self._stakes.gain * sums["good_amount"] - self._stakes.cost * sums["bad_amount"]
        return {
            "good_usage": sums["good_usage"],
            "bad_usage": sums["bad_usage"],
            "loss": sums["loss"],
            **_shares(good, bad, good_in, bad_in),
            "bad_usage_per_user": share(sums["bad_usage"], bad),
            "profit": profit,
            "profit_per_user": share(profit, good + bad),
        }


def yardstick_figures(informed: State) -> Named:
    """The market's figures for one round of fully informed services, which hold everyone's record."""
    ledger = Ledger()
    ledger.record(informed)
    records = np.array([np.count_nonzero(informed.returning)], np.float64)
    return Figures(ledger.entries, informed.market.stakes).market | {"records": records}


def _shares(good: Floats, bad: Floats, good_in: Floats, bad_in: Floats) -> Named:
    return {"bad_in": share(bad_in, bad), "good_shut_out": share(good - good_in, good)}


def share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
