"""The pages of one run and of the demo."""

from strategic_usage.report import charts
from strategic_usage.report.charts import Chart
from strategic_usage.report.run_tables import of_case, run_tables
from strategic_usage.report.section import About, Page, Section, Tables


def run_page(about: About, tables: Tables) -> Page:
    (case,) = about["cases"]
    section = Section("Round by round", case_charts(case, tables), run_tables(case, tables))
    return Page("One run of the market", [section], values={"market": case})


def demo_page(about: About, tables: Tables) -> Page:
    sections = case_sections(about, tables)
    for section, case in zip(sections, about["cases"], strict=True):
        section.tables = run_tables(case, tables)
    return Page("A marketplace with and without memory", sections)


def case_sections(about: About, tables: Tables) -> list[Section]:
    """The charts of each run that is stored whole."""
    return [Section(_capital(case["case"]), case_charts(case, tables)) for case in about.get("cases", [])]


def case_charts(case: About, tables: Tables) -> list[tuple[str, Chart]]:
    names, history = case["names"], of_case(tables, "history", case)
    good, bad = charts.usage_panels(history, names, case["outcome"])
    found = [("Where good users go", good), ("Where bad users go", bad)]
    if len(flows := of_case(tables, "flows", case)):
        found.append(("How bad users move, late in the run", charts.flows(flows, names)))
    if "features" in case:
        users, lines = (of_case(tables, name, case) for name in ("bins", "boundaries"))
        found.append(
            (
                "Each service's boundary, over binned users",
                charts.boundaries(users, lines, names, case["features"]),
            )
        )
    return found


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
