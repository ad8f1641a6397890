"""The page of the reproduction: a section for each of the paper's figures and results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from strategic_usage.report.charts import Chart, join, titled
from strategic_usage.report.run_charts import RunCharts, against_bound
from strategic_usage.report.run_page import case_sections
from strategic_usage.report.section import About, Page, Section, Tables
from strategic_usage.report.text_table import TextTable

_TITLE = "Strategic Usage in a Multi-Learner Setting, reproduced"
_TALL, _SHORT = 190, 145
_LOWEST = 120  # So that four rows and a caption fit a page.
_HEADERS = {
    "name": "Claim",
    "status": "Verdict",
    "obtained": "Obtained",
    "expected": "Expected",
    "source": "Expected from",
}


def reproduction_page(about: About, tables: Tables) -> Page:
    claims = tables["claims"]
    if "topics" not in about:  # Format 1.
        listed = Section("Expected and obtained", tables=[claims_table("Claims", claims)])
        return Page(_TITLE, [listed, *case_sections(about, tables)])
    charts, sections, parts = figures(about, tables), [], defaultdict(list)
    for topic in about["topics"]:
        key = topic["key"]
        own = claims.filter(topic=key).with_columns(pl.col("name").str.replace("^[^,]*, ", ""))
        text = [topic["statement"]]
        if topic["finding"]:
            text = [f"The paper: {topic['statement']}", f"Our claim: {topic['finding']}"]
        text += filter(None, [topic.get("unlike")])
        drawn = [("", charts[key])] if key in charts else []
        sections.append(Section(topic["title"], drawn, [claims_table(topic["title"], own)], text))
        verdict = next((status for status in ("fail", "skipped") if status in own["status"]), None)
        parts[topic["part"]].append((key, sections[-1], verdict))
    headers = ["Where", "The paper has", "We use"]
    corrections = TextTable("Smaller corrections", headers, about["corrections"], labels=len(headers))
    return Page(_TITLE, sections, "reproduction.html", {"parts": parts, "corrections": corrections})


def claims_table(title: str, claims: pl.DataFrame) -> TextTable:
    """Claims with their verdicts and values, for the page and the terminal alike."""
    columns = [name for name in _HEADERS if name in claims.columns]  # Format 1 has no sources.
    rows = [list(row) for row in claims.select(columns).rows()]
    return TextTable(title, [_HEADERS[name] for name in columns], rows, labels=len(columns))


def figures(about: About, tables: Tables) -> dict[str, Chart]:
    """The figure of each topic that has one."""
    cases = {facts["case"]: RunCharts.stored(facts, tables) for facts in about["cases"]}
    return {t["key"]: _figure(t["panels"], cases, tables) for t in about["topics"] if t["panels"]}


def _figure(layout: Sequence[About], cases: dict[str, RunCharts], tables: Tables) -> Chart:
    if layout[0]["kind"] == "bound":
        return join([against_bound(tables["bound"])], 1)
    # Panels share a legend, so each must know all the services in it.
    names = max((cases[place["case"]].facts["names"] for place in layout), key=len)
    panels = []
    for place in layout:
        title = place["title"] if place["round"] is None else f"{place['title']}, round {place['round']}"
        case = cases[place["case"]]
        own = replace(case, facts={**case.facts, "names": names}).panels(place["kind"], place["round"])
        if len(own) == 1:
            panels.append(titled(own[0], title))
        else:
            panels += [titled(panel, f"{title}: {panel.title.lower()}") for panel in own]
    columns = 3 if len(panels) % 3 == 0 else min(len(panels), 2)
    height = _TALL if len(panels) <= columns < 3 else _SHORT if len(panels) <= 3 * columns else _LOWEST
    return join(panels, columns, height=height, same_axes=len({place["kind"] for place in layout}) == 1)
