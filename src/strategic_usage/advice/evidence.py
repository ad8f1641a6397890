"""Reading the runs: paired differences in newcomers' profit, and the verdicts that they support."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.advice.design import FORGET, KEEP_ALL, UTILITIES
from strategic_usage.core.arrays import Floats
from strategic_usage.study.intervals import Interval, interval

PROFIT = "newcomer_profit_per_user"
_WHO_PAYS = [
    prefix + figure
    for prefix in ("newcomer_", "")
    for figure in ("bad_in", "good_shut_out", "profit_per_user")
]
NOTICEABLE = 0.01  # Of good users.


def against_margin(difference: Interval, margin: float) -> str:
    """Whether a policy loses no more than the margin."""
    _, low, high = difference
    assert low is not None and high is not None
    return "enough" if low >= -margin else "too little" if high < -margin else "cannot tell"


def against_zero(difference: Interval, margin: float) -> str:
    """Whether a change matters, and which way."""
    _, low, high = difference
    assert low is not None and high is not None
    if -margin <= low and high <= margin:
        return "makes little difference"
    return "helps" if low > 0 else "hurts" if high < 0 else "cannot tell"


def shortest_window(verdicts: Sequence[tuple[int, str]]) -> dict[str, Any]:
    """The shortest window from which all longer ones are enough too, as the curve is not monotone.

    `may_do` is the shortest from which none is clearly too little.
    """
    longest_first = sorted(verdicts, reverse=True)
    enough = [window for window, _ in takewhile(lambda pair: pair[1] == "enough", longest_first)]
    may_do = [window for window, _ in takewhile(lambda pair: pair[1] != "too little", longest_first)]
    return {
        "recommended": f"window:{enough[-1]}" if enough else KEEP_ALL,
        "status": "found" if enough else "cannot tell" if may_do else "no window is enough",
        "window": min(enough, default=None),
        "may_do": min(may_do, default=None),
    }


class Evidence:
    """Differences are shares of the yardstick's profit; for one service, of an equal part of it."""

    def __init__(
        self, tables: dict[str, pl.DataFrame], services: int, yardstick: float, margin: float
    ) -> None:
        self._tables, self._services, self._yardstick, self._margin = tables, services, yardstick, margin

    def policies(self) -> pl.DataFrame:
        """Each policy, adopted by all, against keeping everything in a market of the same size."""
        rows, runs = [], self._tables["runs"].filter(question="policy")
        for (services, policy), own in runs.group_by("services", "policy", maintain_order=True):
            everything = runs.filter(services=services, policy=KEEP_ALL)
            difference = interval((own[PROFIT] - everything[PROFIT]).to_numpy() / self._yardstick)
            shut_out = _shut_out(own) - _shut_out(everything)
            window = policy.removeprefix("window:")
            rows.append(
                {
                    "policy": policy,
                    "services": services,
                    "window": int(window) if window.isdecimal() else None,
                }
                | _named("difference", difference)
                | {"verdict": against_margin(difference, self._margin), "shuts_out_more": _more(shut_out)}
                | own.select(_WHO_PAYS).mean().row(0, named=True)
                | {"records_per_service": own["records"].to_numpy().mean() / services}
            )
        return pl.DataFrame(rows, infer_schema_length=None)

    def policy_groups(self) -> pl.DataFrame:
        groups = self._tables["groups"].filter(question="policy", services=self._services)
        figures = pl.col("newcomer_good_users", "newcomer_good_shut_out", "good_shut_out")
        return groups.group_by("policy", "group", maintain_order=True).agg(figures.mean())

    def alone(self) -> pl.DataFrame:
        """We keep everything and the competitors forget, against everyone forgetting."""
        services = self._tables["services"]
        after = services.filter(question="alone")
        before = services.filter(question="policy", policy=FORGET, services=self._services)
        ours = pl.col("service") == pl.col("us")
        rows = [self._compare(before, after.filter(side)) for side in (ours, ~ours)]
        return pl.DataFrame(rows).insert_column(0, pl.Series("who", ["us", "each competitor"]))

    def pool(self) -> pl.DataFrame:
        """Us inside a pool of all the others, against us outside it."""
        rows = []
        for utility in UTILITIES:
            services = self._tables["services"].filter(question="pool", utility=utility)
            outside = services.filter(pl.col("service") == pl.col("us"))
            rows.append({"utility": utility} | self._compare(outside, services.filter(policy="inside")))
        return pl.DataFrame(rows)

    def _compare(self, before: pl.DataFrame, after: pl.DataFrame) -> dict[str, Any]:
        """Services' figures are averaged within each seed first, so that seeds stay the unit of evidence."""
        figures = [*_WHO_PAYS, "newcomer_bad_usage_per_user", "newcomer_market_share"]
        before, after = (
            side.group_by("seed", maintain_order=True).agg(pl.col(figures).mean()) for side in (before, after)
        )
        difference = interval((after[PROFIT] - before[PROFIT]).to_numpy() * self._services / self._yardstick)
        row = _named("difference", difference) | {"verdict": against_zero(difference, self._margin)}
        row["shuts_out_more"] = _more(_shut_out(after) - _shut_out(before))
        for when, side in ("before", before), ("after", after):
            row |= {f"{figure}_{when}": side[figure].mean() for figure in figures}
        return row


def _named(name: str, bounds: Interval) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), bounds, strict=True))


def _shut_out(runs: pl.DataFrame) -> Floats:
    return np.asarray(runs["newcomer_good_shut_out"])


def _more(differences: Floats) -> bool:
    mean, low, _ = interval(differences)
    return low is not None and mean is not None and low > 0 and mean > NOTICEABLE
