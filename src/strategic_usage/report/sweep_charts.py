"""A sweep's charts, for its page and for a paper."""

import re
import textwrap
from collections.abc import Sequence
from itertools import product, takewhile
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.core.figures import Figure
from strategic_usage.report.charts import COLOURS, SIZE, Chart
from strategic_usage.report.sweep_tables import NOT_REACHED, TIME, label_text

_LONGEST = 22
_LONGEST_NAMED = 12
_WORDS = re.compile(r"[\w.=:#+-]+|.", re.DOTALL)


def short_values(values: pl.Series) -> list[str]:
    """One setting's value in each cell. Long ones lose what they all share, or are cut and numbered."""
    texts = [label_text(value) for value in values]
    distinct = list(dict.fromkeys(texts))
    short = {text: text for text in distinct}
    if len(long := [text for text in distinct if len(text) > _LONGEST]) > 1:
        short |= zip(long, _differing_parts(long), strict=True)
    short = {text: own if len(own) <= _LONGEST else own[: _LONGEST - 1] + "…" for text, own in short.items()}
    if len(set(short.values())) < len(short):
        short = {text: f"{own} #{k}" for k, (text, own) in enumerate(short.items(), 1)}
    return [short[text] for text in texts]


def short_names(cells: pl.DataFrame, varied: Sequence[str], separator: str = ", ") -> list[str]:
    """A name for each cell. Long values speak for themselves, but short ones need their setting's name."""
    columns = []
    for key in varied:
        texts = short_values(cells[key])
        columns.append(texts if max(map(len, texts)) > _LONGEST_NAMED else [f"{key} = {t}" for t in texts])
    return [separator.join(parts) for parts in zip(*columns, strict=True)] or ["all runs"] * len(cells)


def _differing_parts(texts: list[str]) -> list[str]:
    words = [_WORDS.findall(text) for text in texts]
    start = _shared_start(words)
    end = _shared_start([own[start:][::-1] for own in words])
    before, after = "…" if start else "", "…" if end else ""
    return [before + "".join(own[start : len(own) - end]) + after for own in words]


def _shared_start(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda alike: len(set(alike)) == 1, zip(*words, strict=False))))


_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
MOST_CELLS = len(_SHAPES) * len(COLOURS)

_LINE_HEIGHT = 13


def cell_means(cells: pl.DataFrame, varied: Sequence[str], figure: Figure) -> Chart:
    """Each cell's mean with its 95% interval. A label has a line for each varied setting."""
    style = ".1~%" if figure.unit == "share" else ",.3~r"
    ends = {"mean": "", "low": "_low", "high": "_high"}
    frame = pl.DataFrame({name: cells[figure.name + end] for name, end in ends.items()})
    frame = frame.with_columns(cell=pl.Series(short_names(cells, varied, "\n")))
    lines = max(len(varied), 1)
    labels = alt.Axis(
        labelExpr=r"split(datum.label, '\n')",
        labelLimit=0,
        labelLineHeight=_LINE_HEIGHT,
        labelOffset=-_LINE_HEIGHT * (lines - 1) / 2,
        grid=True,
    )
    titles = {"mean": figure.words, "low": "95% interval from", "high": "to"}
    base = alt.Chart(frame).encode(
        alt.Y("cell:N", title=None, scale=alt.Scale(domain=frame["cell"].to_list()), axis=labels),
        tooltip=[
            alt.Tooltip("cell:N", title="Cell"),
            *(alt.Tooltip(f"{name}:Q", title=title, format=style) for name, title in titles.items()),
        ],
    )
    dots = base.mark_point(color=COLOURS[0], filled=True, size=55, opacity=1)
    layers = [dots.encode(alt.X("mean:Q", title=figure.words, axis=alt.Axis(format=style, tickCount=4)))]
    if frame["low"].count():
        bars = base.mark_rule(color=COLOURS[0], strokeWidth=2)
        layers.append(bars.encode(alt.X("low:Q", title=figure.words), x2="high:Q"))
    return alt.layer(*layers, width=SIZE["width"], height=(_LINE_HEIGHT * lines + 9) * len(frame) + 10)


