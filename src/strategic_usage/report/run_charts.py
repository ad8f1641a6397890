"""The charts of one run: over time, and in the plane of two features."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.figures import FIGURES, Figure
from strategic_usage.report.charts import (
    COLOURS,
    INK,
    MOST_DRAWN,
    PLAIN,
    SIZE,
    STYLE,
    WHOLE,
    Chart,
    join,
    set_axis_titles,
    titled,
    unchecked,
)
from strategic_usage.report.run_tables import APPROVED, first_decline, of_run, standing_out
from strategic_usage.report.section import About, Tables

KINDS = ("usage", "loss", "approvals", "ways-in", "flows", "users", "boundaries", "moves")

_GOOD = replace(FIGURES["good_usage"], words="Usage by good users")
_BAD = replace(FIGURES["bad_usage"], words="Usage by bad users")
_LOSS = replace(FIGURES["loss"], words="Loss, weighted by usage")
_BAD_LOANS = replace(FIGURES["bad_usage"], words="Bad loans")
_APPROVED = Figure("approved", "Applicants approved", "the share of applicants who are approved", "share")
_OTHERS = "the others"
_WAYS_IN = {
    "bad_in_as_is": "as they are",
    "bad_in_disguised": "by changing features",
    "bad_in_renamed": "under a new identity",
}
_MOST_FLOW_SERVICES, _MOST_MARKED_ROUNDS, _MOST_RELAPSES, _LONGEST_SHORT_NAME = 30, 25, 3, 10
_FEWEST_MONTHS_FOR_MONTHLY_TICKS = 7
_ROUND = alt.X("round:Q", title="Round").axis(**WHOLE, grid=False).scale(nice=False)
_SERVICE = alt.Tooltip("name:N", title="Service")

_SIDE, _FEW_DOTS, _LETTERS_IN_THE_PLANE = 250, 30, 32
_SLIDER = "shown"
_CROSS = "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z"
_SYMBOLS = f"'circle' : '{_CROSS}'"
_POINTER = "M-.9,0L0,-1.6L.9,0Z"
_DASHES = [[1, 0], [7, 4], [2, 2]]


@dataclass(frozen=True, repr=False)
class RunCharts:
    """Draws one run. `facts` are as in `about["cases"]`, and `frame` gives one of its tables by name."""

    facts: Mapping[str, Any]
    frame: Callable[[str], pl.DataFrame]

    @classmethod
    def stored(cls, facts: Mapping[str, Any], tables: Tables) -> "RunCharts":
        return cls(facts, lambda name: of_run(tables, name, facts))

    @property
    def last_drawn(self) -> int:
        """The last round that has boundaries."""
        return self.frame("boundaries")["round"][-1]

    @property
    def fights_back(self) -> bool:
        """Whether bad users can change their features or identities."""
        totals = self.frame("totals")
        return "bad_in_as_is" in totals.columns and totals["bad_in_as_is"].count() > 0

    def plot(self, kind: str, round: int | None, x_title: str | None, y_title: str | None) -> Chart:
        """The chart that `Run.plot` returns."""
        check_choice("chart", kind, KINDS)
        if kind == "ways-in" and not self.fights_back:
            raise InputError("Ways in are drawn for a market with gaming, mimicry or comebacks.")
        panels = self.panels(kind, round)
        for panel in panels:
            if y_title is not None and kind in ("usage", "approvals"):  # Only our titles told them apart.
                panel.title = panel.layer[-1].encoding.y["title"]
            set_axis_titles(panel, x_title, y_title)
        chart = panels[0].configure(**STYLE) if len(panels) == 1 else join(panels, 2, height=180)
        return self.with_slider(chart) if kind in ("boundaries", "moves") and round is None else chart

    def with_slider(self, chart: Chart, first_shown: int | None = None) -> Chart:
        """Add the slider that picks the round of each panel in the plane. By default it shows the last."""
        rounds = alt.binding_range(min=0, max=self.last_drawn, step=1, name="Round ")
        shown = self.last_drawn if first_shown is None else first_shown
        return chart.add_params(alt.param(_SLIDER, value=shown, bind=rounds))

    @unchecked()
    def panels(self, kind: str, round: int | None = None) -> list[Chart]:
        """The panels of one kind of chart. Those in the plane follow a slider, unless given a round."""
        names, outcome = self.facts["names"], self.facts["outcome"]
        match kind:
            case "usage":
                return self._by_round(_GOOD, _BAD)
            case "bad-usage":
                return self._by_round(_BAD)
            case "loss":
                return self._by_round(_LOSS)
            case "approvals":
                bad = _BAD_LOANS if self.facts.get("replay") else _BAD
                return self._by_round(_APPROVED, bad, FIGURES["profit"])
            case "both-sides":
                return [_both_sides(self.frame("history"), names, outcome)]
            case "vanishing":
                return [_vanishing(self.frame("totals"), outcome)]
            case "ways-in":
                return [_ways_in(self.frame("totals"))]
            case "flows":
                return [_flows(self.frame("flows"), names)]
            case "users":
                services = zip(names, self.frame("user_usage").partition_by("service"), strict=True)
                return [titled(_usage_by_user(frame), f"Service {name}") for name, frame in services]
        return [_plane(self, round, with_moves=kind == "moves")]

    def panel(self, kind: str, round: int | None = None) -> Chart:
        """The panel of a kind that has only one."""
        (chart,) = self.panels(kind, round)
        return chart

    def _by_round(self, *figures: Figure) -> list[Chart]:
        """For each figure, a line for each service. If colours run short, those that stand out get them."""
        history, names = self.frame("history"), self.facts["names"]
        if _APPROVED in figures:
            history = history.with_columns(approved=APPROVED)
        if len(names) > len(COLOURS):
            coloured = {alike[0] for alike in standing_out(history, self.facts, len(COLOURS) - 1)}
            names = [name if j in coloured else _OTHERS for j, name in enumerate(names)]
        replay = self.facts.get("replay")
        marks = _opening_marks(history) if replay else _outcome_marks(history, self.facts["outcome"])
        panels: list[Chart] = []
        for figure in figures:
            frame = _named(_thinned(history, [figure.name], len(names)), names)
            frame = frame.sort(pl.col("name") != _OTHERS, maintain_order=True)  # They are drawn beneath.
            axis = alt.Axis(format="~%" if figure.unit == "share" else PLAIN)
            x, y = _time(frame), alt.Y(f"{figure.name}:Q", title=figure.words, axis=axis)
            base = alt.Chart(frame).encode(x, y, detail="service:N", tooltip=_tooltip(x, _SERVICE, y))
            panels.append(alt.layer(*marks, *_lines(base, names, frame["round"].n_unique()), **SIZE))
        return panels


def _both_sides(history: pl.DataFrame, names: Sequence[str], outcome: About) -> Chart:
    """Good users' usage above the axis, and bad users' below it."""
    frame = history.select("round", "service", good="good_usage", bad=-pl.col("bad_usage"))
    frame = _named(frame.unpivot(index=["round", "service"], variable_name="users"), names)
    sizes = alt.Axis(labelExpr="abs(datum.value)", tickCount=5)
    y = alt.Y("value:Q", title=["Usage", "← bad · good →"], axis=sizes)
    users, usage = alt.Tooltip("users:N", title="Users"), alt.Tooltip("usage:Q", title="Usage")
    base = alt.Chart(frame.with_columns(usage=pl.col("value").abs()))
    base = base.encode(_ROUND, y, detail="users:N", tooltip=_tooltip(_ROUND, _SERVICE, users, usage))
    axis = alt.Chart({"values": [{}]}).mark_rule(color=INK).encode(y=alt.datum(0))
    lines = _lines(base, names, history["round"].n_unique())
    return alt.layer(axis, *lines, *_outcome_marks(history, outcome), **SIZE)


def _vanishing(totals: pl.DataFrame, outcome: About) -> Chart:
    """All bad usage on a logarithmic scale, which shows how little is left before it is 0."""
    y = alt.Y("bad_usage:Q", title="Bad usage", scale=alt.Scale(type="symlog", constant=0.01))
    y = y.axis(values=[0, 0.1, 1, 10, 100], labelExpr="datum.value")
    line = alt.Chart(totals.select("round", "bad_usage")).encode(_ROUND, y, tooltip=_tooltip(_ROUND, y))
    line = line.mark_line(color=INK, point={"color": INK})
    return alt.layer(line, *_outcome_marks(totals, outcome), **SIZE)


def _ways_in(totals: pl.DataFrame) -> Chart:
    """The share of bad users who get in, stacked by how they do it."""
    ways = {name: words for name, words in _WAYS_IN.items() if name != "bad_in_renamed" or totals[name].sum()}
    frame = _thinned(totals.with_columns(service=0), list(ways), len(ways)).drop("service").rename(ways)
    frame = frame.unpivot(list(ways.values()), index=[c for c in ("round", "date") if c in frame.columns])
    x, y = _time(frame), alt.Y("value:Q", title=FIGURES["bad_in"].words, axis=alt.Axis(format="~%"))
    shades = alt.Scale(domain=list(ways.values()), range=["#bbbbbb", COLOURS[5], "#222222"])
    fill = alt.Fill("variable:N", title="Get in", scale=shades, legend=alt.Legend(direction="vertical"))
    areas = alt.Chart(frame, **SIZE).mark_area(interpolate="step", point={"opacity": 0, "size": 200})
    return areas.encode(x, y, fill, tooltip=_tooltip(x, fill, y))


def _usage_by_user(frame: pl.DataFrame) -> Chart:
    """One service's usage as a grid of users and rounds, since lines of equal usage would hide each other."""
    shades = alt.Scale(range=["#f4f4f4", "#222222"], interpolate="lab", zero=True)
    x = alt.X("round:O", title="Round", axis=alt.Axis(labelAngle=0, labelOverlap=True))
    y, fill = alt.Y("user:N", title="User", sort=None), alt.Fill("usage:Q", title="Usage", scale=shades)
    return _grid(frame.head(MOST_DRAWN), x, y, fill)


