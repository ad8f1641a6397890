"""Charts of one run over time. Each takes tidy frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from strategic_usage.core.figures import FIGURES, Figure
from strategic_usage.report.charts import COLOURS, INK, MOST_ROWS, SIZE, Chart, by_service, named

Outcome = Mapping[str, Any]

APPROVED = Figure("approved", "Applicants approved", "the share of applicants who are approved", "share")
_RENAMED = "bad_in_renamed"
_WAYS_IN = {
    "bad_in_as_is": "as they are",
    "bad_in_disguised": "by changing features",
    _RENAMED: "under a new identity",
}

_MOST_FLOW_SERVICES, _MOST_FLOW_LABELS = 30, 12
_MOST_MARKED_ROUNDS = 25
_MOST_RELAPSES = 3
_ROUND = alt.X(
    "round:Q",
    title="Round",
    axis=alt.Axis(tickMinStep=1, format="d", grid=False),
    scale=alt.Scale(nice=False),
)
_FEWEST_MONTHS_FOR_MONTHLY_TICKS = 7


def by_round(history: pl.DataFrame, names: Sequence[str], figure: Figure, outcome: Outcome | None) -> Chart:
    """A line for each service, by date if the history has dates. An outcome is marked, with any relapses."""
    frame = named(_thinned(history, [figure.name], len(names)), names)
    share = figure.unit == "share"
    x, when = _time(frame)
    base = alt.Chart(frame).encode(
        x,
        alt.Y(f"{figure.name}:Q", title=figure.words, axis=alt.Axis(format="~%" if share else alt.Undefined)),
        by_service(names),
        tooltip=[
            when,
            alt.Tooltip("name:N", title="Service"),
            alt.Tooltip(f"{figure.name}:Q", title=figure.words, format=".1%" if share else ",.2~f"),
        ],
    )
    marks = _outcome_marks(history, outcome) if outcome else []
    return alt.layer(*_lines(base, names, frame["round"].n_unique()), *marks, **SIZE)


def with_approvals(history: pl.DataFrame) -> pl.DataFrame:
    """With the share of each round's users whom each service approves."""
    good, bad = pl.col("good_users"), pl.col("bad_users")
    approved = good * (1 - pl.col("good_shut_out").fill_null(0)) + bad * pl.col("bad_in").fill_null(0)
    return history.with_columns((approved / (good + bad)).fill_nan(None).alias(APPROVED.name))


def both_sides(history: pl.DataFrame, names: Sequence[str], outcome: Outcome) -> Chart:
    """Good users' usage above the axis, and bad users' below it."""
    frame = history.select("round", "service", good="good_usage", bad=-pl.col("bad_usage"))
    frame = named(frame.unpivot(index=["round", "service"], variable_name="users"), names)
    sizes = alt.Axis(labelExpr="abs(datum.value)", tickCount=5)
    base = alt.Chart(frame.with_columns(usage=pl.col("value").abs())).encode(
        _ROUND,
        alt.Y("value:Q", title=["Usage", "← bad · good →"], axis=sizes),
        by_service(names),
        detail="users:N",
        tooltip=[
            alt.Tooltip("round:Q", title="Round"),
            alt.Tooltip("name:N", title="Service"),
            alt.Tooltip("users:N", title="Users"),
            alt.Tooltip("usage:Q", title="Usage", format=",.2~f"),
        ],
    )
    axis = alt.Chart({"values": [{}]}).mark_rule(color=INK).encode(y=alt.datum(0))
    lines = _lines(base, names, history["round"].n_unique())
    return alt.layer(axis, *lines, *_outcome_marks(history, outcome), **SIZE)


