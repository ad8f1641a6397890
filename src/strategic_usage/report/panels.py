"""Several charts as one figure, and figures as files."""

from collections.abc import Sequence
from typing import Any

import vl_convert

from strategic_usage.report.charts import Chart


def render(rows: Sequence[Sequence[tuple[str, Chart]]], formats: Sequence[str]) -> dict[str, bytes]:
    """Rows of titled panels, each with its own legends, as "svg", "png" or "pdf"."""
    datasets: dict[str, Any] = {}

    def panel(title: str, chart: Chart) -> dict[str, Any]:
        spec = chart.to_dict(validate=False)
        datasets.update(spec.pop("datasets", {}))
        return spec | {"title": {"text": title, "anchor": "start"}}

    # Joined as plain dictionaries, since Altair copies a chart whole at each step.
    own = {"scale": dict.fromkeys(("color", "shape", "fill", "strokeDash", "size"), "independent")}
    joined = [{"hconcat": [panel(*titled) for titled in row], "spacing": 36, "resolve": own} for row in rows]
    svg = vl_convert.vegalite_to_svg({"vconcat": joined, "resolve": own, "datasets": datasets})
    convert = {
        "svg": str.encode,
        "png": lambda svg: vl_convert.svg_to_png(svg, 2),
        "pdf": vl_convert.svg_to_pdf,
    }
    return {format: convert[format](svg) for format in formats}