def _flows(frame: pl.DataFrame, names: Sequence[str]) -> Chart:
    """How many bad users go from each service to each other in a round."""
    if max(map(len, names)) > _LONGEST_SHORT_NAME:  # Their numbers stand for them.
        names = [str(j) for j in range(len(names))]
    shown = [*names[:_MOST_FLOW_SERVICES], "no service"]
    places = pl.col("source", "target")
    frame = frame.filter(pl.all_horizontal(places.fill_null(0) < _MOST_FLOW_SERVICES))
    frame = frame.select("bad_users", places.replace_strict(dict(enumerate(names)), default=shown[-1]))
    x = alt.X("target:N", title="To").scale(domain=shown).axis(labelAngle=-90, labelOverlap=True)
    y = alt.Y("source:N", title="From").scale(domain=shown).axis(labelOverlap=True)
    fill = alt.Fill("bad_users:Q", title="Bad users a round").scale(scheme="oranges", zero=True)
    return _grid(frame, x, y, fill)


def _grid(frame: pl.DataFrame, *channels: Any) -> Chart:
    return alt.Chart(frame, **SIZE).mark_rect(stroke="white").encode(*channels, tooltip=_tooltip(*channels))


def against_bound(markets: pl.DataFrame) -> Chart:
    """The `rounds` that each market needs to reach zero loss, under the line of its n·m `pairs`."""
    x = alt.X("pairs:Q", title="Users × services").axis(**WHOLE)
    y = alt.Y("rounds:Q", title="First zero-loss round").axis(**WHOLE)
    bound = alt.Chart(markets).encode(x, y=alt.Y("pairs:Q", title=y["title"]))
    label = bound.transform_aggregate(pairs="max(pairs)").mark_text(text="the bound", align="right", dx=-20)
    dots = alt.Chart(markets).mark_circle(size=60, opacity=0.45, color=COLOURS[0])
    line = bound.mark_line(color=INK, strokeDash=[4, 3])
    return alt.layer(line, label, dots.encode(x, y, tooltip=_tooltip(x, y)), **SIZE)


