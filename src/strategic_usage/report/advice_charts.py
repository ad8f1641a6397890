"""The charts of the advice."""

import altair as alt
import polars as pl

from strategic_usage.report.charts import COLOURS, SIZE, Chart


def retention(policies: pl.DataFrame, services: int, margin: float) -> Chart:
    """What each window earns less than keeping everything, with its interval and the margin."""
    curves = policies.drop_nulls("window").select("services", "window", "verdict", pl.col("^difference.*$"))
    sizes = sorted(set(curves["services"]), key=lambda size: (size != services, size))
    y = alt.Y(
        "difference:Q",
        title=["Profit less that of keeping all,", "as a share of the yardstick's"],
        axis=alt.Axis(format="+.0%"),
    )
    base = alt.Chart(curves).encode(
        alt.X(
            "window:Q",
            title="Rounds of records kept",
            scale=alt.Scale(type="log", base=2, nice=False),
            axis=alt.Axis(values=sorted(set(curves["window"])), format="d"),
        ),
        y,
        alt.Color(
            "services:N",
            title="Services",
            legend=alt.Legend(symbolOpacity=1),
            scale=alt.Scale(domain=sizes, range=COLOURS),
        ),
    )
    band = base.mark_area(opacity=0.18).encode(
        alt.Y("difference_low:Q", title=y["title"]), y2="difference_high:Q"
    )
    points = base.mark_point(filled=True, size=50, opacity=1).encode(
        alt.Shape("services:N", title="Services", scale=alt.Scale(domain=sizes)),
        tooltip=[
            "services",
            "window",
            "verdict",
            *(alt.Tooltip(f"difference{end}:Q", format="+.1%") for end in ("", "_low", "_high")),
        ],
    )
    level = alt.Chart({"values": [{"difference": -margin}]}).encode(y)
    rule = level.mark_rule(strokeDash=[4, 3], color="#444444")
    label = level.mark_text(text="margin", align="left", x=4, dy=9, color="#444444")
    return alt.layer(band, base.mark_line(), points, rule, label, **SIZE)
