"""Which of a sweep's values `Results.plot` draws."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.report.charts import Chart
from strategic_usage.report.sweep_plots import curve, heat_map
from strategic_usage.report.sweep_tables import cell_figure


def plot(
    about: Mapping[str, Any], cells: pl.DataFrame, x: str | None, y: str | None, figure: str | None
) -> Chart:
    varied = about["varied"]
    if not varied:
        raise InputError("This sweep varies nothing, so there is nothing to plot it against.")
    changing = [name for name in varied if cells[name].n_unique() > 1]
    if x is None:
        x, *others = [name for name in changing or varied if name != y] or varied
        if y is None and changing and others:
            y = others[0]
    for name in [x] if y is None else [x, y]:
        check_choice("varied setting", name, varied)
    if x == y:
        raise InputError(f"A heat map needs two different settings, not {x} twice.")
    figure = about["ranked_by"] if figure is None else figure
    check_choice("figure", figure, [name for name in cells.columns if f"{name}_low" in cells.columns])
    others = [name for name in changing if name not in (x, y)]
    if y is None:
        return curve(cells, x, others, cell_figure(figure))
    return heat_map(cells, x, y, others, cell_figure(figure))