def _time(frame: pl.DataFrame) -> alt.X:
    """The axis of dates, if the frame has them, or else of rounds."""
    if "date" not in frame.columns:
        return _ROUND
    months = frame["date"].str.head(len("YYYY-MM")).n_unique()
    format = "%Y-%m" if months >= _FEWEST_MONTHS_FOR_MONTHLY_TICKS else "%Y-%m-%d"
    at_midnight = "utchours(datum.value) ? '' : datum.label"  # Or a few days would each be named twice.
    axis = alt.Axis(tickCount=6, format=format, labelOverlap="greedy", labelExpr=at_midnight)
    return alt.X("date:T", title=None, axis=axis, scale=alt.Scale(type="utc"))


def _tooltip(*channels: Any) -> list[alt.Tooltip]:
    """A line for each channel, under its title. What an axis shows as a share is one here too."""

    def line(channel: Any) -> alt.Tooltip:
        if channel.shorthand == "date:T":
            return alt.Tooltip("date:T", title="From", format="%Y-%m-%d", timeUnit="utcyearmonthdate")
        share = isinstance(channel, alt.Y) and getattr(channel["axis"], "format", None) == "~%"
        format: Any = ".1%" if share else ",.2~f" if channel.shorthand.endswith(":Q") else alt.Undefined
        return alt.Tooltip(channel.shorthand, title=channel["title"], format=format)

    return list(map(line, channels))


