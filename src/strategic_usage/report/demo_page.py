"""The demo's page and its picture."""

from strategic_usage.report.charts import STYLE, Chart, join, titled
from strategic_usage.report.plane_charts import slider
from strategic_usage.report.run_page import Case
from strategic_usage.report.run_tables import run_tables
from strategic_usage.report.section import About, Page, Section, Tables

_APPROVED_SIDE = "Triangles point to the side that a platform approves."
_HEIGHT, _SQUARE = 170, 255


def demo_page(about: About, tables: Tables) -> Page:
    cases = [Case.stored(facts, tables) for facts in about["cases"]]
    honest, gaming = cases[:2], cases[2:]  # Format 1 has no second act.
    usage = [titled(case.panel("bad-usage"), case.facts["case"]) for case in honest]
    planes = [titled(case.panel("boundaries"), case.facts["case"]) for case in honest]
    charts: list[tuple[str, Chart]] = [
        ("Where the scammers go", join(usage, 2, height=_HEIGHT, same_axes=True)),
        (
            f"The boundaries, round by round. {_APPROVED_SIDE}",
            join(planes, 2).add_params(slider(honest[0].last_drawn, 0)),
        ),
    ]
    sections = [Section("Memory drives the scammers out", charts)]
    for case in gaming:
        panels = [titled(case.panel("moves"), "Moves"), titled(case.panel("ways-in"), "Who gets in")]
        first_moves = case.frame("moves")["round"][0]
        caption = f"Each red line runs from a scammer's true listing to the one shown. {_APPROVED_SIDE}"
        chart = join(panels, 2, height=_SQUARE, one_fill=False).add_params(
            slider(case.last_drawn, first_moves)
        )
        sections.append(Section("So they alter their listings", [(caption, chart)], text=about["second_act"]))
    sections += [
        Section(f"In figures: {case.facts['case'].lower()}", tables=run_tables(case.facts, tables))
        for case in cases
    ]
    return Page("A marketplace with and without memory", sections)


def demo_picture(about: About, tables: Tables) -> Chart:
    """A row for each run of the first act, and one for the first and last moves of the second."""
    *honest, gaming = (Case.stored(facts, tables) for facts in about["cases"])
    first, last = gaming.frame("moves")["round"][[0, -1]]
    panels = []
    for case in honest:
        name = case.facts["case"]
        end = case.last_drawn
        panels += [
            titled(case.panel("bad-usage"), name),
            titled(case.panel("boundaries", end), f"Boundaries in round {end}"),
        ]
    panels += [
        titled(gaming.panel("moves", first), f"Scammers alter their listings: round {first}"),
        titled(gaming.panel("moves", last), f"The boundaries follow: round {last}"),
    ]
    chart = join(panels, 2, height=_SQUARE)
    chart.config = STYLE | {"aria": False}  # A label for each dot would be a third of the file.
    return chart