def vanishing(totals: pl.DataFrame, outcome: Outcome) -> Chart:
    """All bad usage on a logarithmic scale, which shows how little is left before it is 0."""
    figure = FIGURES["bad_usage"]
    axis = alt.Axis(values=[0, 0.1, 1, 10, 100], labelExpr="datum.value")
    line = alt.Chart(totals.select("round", figure.name)).encode(
        _ROUND,
        alt.Y(
            f"{figure.name}:Q", title=figure.words, scale=alt.Scale(type="symlog", constant=0.01), axis=axis
        ),
        tooltip=[_time(totals)[1], alt.Tooltip(f"{figure.name}:Q", title=figure.words, format=",.2~f")],
    )
    line = line.mark_line(color=INK, point={"color": INK})
    return alt.layer(line, *_outcome_marks(totals, outcome), **SIZE)


def ways_in(totals: pl.DataFrame) -> Chart:
    """The share of bad users who get in, stacked by how they do it."""
    ways = {name: words for name, words in _WAYS_IN.items() if name != _RENAMED or totals[name].sum()}
    frame = _thinned(totals.with_columns(service=0), list(ways), len(ways)).drop("service").rename(ways)
    frame = frame.unpivot(list(ways.values()), index=[c for c in ("round", "date") if c in frame.columns])
    (x, when), words = _time(frame), FIGURES["bad_in"].words
    shades = alt.Scale(domain=list(ways.values()), range=["#bbbbbb", COLOURS[5], "#222222"])
    return (
        alt.Chart(frame, **SIZE)
        .mark_area(interpolate="step", point={"opacity": 0, "size": 200})
        .encode(
            x,
            alt.Y("value:Q", title=words, axis=alt.Axis(format="~%")),
            alt.Fill("variable:N", title="Get in", scale=shades, legend=alt.Legend(direction="vertical")),
            tooltip=[
                when,
                alt.Tooltip("variable:N", title="How"),
                alt.Tooltip("value:Q", title=words, format=".1%"),
            ],
        )
    )


