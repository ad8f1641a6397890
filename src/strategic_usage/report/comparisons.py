"""Charts that compare many runs."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from strategic_usage.report.charts import COLOURS, SIZE, Chart

_MOST_CELLS = 60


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


def cell_means(cells: pl.DataFrame, labels: Sequence[str], figure: str, title: str, format: str) -> Chart:
    """Each cell's mean with its 95% interval."""
    frame = cells.select(mean=figure, low=f"{figure}_low", high=f"{figure}_high", cell=pl.Series(labels))
    base = alt.Chart(frame.head(_MOST_CELLS)).encode(
        alt.Y("cell:N", title=None, sort=None, axis=alt.Axis(labelLimit=150)),
        tooltip=["cell", *(alt.Tooltip(f"{name}:Q", format=format) for name in ("mean", "low", "high"))],
    )
    bars = base.mark_rule(color=COLOURS[0], strokeWidth=2).encode(alt.X("low:Q", title=title), x2="high:Q")
    dots = base.mark_point(color=COLOURS[0], filled=True, size=55, opacity=1)
    dots = dots.encode(alt.X("mean:Q", title=title, axis=alt.Axis(format=format, tickCount=4)))
    return alt.layer(bars, dots, width=SIZE["width"], height=22 * min(len(frame), _MOST_CELLS) + 10)
