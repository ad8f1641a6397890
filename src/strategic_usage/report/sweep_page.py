"""The page of a sweep."""

import polars as pl

from strategic_usage.report import comparisons
from strategic_usage.report.charts import Chart
from strategic_usage.report.section import About, Page, Section, Tables
from strategic_usage.report.sweep_tables import HEADLINES, cell_labels, deciding_cohort, sweep_tables


def sweep_page(about: About, tables: Tables) -> Page:
    section = Section(
        "The cells compared", _sweep_charts(about, tables["cells"]), sweep_tables(about["varied"], tables)
    )
    return Page("A sweep over settings and seeds", [section])


def _sweep_charts(about: About, cells: pl.DataFrame) -> list[tuple[str, Chart]]:
    if "bad_in" not in cells.columns:
        return []
    prefix, who = deciding_cohort(cells)
    labels = cell_labels(cells, about["varied"])
    found = [
        (f"{title}, among {who}", comparisons.cell_means(cells, labels, prefix + name, title, format))
        for (name, title), format in zip(HEADLINES.items(), (".1~%", ".1~%", ".3~f"), strict=True)
    ]
    points = cells.select(
        label=pl.Series(labels),
        kind=pl.Series(labels),
        bad_in=f"{prefix}bad_in",
        good_shut_out=f"{prefix}good_shut_out",
    )
    return [*found, ("Fraud against good users shut out", comparisons.trade_off(points.head(2000), who))]
