"""The page of a sweep."""

from strategic_usage.report.section import About, Page, Section, Tables
from strategic_usage.report.sweep_charts import MOST_CELLS, cell_means, fraud_against_exclusion
from strategic_usage.report.sweep_tables import HEADLINES, cell_figure, sweep_tables


def sweep_page(about: About, tables: Tables) -> Page:
    cells, varied = tables["cells"].head(MOST_CELLS), about["varied"]
    section = Section("The cells compared", tables=sweep_tables(about, tables))
    figures = [cell_figure(name) for name in (*(about["cohort"] + n for n in HEADLINES), *about["metrics"])]
    drawn = [figure for figure in figures if figure.name in cells.columns and cells[figure.name].count()]
    section.charts = [(figure.meaning, cell_means(cells, varied, figure)) for figure in drawn]
    if drawn[:2] == figures[:2]:
        section.charts.append(
            ("Fraud against good users shut out", fraud_against_exclusion(cells, varied, *figures[:2]))
        )
    if drawn:
        section.text = ["A dot is the mean of a cell's runs, and a line is its 95% interval."]
    if drawn and len(tables["cells"]) > MOST_CELLS:
        section.text[0] += f" The charts show the first {MOST_CELLS} of {len(tables['cells']):,} cells."
    return Page("A sweep over settings and seeds", [section])
