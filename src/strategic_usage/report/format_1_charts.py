"""The charts of advice that release 0.1.0 stored."""

import altair as alt
import polars as pl

from strategic_usage.report.charts import COLOURS, SIZE, Chart
from strategic_usage.report.section import About


def policy_charts(advice: About, policies: pl.DataFrame) -> list[tuple[str, Chart]]:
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
            _retention(policies, advice["services"], advice["margin"]),
        ),
        ("Fraud against good users shut out", _trade_off(points, "newcomers")),
    ]


def _retention(policies: pl.DataFrame, services: int, margin: float) -> Chart:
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


def _trade_off(points: pl.DataFrame, who: str) -> Chart:
    """`points` has a `label`, `bad_in`, `good_shut_out` and, for its legend, a `kind`."""
    share = alt.Axis(format=".0%")
    kinds = alt.Scale(domain=points["kind"].unique(maintain_order=True).to_list())
    few = len(kinds["domain"]) <= len(COLOURS)
    legend = alt.Legend(title=None, labelLimit=150, columns=2) if few else None
    chart = alt.Chart(points, **SIZE).encode(
        alt.X("good_shut_out:Q", title=f"Good {who} shut out", axis=share),
        alt.Y("bad_in:Q", title=f"Bad {who} who get in", axis=share),
        tooltip=["label", *(alt.Tooltip(f"{name}:Q", format=".1%") for name in ("bad_in", "good_shut_out"))],
    )
    marks = chart.mark_point(filled=True, size=70, opacity=0.85).encode(
        alt.Color(
            "kind:N",
            legend=legend,
            scale=alt.Scale(domain=kinds["domain"], range=COLOURS if few else COLOURS[:1]),
        ),
        alt.Shape("kind:N", legend=legend, scale=kinds),
    )
    if "note" not in points.columns:
        return marks
    return alt.layer(marks, chart.mark_text(align="left", dx=6, dy=-6, fontSize=10).encode(text="note:N"))
