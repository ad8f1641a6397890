"""Charts of one run. Each takes tidy frames, shows in a notebook, and saves as SVG, PNG, PDF or HTML."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import polars as pl

Chart: TypeAlias = alt.Chart | alt.LayerChart | alt.HConcatChart | alt.VConcatChart | alt.FacetChart

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its yellow."""

SIZE: dict[str, Any] = {"width": 300, "height": 220}

_MOST_ROWS = 5000
_MOST_FLOW_SERVICES = 30
_CROSS = "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z"
_ROUND = alt.X(
    "round:Q", title="Round", axis=alt.Axis(tickMinStep=1, format="d"), scale=alt.Scale(nice=False)
)


def usage(history: pl.DataFrame, names: Sequence[str], outcome: Mapping[str, Any]) -> Chart:
    return alt.hconcat(*usage_panels(history, names, outcome))


def usage_panels(history: pl.DataFrame, names: Sequence[str], outcome: Mapping[str, Any]) -> list[Chart]:
    return [
        _by_round(history, names, outcome, f"{side}_usage", f"Usage by {side} users")
        for side in ("good", "bad")
    ]


def loss(history: pl.DataFrame, names: Sequence[str], outcome: Mapping[str, Any]) -> Chart:
    return _by_round(history, names, outcome, "loss", "Loss, weighted by usage")


def usage_by_user(frame: pl.DataFrame, names: Sequence[str]) -> Chart:
    """A grid of users and rounds for each service, since lines of equal usage would hide each other."""
    cells = alt.Chart(_named(frame.head(_MOST_ROWS), names), width=alt.Step(20), height=SIZE["height"])
    return cells.mark_rect(stroke="white").encode(
        alt.X("round:O", title="Round", axis=alt.Axis(labelAngle=0)),
        alt.Y("user:N", title="User", sort=None),
        alt.Fill("usage:Q", title="Usage", scale=alt.Scale(range=["#f4f4f4", "#222222"], interpolate="lab")),
        alt.Column(
            "name:N", title=None, sort=list(names), header=alt.Header(labelExpr="'Service ' + datum.value")
        ),
        tooltip=["round", "user", alt.Tooltip("usage:Q", format=".3~f")],
    )


def flows(frame: pl.DataFrame, names: Sequence[str]) -> Chart:
    shown = [*names[:_MOST_FLOW_SERVICES], "no service"]
    places = pl.col("source", "target")
    frame = frame.filter(pl.all_horizontal(places.fill_null(0) < _MOST_FLOW_SERVICES))
    frame = frame.select("bad_users", places.replace_strict(dict(enumerate(names)), default=shown[-1]))
    scale = alt.Scale(domain=shown)
    return (
        alt.Chart(frame, **SIZE)
        .mark_rect(stroke="white")
        .encode(
            alt.X("target:N", title="To", scale=scale, axis=alt.Axis(labelAngle=0, labelOverlap=True)),
            alt.Y("source:N", title="From", scale=scale, axis=alt.Axis(labelOverlap=True)),
            alt.Color(
                "bad_users:Q", title=["Bad users", "a round"], scale=alt.Scale(scheme="oranges", zero=True)
            ),
            tooltip=["source", "target", alt.Tooltip("bad_users:Q", title="bad users", format=",.1f")],
        )
    )


def boundaries(
    users: pl.DataFrame,
    lines: pl.DataFrame,
    names: Sequence[str],
    features: Sequence[str],
    round: int | None = None,
) -> Chart:
    """Users, and where each service's score crosses 0: in one round, or with a slider over all."""
    x, y = (
        channel(f"{axis}:Q", title=title, scale=_around(users[axis]), axis=alt.Axis(grid=False, tickCount=5))
        for channel, axis, title in zip((alt.X, alt.Y), "xy", features, strict=True)
    )
    kinds, size = ["good", "bad"], 110 if len(users) < 30 else 24
    legend = alt.Legend(title="Users", symbolStrokeWidth=0)
    dots = alt.Chart(users.with_columns(kind=pl.when("good").then(pl.lit("good")).otherwise(pl.lit("bad"))))
    dots = dots.mark_point(strokeWidth=0, opacity=0.8).encode(
        x,
        y,
        alt.Shape("kind:N", legend=legend, scale=alt.Scale(domain=kinds, range=["circle", _CROSS])),
        alt.Fill("kind:N", legend=legend, scale=alt.Scale(domain=kinds, range=["#a9b4bd", "#222222"])),
        alt.Size("users:Q", legend=None, scale=alt.Scale(range=[size, 2.5 * size], zero=False)),
        tooltip=["kind", "users"],
    )
    names = names[: len(COLOURS)]
    rows = _named(lines if round is None else lines.filter(round=round), names)
    drawn = alt.Chart(rows.head(_MOST_ROWS)).mark_line(strokeWidth=2, clip=True)
    if round is None:
        last = lines["round"].to_numpy().max()
        slider = alt.param(
            "shown", value=int(last), bind=alt.binding_range(min=0, max=int(last), step=1, name="Round ")
        )
        drawn = drawn.add_params(slider).transform_filter(alt.datum.round == slider)
    drawn = drawn.transform_flatten(["x", "y"]).transform_window(step="row_number()")
    dashes = alt.StrokeDash(
        "name:N", title="Service", scale=alt.Scale(domain=list(names), range=[[1, 0], [7, 4], [2, 2]])
    )
    drawn = drawn.encode(x, y, _colour(names), dashes, detail="piece:N", order="step:Q")
    return alt.layer(dots, drawn, width=SIZE["height"] + 20, height=SIZE["height"])


