"""The page of the advice. Its first printed page stands alone: the memo, one table and one chart."""

import altair as alt

from strategic_usage.report import advice_tables
from strategic_usage.report.advice_findings import Findings, stored_findings
from strategic_usage.report.charts import COLOURS, Chart
from strategic_usage.report.history_chart import HISTORY_CAPTION, history_chart
from strategic_usage.report.section import About, Page, Section, Tables, plain_page

_GREY = "#6b7680"
# Money on an axis as the tables have it, in Vega's expressions.
_MONEY = (
    "abs(datum.value) < 1 ? datum.value : replace(replace(format(datum.value, '~s'), 'M', 'm'), 'G', 'bn')"
)


def is_old_advice(about: About) -> bool:
    """Whether these results are advice from before release 0.3, which asked other questions."""
    return "advice" in about and "infer" not in about["advice"]["retention"]


def advice_page(about: About, tables: Tables) -> Page:
    if is_old_advice(about):
        return plain_page("How long to keep records", about, tables)
    found = stored_findings(about["advice"])
    history = [(HISTORY_CAPTION, history_chart(tables["periods"]))] if "periods" in tables else []
    sections = [Section("The applicants", tables=advice_tables.groups_table(found))] if found.groups else []
    sections.append(Section("The history", history, [advice_tables.basis_table(found)]))
    if found.retention.recommended:
        chart = f"Profit {found.basis.money}, by what you train on", _profit_by_window(found)
        sections.insert(0, Section("", [chart], [advice_tables.alternatives_table(found)]))
    return Page("How to retrain", sections, "advice.html", {"found": found})


def _profit_by_window(found: Findings) -> Chart:
    """A line for each weight of declines and one for the back-test, with a ring around the advice."""
    advice = found.retention
    advised = "alone", advice.recommended, advice.infer
    points = [
        {
            "line": advice_tables.line_name(point),
            "length": advice_tables.length_name(point),
            "profit": point.profit,
            "shown": advice_tables.money(point.profit, digits=3),
            "advised": (point.scenario, point.memory, point.infer) == advised,
        }
        for point in advice.curves
    ]
    lines, lengths = (list(dict.fromkeys(str(point[key]) for point in points)) for key in ("line", "length"))
    profits = [point.profit for point in advice.curves]
    # Ruinous policies run off the bottom, so that they do not flatten the close calls. Nor is noise blown up.
    domain = [min(max(min(profits), 0), 0.9 * advice.profit), max(profits)]
    title = f"{found.basis.unit.capitalize()}s of outcomes"
    x = alt.X("length:N", title=title).scale(domain=lengths).axis(labelAngle=0)
    y = alt.Y("profit:Q", title=None).scale(domain=domain, zero=False, padding=12)
    place = alt.Chart({"values": points}).encode(x, y.axis(tickCount=5, labelExpr=_MONEY))
    colour = alt.Color("line:N", title=None).scale(domain=lines, range=[_GREY, *COLOURS])
    shape = alt.Shape("line:N", title=None).scale(domain=lines)
    titles = {"line:N": "Line", "length:N": title, "shown:N": f"Profit {found.basis.money}"}
    tooltip = [alt.Tooltip(field, title=words) for field, words in titles.items()]
    dots = place.mark_point(clip=True, filled=True, size=45, opacity=1).encode(colour, shape, tooltip=tooltip)
    ring = place.mark_point(size=300, color="black", opacity=1).transform_filter("datum.advised")
    return alt.layer(place.mark_line(clip=True).encode(colour), dots, ring, width=600, height=170)