def fraud_against_exclusion(cells: pl.DataFrame, varied: Sequence[str], bad: Figure, good: Figure) -> Chart:
    """A point for each cell, with a colour and a shape that no other has together."""
    names = short_names(cells, varied)
    frame = pl.DataFrame({"cell": names, "bad": cells[bad.name], "good": cells[good.name]})
    turns = list(product(range(len(_SHAPES)), range(len(COLOURS))))[: len(names)]
    colours = [COLOURS[k] for _, k in turns]
    shapes = [_SHAPES[(turn + k) % len(_SHAPES)] for turn, k in turns]
    legend = alt.Legend(
        title=None, labelLimit=0, symbolLimit=0, columns=1 if max(map(len, names)) > 22 else 2
    )
    share = alt.Axis(format=".1~%", tickCount=5)
    return (
        alt.Chart(frame, **SIZE)
        .mark_point(filled=True, size=70, opacity=0.85)
        .encode(
            alt.X("good:Q", title=good.words, axis=share),
            alt.Y("bad:Q", title=bad.words, axis=share),
            alt.Color("cell:N", legend=legend, scale=alt.Scale(domain=names, range=colours)),
            alt.Shape("cell:N", legend=legend, scale=alt.Scale(domain=names, range=shapes)),
            tooltip=[
                alt.Tooltip("cell:N", title="Cell"),
                alt.Tooltip("bad:Q", title=bad.words, format=".1%"),
                alt.Tooltip("good:Q", title=good.words, format=".1%"),
            ],
        )
    )


# A pixel is a point in a PDF. With its axes a chart is about 240 wide, as a column of 3.3 inches is.
_WIDTH, _HEIGHT = 180, 135
_FONTS: dict[str, Any] = {"labelFontSize": 9, "titleFontSize": 10, "titleFontWeight": "normal"}
_MOST_CELLS = 5000
_MOST_TICKS = 8
_MOST_WRITTEN_UP = 14  # Rows of a heat map that have room for their values.
_DIGIT_WIDTH = 4.5
_PLAIN_FROM, _PLAIN_BELOW = 1e-2, 1e5
_ARROW_WIDTH = 5
_BANDS_OPACITY = 0.4  # Of all the intervals together, so that the curves show through them.
_LETTERS_ACROSS = 34
_LOG_FROM = 16  # The ratio of the last value to the first.
_DARK_FROM = 0.55  # Of the range of colours: where text turns white.


def curve(cells: pl.DataFrame, x: str, others: Sequence[str], figure: Figure) -> Chart:
    """One for each combination of the `others`. A time that was not reached is an arrow above the plot."""
    numeric = cells[x].dtype.is_numeric() and bool(cells[x].is_finite().fill_null(False).all())
    frame = _estimates(cells, figure).with_columns(
        x=cells[x] if numeric else pl.Series(short_values(cells[x])),
        line=pl.Series(short_names(cells, others)),
    )
    place = pl.col("unreached").cum_sum() - (pl.col("unreached").sum() + 1) / 2
    frame = frame.with_columns(aside=place.over("x"))
    lines = frame["line"].unique(maintain_order=True).to_list()
    if len(lines) > len(COLOURS):
        raise InputError(
            f"That is {len(lines):,} curves, and at most {len(COLOURS)} can be told apart: give y too."
        )
    scale, style = _scale(frame, figure), _format(frame, figure)
    if figure is TIME:  # An interval that has no upper end runs to the top.
        top = scale["domain"][1]
        frame = frame.with_columns(
            high=pl.when(pl.col("low").is_not_null()).then(pl.col("high").fill_null(top))
        )
    legend = alt.Legend(title=None, orient="bottom", columns=1 if max(map(len, lines)) > 16 else 2)
    shown = legend if others else None
    base = alt.Chart(frame).encode(
        _number_axis(frame["x"], x) if numeric else _text_axis(frame["x"], x),
        alt.Color("line:N", scale=alt.Scale(domain=lines, range=COLOURS), legend=shown),
    )
    if others and not numeric:
        base = base.encode(alt.XOffset("line:N", sort=lines))

    def up(field: str) -> alt.Y:
        axis = alt.Axis(format=style, tickCount=5, tickMinStep=1 if figure is TIME else alt.Undefined)
        return alt.Y(f"{field}:Q", title=_wrapped(figure.meaning), scale=scale, axis=axis)

    shape = alt.Shape("line:N", scale=alt.Scale(domain=lines), legend=shown)
    dots = base.mark_point(filled=True, size=28, opacity=1)
    layers = [dots.encode(up("value"), shape, tooltip=_tooltip(x, figure, style))]
    if numeric:
        layers.insert(0, base.mark_line(strokeWidth=1.5).encode(up("value")))
    if frame["low"].count():
        joined = numeric and frame["x"].n_unique() > 1
        opacity = _BANDS_OPACITY / max(len(lines), 2)
        interval = base.mark_area(opacity=opacity, clip=True) if joined else base.mark_rule(clip=True)
        layers.insert(0, interval.encode(up("low"), y2="high:Q"))
    if frame["unreached"].any():
        # Side by side, or one curve's arrow would hide another's.
        aside = alt.ExprRef(f"{_ARROW_WIDTH} * datum.aside") if numeric else alt.Undefined
        arrows = base.mark_point(shape="arrow", filled=True, size=150, opacity=1, xOffset=aside)
        layers.append(arrows.transform_filter("datum.unreached").encode(y=alt.value(-9)))
    note = f"Arrow: {NOT_REACHED} by half of the runs" if frame["unreached"].any() else None
    return _for_a_paper(alt.layer(*layers, width=_WIDTH, height=_HEIGHT), note)