def _by_round(
    history: pl.DataFrame, names: Sequence[str], outcome: Mapping[str, Any], figure: str, title: str
) -> Chart:
    rounds = len(history) // len(names)
    stride = -(-rounds // max(_MOST_ROWS // len(names), 2))  # A long run shows means over a few rounds.
    frame = history.group_by(pl.col("round") // stride * stride, "service", maintain_order=True).agg(
        pl.mean(figure)
    )
    base = alt.Chart(_named(frame, names).head(_MOST_ROWS)).encode(
        _ROUND,
        alt.Y(f"{figure}:Q", title=title),
        _colour(names),
        tooltip=[
            "round:Q",
            alt.Tooltip("name:N", title="service"),
            alt.Tooltip(f"{figure}:Q", title=title, format=",.2f"),
        ],
    )
    # Hollow, since equal values overlap.
    points = base.mark_point(size=34 if rounds <= 25 else 8, strokeWidth=1.3, opacity=1)
    if len(names) <= len(COLOURS):
        points = points.encode(alt.Shape("name:N", title="Service", scale=alt.Scale(domain=list(names))))
    return alt.layer(
        base.mark_line(strokeWidth=1.5), points, *_marker(outcome, rounds), *_relapses(history), **SIZE
    )


def _marker(outcome: Mapping[str, Any], rounds: int) -> list[alt.Chart]:
    """A line at the round from which the outcome holds, named above the plot."""
    round = outcome.get("round", rounds - 1)
    label = outcome["kind"].replace("_", " ") + (
        f" of period {outcome['period']}" if "period" in outcome else ""
    )
    if "round" in outcome:
        label += f" from round {round}" + ", not proved" * (not outcome["proved"])
    at = alt.Chart({"values": [{"round": round}]}).encode(_ROUND)
    side: Any = "left" if round < rounds / 3 else "center" if round < 2 * rounds / 3 else "right"
    text = at.mark_text(text=label, align=side, y=-10, color="#444444")
    return [text, at.mark_rule(strokeDash=[4, 3], color="#444444")] if "round" in outcome else [text]


def _relapses(history: pl.DataFrame) -> list[alt.Chart]:
    """Lines at the first few rounds that end a zero-loss stretch."""
    rounds = history.filter(pl.col("zero_loss").shift(1) & ~pl.col("zero_loss")).select("round").head(3)
    at = alt.Chart(rounds).encode(_ROUND)
    label = at.mark_text(text="relapse", angle=270, y=0.58 * SIZE["height"], dy=-7, color=COLOURS[5])
    return [at.mark_rule(strokeDash=[2, 2], color=COLOURS[5]), label] if len(rounds) else []


def _around(values: pl.Series) -> alt.Scale:
    """Fixed by the users, so that the axes hold still as the slider moves."""
    low, high = float(values.to_numpy().min()), float(values.to_numpy().max())
    room = 0.07 * (high - low) or 0.25
    return alt.Scale(domain=[low - room, high + room], zero=False, nice=False)


def _colour(names: Sequence[str]) -> alt.Color:
    if len(names) > len(COLOURS):
        return alt.Color("name:N", legend=None, scale=alt.Scale(domain=list(names), scheme="viridis"))
    return alt.Color("name:N", title="Service", scale=alt.Scale(domain=list(names), range=COLOURS))


def _named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return frame.with_columns(
        name=pl.col("service").replace_strict(dict(enumerate(names)), return_dtype=pl.String)
    )
