"""What all charts share: their style, their layout in panels, and saving them as files."""

import json
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import altair as alt
import vl_convert
from altair.utils.schemapi import debug_mode

from strategic_usage.core.errors import DrawingError

Chart: TypeAlias = (
    alt.Chart | alt.LayerChart | alt.ConcatChart | alt.HConcatChart | alt.VConcatChart | alt.FacetChart
)

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its yellow."""

INK = "#444444"
SIZE: dict[str, Any] = {"width": 300, "height": 220}
MOST_DRAWN = 5000  # Altair refuses larger frames.

PLAIN = ",.12~g"  # Enough digits to tell any ticks apart, and an exponent only at the extremes.
WHOLE: dict[str, Any] = {"format": ",d", "tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : datum.label"}
WHOLE |= dict.fromkeys(("tickOpacity", "gridOpacity"), alt.ExprRef("datum.value % 1 ? 0 : 1"))
"""An axis of whole numbers. On a very short one, Vega puts ticks at halves in spite of `tickMinStep`."""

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
        "labelFontSize": 12,
        "titleFontSize": 12,
        "gradientLength": 140,
        "padding": 5,  # Or two legends read as one.
    },
    "text": {"fontSize": 12},
    "title": {"anchor": "start", "frame": "group", "fontSize": 13, "subtitleFontSize": 12},
}
"""Legends go below, so that a chart fits a phone. Text stays above 7 pt at the width of a printed page."""

unchecked = partial(debug_mode, False)
"""Builds charts without Altair's slow check of each piece against its schema. The tests check ours whole."""

# Of a panel, by the number of columns, so that a figure is about 650 points wide.
_WIDTHS = {1: 300, 2: 255, 3: 150}


@unchecked()
def join(
    panels: Sequence[Chart],
    columns: int,
    *,
    height: int | None = None,
    same_axes: bool = False,
    one_fill: bool = True,
) -> alt.ConcatChart:
    """Panels in rows of `columns`, sized for the width of a printed page. Square ones stay square.

    They share their legends, unless `one_fill` is false because they fill their marks by different things.
    """
    width = _WIDTHS[min(columns, max(_WIDTHS))]
    for panel in panels:
        square = panel.width == panel.height
        panel.width, panel.height = width, width if square else height or panel.height
    axes: Any = "shared" if same_axes else "independent"
    scales = {"x": axes, "y": axes, "size": "independent", "shape": "shared"}
    resolve = {"scale": scales if one_fill else scales | {"fill": "independent"}}
    return alt.ConcatChart(concat=list(panels), columns=columns, spacing=22, resolve=resolve, config=STYLE)


def titled(panel: Chart, title: str | alt.Title) -> Chart:
    panel.title = title
    return panel


def set_axis_titles(chart: Chart, x_title: str | None, y_title: str | None) -> None:
    """Give one panel, in all its layers, whichever titles are not None."""
    for layer in getattr(chart, "layer", []):
        set_axis_titles(layer, x_title, y_title)
    for channel, title in ("x", x_title), ("y", y_title):
        encoded = getattr(chart.encoding, channel, None)
        if title is not None and isinstance(encoded, alt.X | alt.Y):
            chart.encoding[channel] = encoded.title(title)


_RENDERER = """
import json, sys, vl_convert
json.dump([vl_convert.vegalite_to_svg(spec) for spec in json.load(sys.stdin)], sys.stdout)
"""
_PNG_SCALE = 2


def to_svg(charts: Sequence[Chart]) -> list[str]:
    """Draw charts in another process, since the renderer aborts if it cannot reserve its address space."""
    command = [sys.executable, "-P", "-c", _RENDERER]  # -P: a json.py in the working folder is not ours.
    specs = json.dumps([chart.to_dict(validate=False) for chart in charts])
    process = subprocess.run(command, input=specs, capture_output=True, text=True, errors="replace")
    if process.returncode == 0:
        return json.loads(process.stdout)
    if "out of memory" in process.stderr:
        raise DrawingError("the renderer could not reserve its address space, as happens under `ulimit -v`")
    last_words = process.stderr.strip().rpartition("\n")[2]
    raise DrawingError(f"the renderer ended with status {process.returncode}: {last_words}")


def in_every_format(svg: str) -> dict[str, bytes]:
    """A picture as the contents of files, by suffix."""
    return {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, _PNG_SCALE),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
