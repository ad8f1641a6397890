"""One run as its charts need it, whether it was just played or is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES
from strategic_usage.report import plane_charts, round_charts
from strategic_usage.report.charts import Chart, unchecked
from strategic_usage.report.section import Tables

_GOOD = replace(FIGURES["good_usage"], words="Usage by good users")
_BAD = replace(FIGURES["bad_usage"], words="Usage by bad users")
_LOSS = replace(FIGURES["loss"], words="Loss, weighted by usage")
_BAD_LOANS = replace(FIGURES["bad_usage"], words="Bad loans")


@dataclass(frozen=True)
class Case:
    """`facts` are as in `about["cases"]`, and `frame` gives one of the run's tables by name."""

    facts: Mapping[str, Any]
    frame: Callable[[str], pl.DataFrame]

    @classmethod
    def stored(cls, facts: Mapping[str, Any], tables: Tables) -> "Case":
        def frame(name: str) -> pl.DataFrame:
            rows = tables[name].filter(case=facts["case"]).drop("case")
            # Format 1 stored bins of any size.
            return plane_charts.coarse(rows) if name == "bins" and not facts.get("public") else rows

        return cls(facts, frame)

    @property
    def last_drawn(self) -> int:
        """The last round that has boundaries."""
        return self.frame("boundaries")["round"][-1]

    @property
    def fights_back(self) -> bool:
        """Whether bad users can change their features or identities."""
        totals = self.frame("totals")
        return "bad_in_as_is" in totals.columns and totals["bad_in_as_is"].count() > 0

    @unchecked()
    def panels(self, kind: str, round: int | None = None) -> list[Chart]:
        """The panels of one kind of chart. Those of the plane follow a slider, unless given a round."""
        names, replay = self.facts["names"], self.facts.get("replay")
        outcome = self.facts["outcome"]
        match kind:
            case "usage" | "loss":
                figures = [_GOOD, _BAD] if kind == "usage" else [_LOSS]
                marked = None if replay else outcome
                return [round_charts.by_round(self.frame("history"), names, f, marked) for f in figures]
            case "approvals":
                history = round_charts.with_approvals(self.frame("history"))
                figures = [round_charts.APPROVED, _BAD_LOANS if replay else _BAD, FIGURES["profit"]]
                return [round_charts.by_round(history, names, figure, None) for figure in figures]
            case "bad-usage":
                return [round_charts.by_round(self.frame("history"), names, _BAD, outcome)]
            case "both-sides":
                return [round_charts.both_sides(self.frame("history"), names, outcome)]
            case "vanishing":
                return [round_charts.vanishing(self.frame("totals"), outcome)]
            case "ways-in":
                return [round_charts.ways_in(self.frame("totals"))]
            case "flows":
                return [round_charts.flows(self.frame("flows"), names)]
            case "users":
                services = self.frame("user_usage").partition_by("service")
                return [
                    round_charts.usage_by_user(frame).properties(title=f"Service {name}")
                    for name, frame in zip(names, services, strict=True)
                ]
        return [self._plane(round, self.frame("moves") if kind == "moves" else None)]

    def panel(self, kind: str, round: int | None = None) -> Chart:
        """Of a kind that has only one."""
        (chart,) = self.panels(kind, round)
        return chart

    def _plane(self, round: int | None, moves: pl.DataFrame | None) -> Chart:
        lines = self.frame("boundaries")
        if round is not None and round not in range(self.last_drawn + 1):
            raise InputError(f"Boundaries are drawn for rounds 0 to {self.last_drawn}, not {round!r}.")
        names, features = self.facts["names"], self.facts["features"]
        return plane_charts.boundaries(self.frame("bins"), lines, names, features, round, moves)
