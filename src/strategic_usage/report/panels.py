"""Several charts as one figure, with one legend."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from strategic_usage.report.charts import STYLE, Chart, unchecked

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
    if not one_fill:
        scales["fill"] = "independent"
    return alt.ConcatChart(
        concat=list(panels), columns=columns, spacing=22, resolve={"scale": scales}, config=STYLE
    )


def titled(panel: Chart, title: str) -> Chart:
    panel.title = title
    return panel
