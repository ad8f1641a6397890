"""The report: one HTML file that works offline. The answer comes first, then charts, tables and sources."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
import polars as pl
import vl_convert

from strategic_usage.report import charts, comparisons
from strategic_usage.report.charts import Chart
from strategic_usage.report.run_tables import of_case, run_tables
from strategic_usage.report.study_tables import (
    HEADLINES,
    Tables,
    advice_tables,
    as_text,
    cell_labels,
    claims_table,
    deciding_cohort,
    sweep_tables,
)
from strategic_usage.report.text_table import Table

About = Mapping[str, Any]

_TITLES = {
    "run": "One run of the market",
    "demo": "A marketplace with and without memory",
    "reproduction": "Strategic Usage in a Multi-Learner Setting, reproduced",
    "sweep": "A sweep over settings and seeds",
    "advice": "How long to keep records",
}


@dataclass
class Section:
    title: str
    charts: list[tuple[str, Chart]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def render(kind: str, about: About, tables: Tables) -> str:
    cases = about.get("cases", [])
    sections = [
        Section(_capital(case["case"]) if kind != "run" else "Round by round", _case_charts(case, tables))
        for case in cases
    ]
    match kind:
        case "run" | "demo":
            for section, case in zip(sections, cases, strict=True):
                section.tables = run_tables(case, tables)
        case "reproduction":
            sections.insert(
                0, Section("Expected and obtained", tables=[claims_table(tables["claims"].to_dicts())])
            )
        case "sweep":
            sections = [
                Section(
                    "The cells compared",
                    _sweep_charts(about, tables["cells"]),
                    sweep_tables(about["varied"], tables),
                )
            ]
        case "advice" if "policies" in tables:
            advice = about["advice"]
            sections.insert(0, Section("The policies compared", _advice_charts(advice, tables["policies"])))
            sections.append(Section("The evidence", tables=advice_tables(advice, tables)))
    return _template().render(
        title=_TITLES.get(kind, kind),
        about=about,
        markets=[about] if "gain" in about else cases[:1] if kind == "run" else [],
        sections=sections,
        bundle=_bundle() if any(section.charts for section in sections) else "",
    )


def _case_charts(case: About, tables: Tables) -> list[tuple[str, Chart]]:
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
            comparisons.retention(policies, advice["services"], advice["margin"]),
        ),
        ("Fraud against good users shut out", comparisons.trade_off(points, "newcomers")),
    ]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _spec(chart: Chart) -> dict[str, Any]:
    """Sized by the page, with legends below, so that it reads on a phone."""
    spec = chart.to_dict(validate=False)
    legend = {"orient": "bottom", "direction": "horizontal", "titleOrient": "left", "gradientLength": 140}
    config = {
        "legend": legend,
        "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"},
    }
    return spec | {
        "width": "container",
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": config,
    }


@cache
def _bundle() -> str:
    return vl_convert.javascript_bundle().replace("</script", "<\\/script")  # type: ignore[call-arg]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("strategic_usage.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "spec": _spec,
        "csv": lambda table: b64encode(table.csv().encode("utf-8-sig")).decode(),
        "setting": as_text,
    }
    return environment.get_template("page.html")
