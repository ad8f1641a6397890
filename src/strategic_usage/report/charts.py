"""What all charts share. A chart shows in a notebook, and saves as SVG, PNG, PDF or HTML."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import altair as alt
import polars as pl
from altair.utils.schemapi import debug_mode

Chart: TypeAlias = (
    alt.Chart | alt.LayerChart | alt.ConcatChart | alt.HConcatChart | alt.VConcatChart | alt.FacetChart
)

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its yellow."""

INK = "#444444"
SIZE: dict[str, Any] = {"width": 300, "height": 220}
MOST_ROWS = 5000  # Altair refuses larger frames.

STYLE: dict[str, Any] = {
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelSeparation": 6,
        "gridColor": "#e8e8e8",
    },
    "legend": {
        "orient": "bottom",
        "direction": "horizontal",
        "titleOrient": "left",
        "labelFontSize": 12,
        "titleFontSize": 12,
        "gradientLength": 140,
        "padding": 5,  # Or two legends read as one.
    },
    "text": {"fontSize": 12},
    "title": {"anchor": "start", "frame": "group", "fontSize": 13, "subtitleFontSize": 12},
}
"""Legends go below, so that a chart fits a phone. Text stays above 7 pt at the width of a printed page."""

_LETTERS_IN_A_LINE = 36  # Of a legend, on a phone.
_LETTERS_IN_A_SYMBOL = 4


@contextmanager
def unchecked() -> Iterator[None]:
    """Altair checks each piece of a chart against its schema, which is slow. The tests check ours whole."""
    with debug_mode(False):
        yield


def by_service(names: Sequence[str]) -> alt.Color:
    """A colour for each service. Long names get fewer columns, so that none is pushed out of the legend."""
    if len(names) > len(COLOURS):
        return alt.Color("name:N", legend=None, scale=alt.Scale(domain=list(names), scheme="viridis"))
    columns = max(1, _LETTERS_IN_A_LINE // (max(map(len, names)) + _LETTERS_IN_A_SYMBOL))
    legend = alt.Legend(columns=columns, labelLimit=280, titleOrient="left" if columns > 2 else "top")
    scale = alt.Scale(domain=list(names), range=COLOURS)
    return alt.Color("name:N", title="Service", scale=scale, legend=legend)


def named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """With each service's `name` beside its number."""
    return frame.with_columns(
        name=pl.col("service").replace_strict(dict(enumerate(names)), return_dtype=pl.String)
    )
