"""The pages of single runs: that of `run`, and the demo's with its picture."""

from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report.charts import STYLE, Chart, join, titled
from strategic_usage.report.history_chart import HISTORY_CAPTION, history_chart
from strategic_usage.report.run_charts import RunCharts
from strategic_usage.report.run_tables import history_table, of_run, run_tables, standing_out
from strategic_usage.report.section import About, Page, Section, Tables

_CAPTIONS = {
    "approvals": ("Whom each service approves", "The bad loans that it makes", "What it earns"),
    "usage": ("Where good users go", "Where bad users go"),
}
_APPROVED_SIDE = "Triangles point to the side that a platform approves."
_HEIGHT, _SQUARE = 170, 255


def run_page(about: About, tables: Tables) -> Page:
    (facts,) = about["cases"]
    run, replay = RunCharts.stored(facts, tables), facts.get("replay")
    alike = len(standing_out(run.frame("history"), facts, 1)[0]) == len(facts["names"]) > 1
    text = ["All the services fare alike, so their lines coincide."] if alike else []
    heading = "Period by period" if replay else "Round by round"
    sections = [Section(heading, _captioned(run), run_tables(facts, tables), text)]
    if "periods" in tables:
        periods = of_run(tables, "periods", facts)
        chart = HISTORY_CAPTION, history_chart(periods)
        sections.append(Section("The history", [chart], [history_table(periods)]))
    title = "A replay of the history" if replay else "One run of the market"
    return Page(title, sections, values={"assumed": about.get("assumed", [])})


def case_sections(about: About, tables: Tables) -> list[Section]:
    """The charts of each run that is stored whole."""
    return [
        Section(facts["case"][:1].upper() + facts["case"][1:], _captioned(RunCharts.stored(facts, tables)))
        for facts in about.get("cases", [])
    ]


def _captioned(run: RunCharts) -> list[tuple[str, Chart]]:
    """The charts that suit a run."""
    kind = "approvals" if run.facts.get("replay") else "usage"
    found = list(zip(_CAPTIONS[kind], run.panels(kind), strict=True))
    if run.fights_back:
        found.append(("How bad users get in", run.panel("ways-in")))
    if len(run.frame("flows")):
        found.append(("How bad users move, late in the run", run.panel("flows")))
    if "features" in run.facts and len(run.frame("bins")):
        plane = run.panel("moves" if run.facts.get("public") and run.fights_back else "boundaries")
        caption = "Each service's boundary; triangles point to the side that it approves"
        if not run.facts.get("public"):
            caption += f". Each dot stands for {FEWEST_DESCRIBED} users or more"
        found.append((caption, run.with_slider(plane)))
    return found


def demo_page(about: About, tables: Tables) -> Page:
    runs = [RunCharts.stored(facts, tables) for facts in about["cases"]]
    honest, gaming = runs[:2], runs[2:]  # Format 1 has no second act.
    usage = [titled(run.panel("bad-usage"), run.facts["case"]) for run in honest]
    planes = join([titled(run.panel("boundaries"), run.facts["case"]) for run in honest], 2)
    charts: list[tuple[str, Chart]] = [
        ("Where the scammers go", join(usage, 2, height=_HEIGHT, same_axes=True)),
        (f"The boundaries, round by round. {_APPROVED_SIDE}", honest[0].with_slider(planes, 0)),
    ]
    sections = [Section("Memory drives the scammers out", charts)]
    for run in gaming:
        panels = [titled(run.panel("moves"), "Moves"), titled(run.panel("ways-in"), "Who gets in")]
        first_moves = run.frame("moves")["round"][0]
        caption = f"Each red line runs from a scammer's true listing to the one shown. {_APPROVED_SIDE}"
        chart = run.with_slider(join(panels, 2, height=_SQUARE, one_fill=False), first_moves)
        sections.append(Section("So they alter their listings", [(caption, chart)], text=about["second_act"]))
    sections += [
        Section(f"In figures: {run.facts['case'].lower()}", tables=run_tables(run.facts, tables))
        for run in runs
    ]
    return Page("A marketplace with and without memory", sections)


def demo_picture(about: About, tables: Tables) -> Chart:
    """A row for each run of the first act, and one for the first and last moves of the second."""
    *honest, gaming = (RunCharts.stored(facts, tables) for facts in about["cases"])
    first, last = gaming.frame("moves")["round"][[0, -1]]
    panels = []
    for run in honest:
        end = run.last_drawn
        panels.append(titled(run.panel("bad-usage"), run.facts["case"]))
        panels.append(titled(run.panel("boundaries", end), f"Boundaries in round {end}"))
    panels.append(titled(gaming.panel("moves", first), f"Scammers alter their listings: round {first}"))
    panels.append(titled(gaming.panel("moves", last), f"The boundaries follow: round {last}"))
    chart = join(panels, 2, height=_SQUARE)
    chart.config = STYLE | {"aria": False}  # A label for each dot would be a third of the file.
    return chart
