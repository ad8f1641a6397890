"""The chart of the advice."""

import altair as alt

from strategic_usage.report.advice_tables import SCENARIOS, length_of, money
from strategic_usage.report.charts import COLOURS, Chart
from strategic_usage.report.section import About

_GREY = "#6b7680"
_HEIGHT = 190
# Labels of the axes, in Vega's expressions: short enough for a phone, and money as the tables have it.
_TWO_LINES = "datum.value == 'everything' ? 'all' : split(replace(datum.value, 'applications', 'appl.'), ' ')"
_MONEY = (
    "abs(datum.value) < 1 ? datum.value : replace(replace(format(datum.value, '~s'), 'M', 'm'), 'G', 'bn')"
)


def profit_by_length(advice: About) -> Chart:
    """A line for each scenario. A bar is the interval of a length's gap to that scenario's best."""
    retention, title = advice["retention"], f"Profit {advice['basis']['money']}"
    points = [
        {
            "scenario": SCENARIOS[row["scenario"]],
            "length": length_of(advice, row["memory"]),
            "profit": row["profit"],
            "low": row["profit"] - row["difference"] + row["difference_low"],
            "high": row["profit"] - row["difference"] + row["difference_high"],
            "shown": money(row["profit"]),
            "verdict": row["verdict"],
        }
        for row in retention["curves"]
    ]
    scenarios = list(dict.fromkeys(point["scenario"] for point in points))
    # Ruinous lengths run off the bottom, so that they do not flatten the close calls.
    top = max(point["high"] for point in points)
    ours = [row["profit"] for row in retention["curves"] if row["memory"] == retention["recommended"]]
    floor = max(min(point["low"] for point in points), min(0.0, top - advice["profit"], *ours))
    x = alt.X(
        "length:N",
        title="Outcomes trained on",
        scale=alt.Scale(
            domain=[row["length"] for row in retention["memories"]], paddingInner=0.5, paddingOuter=0.25
        ),
        axis=alt.Axis(labelAngle=0, labelOverlap=False, labelExpr=_TWO_LINES),
    )
    y_axis = alt.Axis(tickCount=5, labelExpr=_MONEY)
    y_scale = alt.Scale(domain=[floor, top], nice=True)
    base = alt.Chart({"values": points}).encode(
        x,
        alt.XOffset("scenario:N", scale=alt.Scale(domain=scenarios)),
        alt.Color("scenario:N", title=None, scale=alt.Scale(domain=scenarios, range=[_GREY, *COLOURS])),
    )
    profit = alt.Y("profit:Q", title=title, scale=y_scale, axis=y_axis)
    bars = base.mark_rule(clip=True, opacity=0.6).encode(alt.Y("low:Q", title=title), y2="high:Q")
    dots = base.mark_point(clip=True, filled=True, size=45, opacity=1).encode(
        profit,
        alt.Shape("scenario:N", title=None, scale=alt.Scale(domain=scenarios)),
        tooltip=[
            alt.Tooltip("scenario:N", title="Scenario"),
            alt.Tooltip("length:N", title="Trained on"),
            alt.Tooltip("shown:N", title=title),
            alt.Tooltip("verdict:N", title="Beside the best"),
        ],
    )
    advised = alt.Chart({"values": [{"length": length_of(advice, retention["recommended"])}]}).encode(x)
    band = advised.mark_bar(color=COLOURS[0], opacity=0.1)
    label = advised.mark_text(text="advised", color=COLOURS[0], baseline="bottom", dy=-3).encode(
        y=alt.value(0)
    )
    return alt.layer(
        band, label, base.mark_line(clip=True).encode(profit), bars, dots, width=600, height=_HEIGHT
    )