def heat_map(cells: pl.DataFrame, x: str, y: str, others: Sequence[str], figure: Figure) -> Chart:
    """One for each combination of the `others`. A square with no value is blank."""
    frame = _estimates(cells, figure).with_columns(
        x=pl.Series(short_values(cells[x])),
        y=pl.Series(short_values(cells[y])),
        panel=pl.Series(short_names(cells, others)),
    )
    across, up = (_in_order(cells[key], frame[axis]) for key, axis in ((x, "x"), (y, "y")))
    low, high = (0, 1) if figure.unit == "share" and not figure.better else _extent(frame["value"])
    style = _format(frame, figure)
    base = alt.Chart().encode(
        _text_axis(pl.Series(across), x),
        alt.Y(
            "y:N", title=y, scale=alt.Scale(domain=up[::-1]), axis=alt.Axis(labelOverlap=True, ticks=False)
        ),
        tooltip=[alt.Tooltip("y:N", title=y), *_tooltip(x, figure, style)],
    )
    legend = alt.Legend(
        title=figure.meaning,
        orient="top",
        format=style,
        gradientLength=150,
        gradientThickness=8,
        titleLimit=0,
    )
    colour = alt.Color("value:Q", scale=alt.Scale(scheme="blues", domain=[low, high]), legend=legend)
    known = base.transform_filter("isValid(datum.value)")
    layers = [known.mark_rect(stroke="white").encode(colour)]
    longest = max(map(len, up))
    width = _WIDTH if longest <= 8 else _WIDTH - 4 * (longest - 8)  # A letter is about four points wide.
    if _DIGIT_WIDTH * _longest_value(frame, style) <= width / len(across) and len(up) <= _MOST_WRITTEN_UP:
        dark = alt.datum.value > low + _DARK_FROM * (high - low)
        ink = alt.when(dark).then(alt.value("white")).otherwise(alt.value("black"))
        layers.append(known.mark_text(fontSize=8).encode(alt.Text("value:Q", format=style), color=ink))
    chart: Chart = alt.layer(*layers, data=frame, width=width, height=min(28 * len(up), _WIDTH))
    if others:
        header = alt.Header(title=None, labelOrient="top", labelAngle=0, labelFontSize=10, labelPadding=0)
        chart = chart.facet(
            row=alt.Row("panel:N", sort=frame["panel"].unique(maintain_order=True).to_list(), header=header)
        )
    missing = f"{NOT_REACHED} by half of the runs" if frame["unreached"].any() else "no value"
    return _for_a_paper(chart, f"Blank: {missing}" if frame["value"].null_count() else None)


def _estimates(cells: pl.DataFrame, figure: Figure) -> pl.DataFrame:
    if len(cells) > _MOST_CELLS:
        raise InputError(f"At most {_MOST_CELLS:,} cells can be plotted, not {len(cells):,}.")
    ends = {"value": "", "low": "_low", "high": "_high"}
    frame = pl.DataFrame({name: cells[figure.name + end] for name, end in ends.items()})
    unreached = frame["value"].is_null() & (cells["share_error"] < 1) & (figure is TIME)
    return frame.select(pl.when(pl.all().is_finite()).then(pl.all()), unreached=unreached)


