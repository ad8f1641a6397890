"""Charts that compare many runs."""

import altair as alt
import polars as pl

from strategic_usage.report.charts import COLOURS, SIZE, Chart


def trade_off(points: pl.DataFrame, who: str) -> Chart:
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
