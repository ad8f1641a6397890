"""The page of one run."""

from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report.case import Case
from strategic_usage.report.charts import Chart
from strategic_usage.report.plane_charts import slider
from strategic_usage.report.run_tables import run_tables
from strategic_usage.report.section import About, Page, Section, Tables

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
