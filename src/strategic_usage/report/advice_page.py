"""The page of the advice."""

import polars as pl

from strategic_usage.report import advice_charts, comparisons
from strategic_usage.report.advice_tables import advice_tables
from strategic_usage.report.charts import Chart
from strategic_usage.report.run_page import case_sections
from strategic_usage.report.section import About, Page, Section, Tables


def advice_page(about: About, tables: Tables) -> Page:
    sections = case_sections(about, tables)
    if "policies" in tables:
        advice = about["advice"]
        sections.insert(0, Section("The policies compared", _advice_charts(advice, tables["policies"])))
        sections.append(Section("The evidence", tables=advice_tables(advice, tables)))
    market = about if "gain" in about else None
    return Page("How long to keep records", sections, "advice.html", {"market": market})


def _advice_charts(advice: About, policies: pl.DataFrame) -> list[tuple[str, Chart]]:
    points = policies.filter(services=advice["services"]).select(
        label="policy",
        kind=pl.when(pl.col("window").is_null()).then("policy").otherwise(pl.lit("windows, in rounds")),
        note=pl.when((pl.col("window") <= 4) | (pl.col("policy") == advice["retention"]["recommended"]))
        .then(pl.col("window").cast(pl.String).fill_null(""))
        .otherwise(pl.lit("")),
        bad_in="newcomer_bad_in",
        good_shut_out="newcomer_good_shut_out",
    )
    return [
        (
            "What a shorter window costs, with 95% intervals",
            advice_charts.retention(policies, advice["services"], advice["margin"]),
        ),
        ("Fraud against good users shut out", comparisons.trade_off(points, "newcomers")),
    ]