def _thinned(history: pl.DataFrame, figures: Sequence[str], lines: int) -> pl.DataFrame:
    """The figures by round and service, or their means over a few rounds if that is too many rows."""
    stride = 1 + int(history["round"].to_numpy().max()) // max(MOST_DRAWN // lines, 2)
    # As text, a date is read in UTC; a browser west of Greenwich would else show the day before.
    dates = [pl.first("date").cast(pl.Date).cast(pl.String)] if "date" in history.columns else []
    spans = history.group_by(pl.col("round") // stride * stride, "service", maintain_order=True)
    return spans.agg(*dates, pl.col(figures).mean()).head(MOST_DRAWN)


def _named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Put each service's `name` beside its number."""
    name = pl.col("service").replace_strict(dict(enumerate(names)), return_dtype=pl.String)
    return frame.with_columns(name=name)


def _colour(names: Sequence[str]) -> alt.Color:
    own = [name for name in names if name != _OTHERS]
    scale = alt.Scale(domain=own + [_OTHERS] * (_OTHERS in names), range=[*COLOURS[: len(own)], "#cccccc"])
    # The page fits a legend's columns to a phone by itself; a saved chart has only this.
    legend = alt.Legend(columns=1 if max(map(len, own)) > _LONGEST_SHORT_NAME else 5, labelLimit=0)
    return alt.Color("name:N", title="Service", scale=scale, legend=legend)


def _lines(base: alt.Chart, names: Sequence[str], rounds: int) -> list[alt.Chart]:
    """A line for each service, with points that are hollow, since equal values overlap."""
    base = base.encode(colour := _colour(names))
    points = base.mark_point(size=28 if rounds <= _MOST_MARKED_ROUNDS else 8, strokeWidth=1.2, opacity=1)
    shape = alt.Shape("name:N", title="Service", scale=alt.Scale(domain=colour["scale"].domain))
    return [base.mark_line(strokeWidth=1.5), points.encode(shape)]


def _caption(text: str) -> alt.Chart:
    """A line of text just above the plot."""
    return alt.Chart({"values": [{}]}).mark_text(text=text, align="left", x=0, y=-9, color=INK)


def _opening_marks(history: pl.DataFrame) -> list[alt.Chart]:
    """A shade over a replay's first periods, in which every service approves everyone."""
    if (end := first_decline(history)) == history["round"][0]:
        return []
    x = _time(times := _thinned(history.filter(pl.col("round") <= end), [], 1))
    field = x.shorthand.partition(":")[0]
    span = alt.Chart(times.select(pl.first(field), end=pl.last(field)))
    shade = span.mark_rect(color=INK, opacity=0.1).encode(x, x2=alt.X2(field="end"))
    return [shade, _caption("shaded: everyone is approved")]


def _outcome_marks(history: pl.DataFrame, outcome: About) -> list[alt.Chart]:
    """The outcome's name above the plot, a line where it begins, and lines at the first few relapses."""
    label = "collapse" if outcome.get("collapsed") else outcome["kind"].replace("_", " ")
    if "period" in outcome:
        label += f" of period {outcome['period']}"
    marks = []
    if "round" in outcome:
        label += f" from round {outcome['round']}" + ("" if outcome["proved"] else ", not proved")
        at = alt.Chart({"values": [{"round": outcome["round"]}]})
        marks.append(at.mark_rule(strokeDash=[4, 3], color=INK).encode(_ROUND))
    marks.append(_caption(label))

    relapses = history.filter(pl.col("zero_loss").shift(1) & ~pl.col("zero_loss")).select("round")
    if len(relapses):
        at = alt.Chart(relapses.head(_MOST_RELAPSES)).encode(_ROUND)
        marks.append(at.mark_rule(strokeDash=[2, 2], color=COLOURS[5]))
        first = at.transform_aggregate(round="min(round)").encode(color=alt.value(COLOURS[5]))
        marks.append(first.mark_text(text="relapse", angle=270, align="left", y="height", dx=4, dy=-7))
    return marks


def _plane(run: RunCharts, round: int | None, *, with_moves: bool) -> Chart:
    """Users, and where each service's score crosses 0, with triangles on the side that it approves."""
    if round is not None and round not in range(run.last_drawn + 1):
        raise InputError(f"Boundaries are drawn for rounds 0 to {run.last_drawn}, not {round!r}.")
    users, features, names = run.frame("bins"), run.facts["features"], run.facts["names"][: len(COLOURS)]
    domains = _around(users["x"]), _around(users["y"])
    x, y = (
        channel.scale(domain=domain, zero=False, nice=False).axis(grid=False, tickCount=5).title(title)
        for channel, domain, title in zip((alt.X("x:Q"), alt.Y("y:Q")), domains, features, strict=True)
    )

    def in_round(frame: pl.DataFrame) -> alt.Chart:
        if round is not None:
            return alt.Chart(frame.filter(round=round)).encode(x, y)
        chart = alt.Chart(frame.head(MOST_DRAWN)).encode(x, y)
        return chart.transform_filter(f"datum.round == {_SLIDER}")

    layers = [_dots(users).encode(x, y)]
    if with_moves:
        moved = in_round(run.frame("moves"))
        paths = moved.mark_rule(color=COLOURS[5], opacity=0.6, clip=True).encode(x2="to_x:Q", y2="to_y:Q")
        ends = alt.X("to_x:Q", title=features[0]), alt.Y("to_y:Q", title=features[1])
        layers += [paths, moved.mark_circle(color=COLOURS[5], size=22, opacity=1, clip=True).encode(*ends)]
    lines, colour = _named(run.frame("boundaries"), names), _colour(names)
    dashes = alt.StrokeDash("name:N", title="Service", scale=alt.Scale(domain=list(names), range=_DASHES))
    drawn = in_round(lines).transform_flatten(["x", "y"]).transform_window(step="row_number()")
    pointers = in_round(_pointers(lines, *domains)).encode(colour, alt.Angle("angle:Q", scale=None))
    layers += [
        drawn.mark_line(strokeWidth=2, clip=True).encode(colour, dashes, detail="piece:N", order="step:Q"),
        pointers.mark_point(shape=_POINTER, size=90, strokeWidth=1.5, opacity=1, clip=True),
    ]
    if len(lineless := _without_a_line(lines)):
        note = in_round(lineless).mark_text(align="left", baseline="top", lineBreak="\n", color=COLOURS[5])
        layers.append(note.encode(x=alt.value(4), y=alt.value(4), text="note:N"))
    return alt.layer(*layers, width=_SIDE, height=_SIDE)


def _without_a_line(lines: pl.DataFrame) -> pl.DataFrame:
    """For each round in which some service has no boundary to draw, a `note` of what it does."""
    notes: dict[int, list[str]] = {}
    if "approves" in lines.columns:  # Formats 1 and 2 lack it.
        alike = lines.drop_nulls("approves").group_by("round", "approves", maintain_order=True).agg("name")
        for round, approves, names in alike.rows():
            who = f"services {listed(names, 3)} approve" if names[1:] else f"service {names[0]} approves"
            notes.setdefault(round, []).extend(textwrap.wrap(f"{who} {approves}", _LETTERS_IN_THE_PLANE))
    return pl.DataFrame({"round": list(notes), "note": ["\n".join(note) for note in notes.values()]})


def _dots(users: pl.DataFrame) -> alt.Chart:
    areas = [110, 275] if len(users) < _FEW_DOTS else [24, 60]
    if users["users"].to_numpy().min() > 1:  # Coarse bins lie far apart.
        areas = [30, 400] if len(users) < 2 * _FEW_DOTS else [15, 120]
    kinds = alt.Scale(domain=["good", "bad"], range=["#a9b4bd", "#222222"])
    frame = users.with_columns(kind=pl.when("good").then(pl.lit("good")).otherwise(pl.lit("bad")))
    dots = alt.Chart(frame.sort("good", descending=True, maintain_order=True))
    dots = dots.transform_calculate(symbol=f"datum.good ? {_SYMBOLS}")
    symbol = alt.expr(f"datum.value == 'good' ? {_SYMBOLS}")
    return dots.mark_point(strokeWidth=0, opacity=0.8).encode(
        alt.Fill("kind:N", scale=kinds).legend(title="Users", symbolType=symbol, symbolStrokeWidth=0),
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
    """The range of an axis. The users fix it, so that it holds still as the slider moves."""
    low, high = float(values.to_numpy().min()), float(values.to_numpy().max())
    room = 0.1 * (high - low) or 0.25
    return [low - room, high + room]