def _scale(frame: pl.DataFrame, figure: Figure) -> alt.Scale:
    low, high = _extent(pl.concat([frame["value"], frame["low"], frame["high"]]))
    if figure is TIME:
        return alt.Scale(domain=[0, int(1.15 * high) + 1], nice=False)
    if figure.unit == "share":
        return alt.Scale(domain=[0, min(high, 1)], nice=True)
    return alt.Scale(domain=[low, high], zero=False, nice=True)


def _extent(values: pl.Series) -> tuple[float, float]:
    known = values.drop_nulls().to_numpy()
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return low, high if high > low else low + 1


def _number_axis(values: pl.Series, title: str) -> alt.X:
    """Logarithmic if that spaces the values more evenly."""
    ticks = values.unique().sort().to_numpy()
    wide = len(ticks) > 2 and ticks[0] > 0 and ticks[-1] >= _LOG_FROM * ticks[0]
    log = wide and _unevenness(np.log(ticks)) < _unevenness(ticks)
    marked = ticks.tolist() if len(ticks) <= _MOST_TICKS else alt.Undefined
    axis = alt.Axis(values=marked, format=",~g", labelOverlap="greedy", labelFlush=False, grid=False)
    scale = alt.Scale(type="log" if log else "linear", zero=False, nice=False, padding=8)
    return alt.X("x:Q", title=title, scale=scale, axis=axis)


def _unevenness(ticks: Any) -> float:
    return np.diff(ticks).max() / np.ptp(ticks)


def _text_axis(values: pl.Series, title: str) -> alt.X:
    names = values.unique(maintain_order=True).to_list()
    level = len(names) * (max(map(len, names)) + 1) <= _LETTERS_ACROSS
    axis = alt.Axis(labelAngle=0 if level else -40, labelOverlap=len(names) > 2 * _MOST_TICKS, ticks=False)
    return alt.X("x:N", title=title, scale=alt.Scale(domain=names), axis=axis)


def _in_order(values: pl.Series, texts: pl.Series) -> list[str]:
    """Numbers rise, and anything else stays as it was given."""
    ordered = texts.gather(values.arg_sort(nulls_last=True)) if values.dtype.is_numeric() else texts
    return ordered.unique(maintain_order=True).to_list()


def _format(frame: pl.DataFrame, figure: Figure) -> str:
    """Three digits, with an exponent where plain numbers would not fit a square."""
    if figure.unit == "share":
        return ".3~p"
    largest = np.abs(frame["value"].drop_nulls().to_numpy()).max(initial=0)
    return ",.3~r" if largest == 0 or _PLAIN_FROM <= largest < _PLAIN_BELOW else ".2~e"


def _longest_value(frame: pl.DataFrame, style: str) -> int:
    """About how many letters the longest value takes."""
    factor, sign = (100, "%") if style.endswith("p") else (1, "")
    if style.endswith("e"):
        return len("1.23e+4")
    rounded = (frame["value"].drop_nulls() * factor).round_sig_figs(3)
    return max((len(np.format_float_positional(value, trim="-") + sign) for value in rounded), default=0)


def _tooltip(x: str, figure: Figure, style: str) -> list[alt.Tooltip]:
    titles = {"value": figure.meaning, "low": "95% interval from", "high": "to"}
    values = [alt.Tooltip(f"{name}:Q", title=title, format=style) for name, title in titles.items()]
    return [alt.Tooltip("x:N", title=x), *values]


def _wrapped(title: str) -> list[str]:
    return textwrap.wrap(title, _LETTERS_ACROSS - 6)


def _for_a_paper(chart: Chart, note: str | None) -> Chart:
    if note:
        chart = chart.properties(title=alt.Title(note, orient="bottom", fontSize=9, fontWeight="normal"))
    chart = chart.configure_axis(**_FONTS, labelLimit=0, labelPadding=3)
    return chart.configure_legend(**_FONTS, labelLimit=0, offset=6, symbolOpacity=1)
