"""The report: one HTML file that works offline. The answer comes first, then charts, tables and sources."""

from base64 import b64encode
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from strategic_usage.report.advice_page import advice_page
from strategic_usage.report.caveats import assumptions
from strategic_usage.report.charts import STYLE, Chart
from strategic_usage.report.demo_page import demo_page
from strategic_usage.report.reproduction_page import reproduction_page
from strategic_usage.report.run_page import run_page
from strategic_usage.report.section import About, Tables
from strategic_usage.report.sweep_page import sweep_page
from strategic_usage.report.text_table import as_text

_PAGES = {
    "run": run_page,
    "demo": demo_page,
    "reproduction": reproduction_page,
    "sweep": sweep_page,
    "advice": advice_page,
}


def render(kind: str, about: About, tables: Tables) -> str:
    page = _PAGES[kind](about, tables)
    template = _environment().get_template(page.template)
    return template.render(
        title=page.title,
        about=about,
        sections=page.sections,
        assumptions=assumptions(about),
        bundle=_bundle() if any(section.charts for section in page.sections) else "",
        **page.values,
    )


def _spec(chart: Chart) -> dict[str, Any]:
    """A single chart is as wide as its place on the page; panels keep their size. Legends are stacked."""
    stacked = {"layout": {"bottom": {"direction": "vertical", "margin": 6}}}
    spec = chart.to_dict(validate=False) | {"config": STYLE | {"legend": STYLE["legend"] | stacked}}
    if not isinstance(chart, alt.Chart | alt.LayerChart):
        return spec
    return spec | {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}}


@cache
def _bundle() -> str:
    # Given a snippet, the bundler starts no JavaScript engine, which would abort under `ulimit -v`.
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").replace("</script", "<\\/script")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("strategic_usage.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "spec": _spec,
        "download": lambda csv: "data:text/csv;base64," + b64encode(csv.encode("utf-8-sig")).decode(),
        "setting": as_text,
    }
    return environment
