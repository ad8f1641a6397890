"""The page of one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import FIGURES
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report import plane_charts, round_charts
from strategic_usage.report.charts import Chart, unchecked
from strategic_usage.report.plane_charts import slider
from strategic_usage.report.run_tables import run_tables
from strategic_usage.report.section import About, Page, Section, Tables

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


_REPLAY_CAPTIONS = ("Whom each service approves", "The bad loans that it makes", "What it earns")
_USAGE_CAPTIONS = ("Where good users go", "Where bad users go")


def run_page(about: About, tables: Tables) -> Page:
    (facts,) = about["cases"]
    replay = facts.get("replay")
    case = Case.stored(facts, tables)
    charts = case_charts(case)
    section = Section("Period by period" if replay else "Round by round", charts, run_tables(facts, tables))
    by_round = case.frame("history").select("round", "good_usage", "bad_usage")
    if len(facts["names"]) > 1 and by_round.n_unique() == by_round["round"].n_unique():
        section.text = ["All the services fare alike, so their lines coincide."]
    title = "A replay of the history" if replay else "One run of the market"
    return Page(title, [section], values={"market": facts})


def case_sections(about: About, tables: Tables) -> list[Section]:
    """The charts of each run that is stored whole."""
    return [
        Section(facts["case"][:1].upper() + facts["case"][1:], case_charts(Case.stored(facts, tables)))
        for facts in about.get("cases", [])
    ]


def case_charts(case: Case) -> list[tuple[str, Chart]]:
    if case.facts.get("replay"):
        found = list(zip(_REPLAY_CAPTIONS, case.panels("approvals"), strict=True))
    else:
        found = list(zip(_USAGE_CAPTIONS, case.panels("usage"), strict=True))
    if case.fights_back:
        found.append(("How bad users get in", case.panel("ways-in")))
    if len(case.frame("flows")):
        found.append(("How bad users move, late in the run", case.panel("flows")))
    if "features" in case.facts and len(case.frame("bins")):
        plane = case.panel("moves" if case.facts.get("public") and case.fights_back else "boundaries")
        caption = "Each service's boundary; triangles point to the side that it approves"
        if not case.facts.get("public"):
            caption += f". Each dot stands for {FEWEST_DESCRIBED} users or more"
        found.append((caption, plane.add_params(slider(case.last_drawn, case.last_drawn))))
    return found
