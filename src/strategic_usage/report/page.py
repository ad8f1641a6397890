"""The report: one HTML file that works offline. The answer comes first, then charts, tables and sources."""

from base64 import b64encode
from functools import cache
from typing import Any

import jinja2
import vl_convert

from strategic_usage.report.advice_page import advice_page
from strategic_usage.report.charts import Chart
from strategic_usage.report.reproduction_page import reproduction_page
from strategic_usage.report.run_page import demo_page, run_page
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
        bundle=_bundle() if any(section.charts for section in page.sections) else "",
        **page.values,
    )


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
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("strategic_usage.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "spec": _spec,
        "csv": lambda table: b64encode(table.csv().encode("utf-8-sig")).decode(),
        "setting": as_text,
    }
    return environment
