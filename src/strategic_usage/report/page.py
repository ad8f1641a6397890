"""The report: one HTML file that works offline. The answer comes first, then charts, tables and sources."""

from base64 import b64encode
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from strategic_usage.report.advice_page import advice_page
from strategic_usage.report.charts import STYLE, Chart
from strategic_usage.report.reproduction_page import reproduction_page
from strategic_usage.report.run_page import demo_page, run_page
from strategic_usage.report.section import About, Tables
from strategic_usage.report.sweep_charts import sweep_page
from strategic_usage.report.text_table import as_text

_PAGES = {
    "run": run_page,
    "demo": demo_page,
    "reproduction": reproduction_page,
    "sweep": sweep_page,
    "advice": advice_page,
}
_FORMAT_1_TRAITS = ("newcomers", "table")  # It stored none, and had no market in which users change.


def render(kind: str, about: About, tables: Tables) -> str:
    """The HTML of stored results."""
    page = _PAGES[kind](about, tables)
    values = {"title": page.title, "about": about, "sections": page.sections, "assumptions": caveats(about)}
    bundle = _bundle() if any(section.charts for section in page.sections) else ""
    return _environment().get_template(page.template).render(values | page.values, bundle=bundle)


def caveats(about: About) -> list[str]:
    """What the model assumes and leaves out, as far as it is true of the markets on the page."""
    traits = set(about.get("traits", _FORMAT_1_TRAITS))
    replay, seeds = "replay" in traits, len(about["seeds"])
    sentences = {
        "In each round users choose among the services, which retrain on those they remember.": not replay,
        "The history is replayed period by period. Each user applies in their own period, and is scored "
        "before any service has learned from them.": replay,
        "Unless it is given a first model, a service approves everyone until it first retrains. A user's "
        "outcome is the one on record, whichever service approves them.": replay,
        "A service learns outcomes only from those who use it.": "wider view" not in traits,
        "A service learns outcomes only from those who use it, and from any pool, audit or view of everyone "
        "that the settings give it.": "wider view" in traits,
        "A service that infers also trains on those whom it declined, split into good and bad by its own "
        "model's score. It never sees how they turned out, so it can lock in a wrong decline.": (
            "inference" in traits
        ),
        "Stakes differ by user, as a column gives them, and are taken to be known at application. A service "
        "approves by each user's own stakes, and profit counts them.": "own stakes" in traits,
        "Users see every service's decision at no cost.": not replay,
        "Users' features and labels never change, so there is no drift and no disguise.": not (
            traits & {"replay", "gaming", "comeback", "own dynamics"}
        ),
        "The only drift is that of the history. Nobody alters their features to get in.": (
            replay and not traits & {"gaming", "own dynamics"}
        ),
        "Where users may alter their features, a service sees and remembers what was presented, with the "
        "true label. Every change starts from the true features, and leaves the label as it is.": "gaming"
        in traits,
        "Users also move by a rule of the author's own, whose assumptions are not listed here.": (
            "own dynamics" in traits
        ),
        "Bad users come back, and take new identities, by the chances in the settings, which the data does "
        "not measure.": "comeback" in traits,
        "A register shares identities and no features, so it teaches no model.": "register" in traits,
        "Newcomers respond to the models, but nobody learns from them. Returning users flatter a model that "
        "was trained on them, so decide on newcomers.": "newcomers" in traits,
        "The yardstick is the same model trained on everyone but the newcomers.": "newcomers" in traits,
        "A user gets in if any service approves them, and is shut out if none does.": True,
        "The data stands for everyone who might apply. A file of approved customers lacks those who were "
        "declined.": "table" in traits,
        "Any intervals cover the simulation's own chance. They do not cover the luck of this sample, or the "
        "model being wrong.": seeds > 1,
        "This is one seed. Another can start the services differently, and end differently.": seeds == 1,
        "Competition on price, legal duties to keep or delete records, and the cost of audits and "
        "storage are not modelled.": True,
    }
    return [sentence for sentence, holds in sentences.items() if holds]


def _spec(chart: Chart) -> dict[str, Any]:
    """A chart as Vega-Lite, in the page's style. A single one fills its place; panels keep their size."""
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
