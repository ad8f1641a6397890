"""The charts on a sweep's page, which show every cell by name."""

from collections.abc import Sequence
from itertools import product

import altair as alt
import polars as pl

from strategic_usage.core.figures import Figure
from strategic_usage.report.charts import COLOURS, SIZE, Chart
from strategic_usage.report.sweep_labels import short_names

_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
MOST_CELLS = len(_SHAPES) * len(COLOURS)

_LINE_HEIGHT = 13


def cell_means(cells: pl.DataFrame, varied: Sequence[str], figure: Figure) -> Chart:
    """Each cell's mean with its 95% interval. A label has a line for each varied setting."""
    style = ".1~%" if figure.unit == "share" else ",.3~r"
    ends = {"mean": "", "low": "_low", "high": "_high"}
    frame = pl.DataFrame({name: cells[figure.name + end] for name, end in ends.items()})
    frame = frame.with_columns(cell=pl.Series(short_names(cells, varied, "\n")))
    lines = max(len(varied), 1)
    labels = alt.Axis(
        labelExpr=r"split(datum.label, '\n')",
        labelLimit=0,
        labelLineHeight=_LINE_HEIGHT,
        labelOffset=-_LINE_HEIGHT * (lines - 1) / 2,
        grid=True,
    )
    titles = {"mean": figure.words, "low": "95% interval from", "high": "to"}
    base = alt.Chart(frame).encode(
        alt.Y("cell:N", title=None, scale=alt.Scale(domain=frame["cell"].to_list()), axis=labels),
        tooltip=[
            alt.Tooltip("cell:N", title="Cell"),
            *(alt.Tooltip(f"{name}:Q", title=title, format=style) for name, title in titles.items()),
        ],
    )
    dots = base.mark_point(color=COLOURS[0], filled=True, size=55, opacity=1)
    layers = [dots.encode(alt.X("mean:Q", title=figure.words, axis=alt.Axis(format=style, tickCount=4)))]
    if frame["low"].count():
        bars = base.mark_rule(color=COLOURS[0], strokeWidth=2)
        layers.append(bars.encode(alt.X("low:Q", title=figure.words), x2="high:Q"))
    return alt.layer(*layers, width=SIZE["width"], height=(_LINE_HEIGHT * lines + 9) * len(frame) + 10)


def fraud_against_exclusion(cells: pl.DataFrame, varied: Sequence[str], bad: Figure, good: Figure) -> Chart:
    """A point for each cell, with a colour and a shape that no other has together."""
    names = short_names(cells, varied)
    frame = pl.DataFrame({"cell": names, "bad": cells[bad.name], "good": cells[good.name]})
    turns = list(product(range(len(_SHAPES)), range(len(COLOURS))))[: len(names)]
    colours = [COLOURS[k] for _, k in turns]
    shapes = [_SHAPES[(turn + k) % len(_SHAPES)] for turn, k in turns]
    legend = alt.Legend(
        title=None, labelLimit=0, symbolLimit=0, columns=1 if max(map(len, names)) > 22 else 2
    )
    share = alt.Axis(format=".1~%", tickCount=5)
    return (
        alt.Chart(frame, **SIZE)
        .mark_point(filled=True, size=70, opacity=0.85)
        .encode(
            alt.X("good:Q", title=good.words, axis=share),
            alt.Y("bad:Q", title=bad.words, axis=share),
            alt.Color("cell:N", legend=legend, scale=alt.Scale(domain=names, range=colours)),
            alt.Shape("cell:N", legend=legend, scale=alt.Scale(domain=names, range=shapes)),
            tooltip=[
                alt.Tooltip("cell:N", title="Cell"),
                alt.Tooltip("bad:Q", title=bad.words, format=".1%"),
                alt.Tooltip("good:Q", title=good.words, format=".1%"),
            ],
        )
    )
