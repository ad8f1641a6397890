"""Several charts as one figure, and figures as files."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import vl_convert

from strategic_usage.report.charts import Chart


def arrange(rows: Sequence[Sequence[tuple[str, Chart]]]) -> Chart:
    """Rows of titled panels, each with its own legends."""
    own: dict[str, Any] = dict.fromkeys(("color", "shape", "fill", "strokeDash", "size"), "independent")
    titled = [
        [chart.properties(title=alt.Title(title, anchor="start")) for title, chart in row] for row in rows
    ]
    return alt.vconcat(*(alt.hconcat(*row, spacing=36).resolve_scale(**own) for row in titled)).resolve_scale(
        **own
    )


def render(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    """The chart as "svg", "png" or "pdf". It is laid out once, however many formats are asked for."""
    svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
    convert = {
        "svg": str.encode,
        "png": lambda svg: vl_convert.svg_to_png(svg, 2),
        "pdf": vl_convert.svg_to_pdf,
    }
    return {format: convert[format](svg) for format in formats}