def usage_by_user(frame: pl.DataFrame) -> Chart:
    """One service's usage as a grid of users and rounds, since lines of equal usage would hide each other."""
    shades = alt.Scale(range=["#f4f4f4", "#222222"], interpolate="lab", zero=True)
    return (
        alt.Chart(frame.head(MOST_ROWS), **SIZE)
        .mark_rect(stroke="white")
        .encode(
            alt.X("round:O", title="Round", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
            alt.Y("user:N", title="User", sort=None),
            alt.Fill("usage:Q", title="Usage", scale=shades),
            tooltip=[
                alt.Tooltip("round:Q", title="Round"),
                alt.Tooltip("user:N", title="User"),
                alt.Tooltip("usage:Q", title="Usage", format=".3~f"),
            ],
        )
    )


def flows(frame: pl.DataFrame, names: Sequence[str]) -> Chart:
    """How many bad users go from each service to each other in a round."""
    shown = [*names[:_MOST_FLOW_SERVICES], "no service"]
    places = pl.col("source", "target")
    frame = frame.filter(pl.all_horizontal(places.fill_null(0) < _MOST_FLOW_SERVICES))
    frame = frame.select("bad_users", places.replace_strict(dict(enumerate(names)), default=shown[-1]))
    scale, words = alt.Scale(domain=shown), "Bad users a round"
    labels: dict[str, Any] = {
        "labelOverlap": len(shown) > _MOST_FLOW_LABELS,
        "labelExpr": "truncate(datum.value, 16, 'center')",  # Long names often differ only at the end.
    }
    return (
        alt.Chart(frame, **SIZE)
        .mark_rect(stroke="white")
        .encode(
            alt.X("target:N", title="To", scale=scale, axis=alt.Axis(labelAngle=-40, **labels)),
            alt.Y("source:N", title="From", scale=scale, axis=alt.Axis(**labels)),
            alt.Color("bad_users:Q", title=words, scale=alt.Scale(scheme="oranges", zero=True)),
            tooltip=[
                alt.Tooltip("source:N", title="From"),
                alt.Tooltip("target:N", title="To"),
                alt.Tooltip("bad_users:Q", title=words, format=",.1f"),
            ],
        )
    )


def against_bound(markets: pl.DataFrame) -> Chart:
    """The `rounds` that each market needs to reach zero loss, under the line of its n·m `pairs`."""
    x = alt.X("pairs:Q", title="Users × services")
    y = alt.Y("rounds:Q", title="First zero-loss round")
    bound = alt.Chart(markets).encode(x, y=alt.Y("pairs:Q", title=y["title"]))
    label = bound.transform_aggregate(pairs="max(pairs)").mark_text(text="the bound", align="right", dx=-20)
    dots = alt.Chart(markets).mark_circle(size=60, opacity=0.45, color=COLOURS[0])
    tooltip = [alt.Tooltip(channel.shorthand, title=channel["title"]) for channel in (x, y)]
    line = bound.mark_line(color=INK, strokeDash=[4, 3])
    return alt.layer(line, label, dots.encode(x, y, tooltip=tooltip), **SIZE)


def _time(frame: pl.DataFrame) -> tuple[alt.X, alt.Tooltip]:
    if "date" in frame.columns:
        months = frame["date"].str.head(len("YYYY-MM")).n_unique()
        format = "%Y-%m" if months >= _FEWEST_MONTHS_FOR_MONTHLY_TICKS else "%Y-%m-%d"
        axis = alt.Axis(tickCount=6, format=format, labelOverlap=True)
        x = alt.X("date:T", title=None, axis=axis, scale=alt.Scale(type="utc"))
        return x, alt.Tooltip("date:T", title="From", format="%Y-%m-%d", timeUnit="utcyearmonthdate")
    return _ROUND, alt.Tooltip("round:Q", title="Round")


def _thinned(history: pl.DataFrame, figures: Sequence[str], lines: int) -> pl.DataFrame:
    """A long run shows means over a few rounds."""
    stride = 1 + int(history["round"].to_numpy().max()) // max(MOST_ROWS // lines, 2)
    # As text, a date is read in UTC; a browser west of Greenwich would else show the day before.
    dates = [pl.first("date").cast(pl.Date).cast(pl.String)] if "date" in history.columns else []
    spans = history.group_by(pl.col("round") // stride * stride, "service", maintain_order=True)
    return spans.agg(*dates, pl.col(figures).mean()).head(MOST_ROWS)


def _lines(base: alt.Chart, names: Sequence[str], rounds: int) -> list[alt.Chart]:
    # Hollow, since equal values overlap.
    points = base.mark_point(size=28 if rounds <= _MOST_MARKED_ROUNDS else 8, strokeWidth=1.2, opacity=1)
    if len(names) <= len(COLOURS):
        points = points.encode(alt.Shape("name:N", title="Service", scale=alt.Scale(domain=list(names))))
    return [base.mark_line(strokeWidth=1.5), points]


def _outcome_marks(history: pl.DataFrame, outcome: Outcome) -> list[alt.Chart]:
    """The outcome's name above the plot, a line where it begins, and lines at the first few relapses."""
    label = "collapse" if outcome.get("collapsed") else outcome["kind"].replace("_", " ")
    if "period" in outcome:
        label += f" of period {outcome['period']}"
    at = alt.Chart({"values": [{"round": outcome.get("round")}]})
    marks = []
    if "round" in outcome:
        label += f" from round {outcome['round']}" + ("" if outcome["proved"] else ", not proved")
        marks.append(at.mark_rule(strokeDash=[4, 3], color=INK).encode(_ROUND))
    marks.append(at.mark_text(text=label, align="left", x=0, y=-9, color=INK))

    relapses = history.filter(pl.col("zero_loss").shift(1) & ~pl.col("zero_loss")).select("round")
    if len(relapses):
        at = alt.Chart(relapses.head(_MOST_RELAPSES)).encode(_ROUND)
        marks.append(at.mark_rule(strokeDash=[2, 2], color=COLOURS[5]))
        marks.append(
            at.mark_text(text="relapse", angle=270, align="left", y="height", dx=4, dy=-7, color=COLOURS[5])
        )
    return marks
