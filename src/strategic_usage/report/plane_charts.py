"""Charts of the plane of two features: users, the services' boundaries, and users' moves."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report.charts import COLOURS, MOST_ROWS, Chart, by_service, named

SIDE = 250

_SLIDER = "shown"
_CROSS = "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z"
_SYMBOLS = f"'circle' : '{_CROSS}'"
_POINTER = "M-.9,0L0,-1.6L.9,0Z"
_DASHES = [[1, 0], [7, 4], [2, 2]]
_GRIDS = (18, 12, 9, 6, 4, 3, 2)
_ENOUGH_SHOWN = 0.85
_FEW_DOTS = 30


def slider(last: int, first_shown: int) -> alt.Parameter:
    """Picks the round of every panel that was drawn without one."""
    rounds = alt.binding_range(min=0, max=last, step=1, name="Round ")
    return alt.param(_SLIDER, value=first_shown, bind=rounds)


def boundaries(
    users: pl.DataFrame,
    lines: pl.DataFrame,
    names: Sequence[str],
    features: Sequence[str],
    round: int | None,
    moves: pl.DataFrame | None = None,
) -> Chart:
    """Users, and where each service's score crosses 0, with triangles on the side that it approves."""
    domains = _around(users["x"]), _around(users["y"])
    x, y = (
        channel(
            f"{axis}:Q",
            title=title,
            scale=alt.Scale(domain=domain, zero=False, nice=False),
            axis=alt.Axis(grid=False, tickCount=5),
        )
        for channel, axis, title, domain in zip((alt.X, alt.Y), "xy", features, domains, strict=True)
    )

    def in_round(frame: pl.DataFrame) -> alt.Chart:
        if round is not None:
            return alt.Chart(frame.filter(round=round)).encode(x, y)
        chart = alt.Chart(frame.head(MOST_ROWS)).encode(x, y)
        return chart.transform_filter(f"datum.round == {_SLIDER}")

    layers = [_dots(users).encode(x, y)]
    if moves is not None:
        moved = in_round(moves)
        layers += [
            moved.mark_rule(color=COLOURS[5], opacity=0.6, clip=True).encode(x2="to_x:Q", y2="to_y:Q"),
            moved.mark_circle(color=COLOURS[5], size=22, opacity=1, clip=True).encode(
                alt.X("to_x:Q", title=features[0]), alt.Y("to_y:Q", title=features[1])
            ),
        ]
    names = names[: len(COLOURS)]
    lines, colour = named(lines, names), by_service(names)
    dashes = alt.StrokeDash("name:N", title="Service", scale=alt.Scale(domain=list(names), range=_DASHES))
    drawn = in_round(lines).transform_flatten(["x", "y"]).transform_window(step="row_number()")
    pointers = in_round(_pointers(lines, *domains))
    layers += [
        drawn.mark_line(strokeWidth=2, clip=True).encode(colour, dashes, detail="piece:N", order="step:Q"),
        pointers.mark_point(shape=_POINTER, size=90, strokeWidth=1.5, opacity=1, clip=True).encode(
            colour, alt.Angle("angle:Q", scale=None)
        ),
    ]
    return alt.layer(*layers, width=SIDE, height=SIDE)


def coarse(bins: pl.DataFrame) -> pl.DataFrame:
    """Bins that each hold enough people to publish: on the finest grid that so keeps most of them."""
    if bins.is_empty() or bins["users"].to_numpy().min() >= FEWEST_DESCRIBED:
        return bins
    place = pl.col("x", "y")
    low, span = place.min(), place.max() - place.min()
    grids = []
    for cells in _GRIDS:
        cell = ((place - low) / span * cells).fill_nan(0).floor().clip(0, cells - 1)
        merged = bins.with_columns(low + (cell + 0.5) / cells * span).group_by("x", "y", "good")
        grids.append(merged.agg(pl.sum("users")).filter(pl.col("users") >= FEWEST_DESCRIBED))
        if grids[-1]["users"].sum() >= _ENOUGH_SHOWN * float(bins["users"].sum()):
            break
    return max(grids, key=lambda grid: grid["users"].sum()).sort("x", "y", "good")


def _dots(users: pl.DataFrame) -> alt.Chart:
    areas = [110, 275] if len(users) < _FEW_DOTS else [24, 60]
    if users["users"].to_numpy().min() >= FEWEST_DESCRIBED:  # Coarse bins lie far apart.
        areas = [30, 400] if len(users) < 2 * _FEW_DOTS else [15, 120]
    kinds = alt.Scale(domain=["good", "bad"], range=["#a9b4bd", "#222222"])
    frame = users.with_columns(kind=pl.when("good").then(pl.lit("good")).otherwise(pl.lit("bad")))
    dots = alt.Chart(frame.sort("good", descending=True, maintain_order=True))
    dots = dots.transform_calculate(symbol=f"datum.good ? {_SYMBOLS}")
    symbol = alt.expr(f"datum.value == 'good' ? {_SYMBOLS}")
    return dots.mark_point(strokeWidth=0, opacity=0.8).encode(
        alt.Fill(
            "kind:N", scale=kinds, legend=alt.Legend(title="Users", symbolType=symbol, symbolStrokeWidth=0)
        ),
        alt.Size("users:Q", legend=None, scale=alt.Scale(range=areas, zero=False)),
        alt.Shape("symbol:N", scale=None),
        tooltip=[alt.Tooltip("kind:N", title="Users"), alt.Tooltip("users:Q", title="How many", format=",")],
    )


def _pointers(lines: pl.DataFrame, across: list[float], up: list[float]) -> pl.DataFrame:
    """Three places on each piece of line, and the angle to its left, where the scores are above 0."""
    rows = []
    for round, service, name, xs, ys in lines.select("round", "service", "name", "x", "y").rows():
        x, y = np.array(xs), np.array(ys)
        shown = (across[0] < x) & (x < across[1]) & (up[0] < y) & (y < up[1])
        if not len(steps := np.flatnonzero(shown[:-1] & ((np.diff(x) != 0) | (np.diff(y) != 0)))):
            continue
        # Each service has its own places, so that equal boundaries do not hide each other's.
        shares = (np.arange(3) + (0.3 + 0.25 * service) % 1) / 3
        for k in np.unique(steps[(shares * len(steps)).astype(int)]):
            heading = np.arctan2((y[k + 1] - y[k]) / np.ptp(up), (x[k + 1] - x[k]) / np.ptp(across))
            rows.append((round, name, x[k], y[k], int(-np.degrees(heading))))
    schema = {"round": int, "name": str, "x": float, "y": float, "angle": int}
    return pl.DataFrame(rows, schema, orient="row")


def _around(values: pl.Series) -> list[float]:
    """Fixed by the users, so that the axes hold still as the slider moves."""
    low, high = float(values.to_numpy().min()), float(values.to_numpy().max())
    room = 0.1 * (high - low) or 0.25
    return [low - room, high + room]
