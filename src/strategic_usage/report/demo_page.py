"""The demo's page and its picture."""

from collections.abc import Sequence

from strategic_usage.report.case import Case
from strategic_usage.report.charts import Chart
from strategic_usage.report.panels import join, titled
from strategic_usage.report.plane_charts import slider
from strategic_usage.report.run_tables import run_tables
from strategic_usage.report.section import About, Page, Section, Tables

_APPROVED_SIDE = "Triangles point to the side that a platform approves."
_HEIGHT = 170


def demo_page(about: About, tables: Tables) -> Page:
    cases = [Case.stored(facts, tables) for facts in about["cases"]]
    honest, gaming = cases[:2], cases[2:]  # Format 1 has no second act.
    usage = [titled(*case.panels("bad-usage"), case.facts["case"]) for case in honest]
    planes = [titled(*case.panels("boundaries"), case.facts["case"]) for case in honest]
    charts: list[tuple[str, Chart]] = [
        ("Where the scammers go", join(usage, 2, height=_HEIGHT, same_axes=True)),
        (f"The boundaries, round by round. {_APPROVED_SIDE}", _with_slider(planes, honest[0])),
    ]
    sections = [Section("Memory drives the scammers out", charts)]
    for case in gaming:
        panels = [titled(*case.panels("moves"), "Moves"), titled(*case.panels("bad-usage"), "Usage")]
        caption = f"Each red line runs from a scammer's true listing to the one shown. {_APPROVED_SIDE}"
        chart = _with_slider(panels, case)
        sections.append(Section("So they alter their listings", [(caption, chart)], text=about["second_act"]))
    sections += [
        Section(f"In figures: {case.facts['case'].lower()}", tables=run_tables(case.facts, tables))
        for case in cases
    ]
    return Page("A marketplace with and without memory", sections)


def picture(honest: Sequence[tuple[str, Case]], gaming: Case, followed: int) -> Chart:
    """A row for each named case of the first act, and one for the moves in rounds 0 and `followed`."""
    panels = []
    for name, case in honest:
        last = case.last_drawn
        panels += [
            titled(*case.panels("bad-usage"), name),
            titled(*case.panels("boundaries", last), f"Boundaries in round {last}"),
        ]
    panels += [
        titled(*gaming.panels("moves", 0), "Second act: scammers alter their listings"),
        titled(*gaming.panels("moves", followed), f"The boundaries follow: round {followed}"),
    ]
    return join(panels, 2, height=235)


def _with_slider(panels: Sequence[Chart], case: Case) -> Chart:
    return join(panels, 2, height=235).add_params(slider(case.last_drawn, 0))
