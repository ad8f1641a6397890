"""A sweep's charts: the page of its results, and curves and heat maps for a paper."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.figures import Figure
from strategic_usage.core.intervals import ENDS
from strategic_usage.report.charts import (
    COLOURS,
    MOST_DRAWN,
    PLAIN,
    SIZE,
    WHOLE,
    Chart,
    set_axis_titles,
    titled,
)
from strategic_usage.report.section import About, Page, Section, Tables
from strategic_usage.report.sweep_tables import (
    NOT_REACHED,
    TIME,
    best_first,
    cell_figure,
    label_text,
    leading_figures,
    sweep_tables,
)

# Names, in letters.
_LONGEST_VALUE, _LONGEST_NAMED = 22, 12
_LETTERS_ACROSS = 34
_LINE = re.compile(r"\S.{0,23}(?:$|(?<=[ ,.(\[=_]))|.{24}")  # It breaks after punctuation.
_WORDS = re.compile(r"[\w.=:#'+-]+|.", re.DOTALL)

_MOST_CELLS = 12  # Of more, a page draws only the best few, so that a chart stays short enough to print.
_LINE_HEIGHT = 13
_IN_LINES = r"split(datum.label, '\n')"
_TITLES = {"round": "Round"}

# A pixel is a point in a PDF. With its axes a chart is about 240 wide, as a column of 3.3 inches is.
_WIDTH, _HEIGHT = 180, 135
_FONTS: dict[str, Any] = {"labelFontSize": 9, "titleFontSize": 10, "titleFontWeight": "normal"}
_GRADIENT: dict[str, Any] = {"gradientLength": 150, "gradientThickness": 8}
_MOST_TICKS, _MOST_DOTS = 8, 20
_MOST_WRITTEN_UP = 14  # Rows of a heat map that have room for their values.
_DIGIT_WIDTH = 4.5
_PLAIN_FROM, _PLAIN_BELOW = 1e-2, 1e5
_ARROW_WIDTH = 5
_BANDS_OPACITY = 0.4  # Of all the intervals together, so that the curves show through them.
_LOG_FROM = 16  # The ratio of the last value to the first.
_DARK_FROM = 0.55  # Of the range of colours: where text turns white.


def sweep_page(about: About, tables: Tables) -> Page:
    """Lay out a sweep's page: charts of the best cells, and tables of all."""
    ranked = best_first(about, tables["cells"])
    varied = [key for key in about["varied"] if ranked[key].n_unique() > 1]
    cells = ranked if len(ranked) <= _MOST_CELLS else ranked.head(len(COLOURS))
    figures = map(cell_figure, leading_figures(about, cells, *about["metrics"]))
    charts = [(own.meaning, _dots(cells.sort("cell"), varied, own)) for own in figures]
    text = "A dot is the mean of a cell's runs, and a line is its 95% interval."
    if len(ranked) > 1:
        text += " The best cell is an orange diamond."
    if len(ranked) > len(cells):
        text += f" The charts show the best {len(cells)} of {len(ranked):,} cells."
    for name in about["traced"] if "rounds" in tables and len(tables["rounds"]) else ():
        figure, best = _traced(about, name), cells["cell"].head(len(COLOURS))
        rounds = tables["rounds"].filter(pl.col("cell").is_in(best.to_list()))
        chart = _curves(rounds, "round", varied, figure)
        cut = f", in the best {len(best)} cells" if len(best) < len(ranked) else ""
        charts.append((f"{figure.meaning}, by round{cut}", chart.properties(**SIZE)))
    section = Section("The cells compared", charts, sweep_tables(about, tables), [text] if charts else [])
    return Page("A sweep over settings and seeds", [section])


def _dots(cells: pl.DataFrame, varied: Sequence[str], figure: Figure) -> Chart:
    """Draw each cell's mean with its interval, beside a name that has a line for each setting."""
    names = _names(cells, varied, stacked=True)
    frame = _estimates(cells, figure).with_columns(x=pl.Series(names), best=cells["_best"] & (len(cells) > 1))
    style, lines = _format(frame, figure), max(name.count("\n") + 1 for name in names)
    offset = alt.ExprRef(f"{-_LINE_HEIGHT / 2} * (length({_IN_LINES}) - 1)")
    labels = alt.Axis(labelExpr=_IN_LINES, labelLineHeight=_LINE_HEIGHT, labelOffset=offset, grid=True)

    def if_best(value: object) -> Any:  # Not `alt.when`, which is slow: it searches Altair's schema.
        return {"test": "datum.best", "value": value}

    base = alt.Chart(frame).encode(
        alt.Y("x:N", title=None, scale=alt.Scale(domain=names), axis=labels),
        color=alt.ColorValue(COLOURS[0], condition=if_best(COLOURS[1])),
        tooltip=_tooltip("Cell", figure, style),
    )
    dots = base.mark_point(filled=True, opacity=1).encode(
        alt.X("value:Q", title=None, axis=alt.Axis(format=_tick_format(figure), tickCount=3)),
        shape=alt.ShapeValue("circle", condition=if_best("diamond")),
        size=alt.SizeValue(60, condition=if_best(170)),
    )
    layers = [dots]
    if frame["low"].count():
        layers.append(base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=None), x2="high:Q"))
    return alt.layer(*layers, width=SIZE["width"], height=(_LINE_HEIGHT * lines + 9) * len(frame) + 10)


def plot(
    about: About, tables: Tables, x: str | None, y: str | None, name: str | None, *titles: str | None
) -> Chart:
    """Draw the chart that `Results.plot` describes."""
    varied, traced = about["varied"], about.get("traced", {})
    changing = [key for key in varied if tables["cells"][key].n_unique() > 1]
    only_by_round = name in traced and name not in tables["cells"].columns
    x = "round" if x is None and traced and (only_by_round or not varied) else x
    if x == "round" and x not in varied:
        if not traced:
            raise InputError('This sweep kept nothing by round: give it a `trace`, such as ["bad_in"].')
        check_choice("trace", name := name or next(iter(traced)), traced)
        table, figure, varied = tables["rounds"], _traced(about, name), [*varied, x]
    elif only_by_round:
        raise InputError(f'{name!r} is a trace, which is kept by round: plot it with x="round".')
    elif not varied:
        raise InputError("This sweep varies nothing, so there is nothing to plot it against.")
    else:
        table, name = tables["cells"], name or about["ranked_by"]
        check_choice("figure", name, [own for own in table.columns if f"{own}_low" in table.columns])
        figure = cell_figure(name)
    if x is None:
        x, *others = [key for key in changing or varied if key != y] or varied
        y = others[0] if y is None and changing and others else y
    for key in [x] if y is None else [x, y]:
        check_choice("varied setting", key, varied)
    if x == y:
        raise InputError(f"A heat map needs two different settings, not {x} twice.")
    others = [key for key in changing if key not in (x, y)]
    chart = _heat_map(table, x, y, others, figure) if y else _curves(table, x, others, figure)
    set_axis_titles(getattr(chart, "spec", chart), *titles)  # Several heat maps share one spec.
    chart = chart.configure_axis(**_FONTS, labelLimit=0, labelPadding=3)
    return chart.configure_legend(**_FONTS, labelLimit=0, titleLimit=0, offset=6, **_GRADIENT)


def _traced(about: About, name: str) -> Figure:
    source = about["traced"][name]
    return replace(cell_figure(source), name=name) if source else Figure(name, name, name)


def _curves(cells: pl.DataFrame, x: str, others: Sequence[str], figure: Figure) -> Chart:
    """Draw a curve for each combination of the `others`. A time that was not reached is an arrow above."""
    numeric = cells[x].dtype.is_numeric() and bool(cells[x].is_finite().fill_null(False).all())
    frame = _estimates(cells, figure).with_columns(
        x=cells[x] if numeric else pl.Series(_short_values(cells[x])),
        line=pl.Series([_wrapped(name) for name in _names(cells, others)]),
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
        high = pl.col("high").fill_null(scale["domain"][1])
        frame = frame.with_columns(high=pl.when(pl.col("low").is_not_null()).then(high))
    legend: Any = {"labelExpr": _IN_LINES, "columns": 1 if max(map(len, lines)) > 16 else 2}
    shown = alt.Legend(title=None, orient="bottom", symbolOpacity=1, **legend) if others else None
    # Altair refuses a long frame, but not its rows.
    data = frame if len(frame) <= MOST_DRAWN else {"values": frame.to_dicts()}
    base = alt.Chart().encode(
        _number_axis(frame["x"], x) if numeric else _text_axis(frame["x"], x),
        alt.Color("line:N", scale=alt.Scale(domain=lines, range=COLOURS), legend=shown),
    )
    if others and not numeric:
        base = base.encode(alt.XOffset("line:N", sort=lines))

    axis = alt.Axis(**WHOLE if figure is TIME else {"format": _tick_format(figure)}, tickCount=5)
    up = partial(alt.Y, title=textwrap.wrap(figure.meaning, _LETTERS_ACROSS - 6), scale=scale, axis=axis)
    shape = alt.Shape("line:N", scale=alt.Scale(domain=lines), legend=shown)
    dots, places = base.mark_point(filled=True, size=28, opacity=1), frame["x"].unique().sort()
    if numeric and len(places) > _MOST_DOTS:  # A few tell the curves apart in black and white.
        marked = places.gather_every(len(places) // _MOST_TICKS).to_list()
        dots = dots.transform_filter(alt.FieldOneOfPredicate(field="x", oneOf=marked))
    layers = [dots.encode(up("value:Q"), shape, tooltip=_tooltip(x, figure, style))]
    if numeric:
        layers.insert(0, base.mark_line(strokeWidth=1.5).encode(up("value:Q")))
    if frame["low"].count():
        joined = numeric and len(places) > 1
        opacity = _BANDS_OPACITY / max(len(lines), 2)
        interval = base.mark_area(opacity=opacity, clip=True) if joined else base.mark_rule(clip=True)
        layers.insert(0, interval.encode(up("low:Q"), y2="high:Q"))
    if frame["unreached"].any():
        # Side by side, or one curve's arrow would hide another's.
        aside = alt.ExprRef(f"{_ARROW_WIDTH} * datum.aside") if numeric else alt.Undefined
        arrows = base.mark_point(shape="arrow", filled=True, size=150, opacity=1, xOffset=aside)
        layers.append(arrows.transform_filter("datum.unreached").encode(y=alt.value(-9)))
    note = f"Arrow: {NOT_REACHED} by half of the runs" if frame["unreached"].any() else None
    return _with_note(alt.layer(*layers, data=data, width=_WIDTH, height=_HEIGHT), note)


def _heat_map(cells: pl.DataFrame, x: str, y: str, others: Sequence[str], figure: Figure) -> Chart:
    """Draw a map for each combination of the `others`. A square with no value is blank."""
    if len(cells) > MOST_DRAWN:
        raise InputError(f"A heat map has at most {MOST_DRAWN:,} squares, not {len(cells):,}.")
    frame = _estimates(cells, figure).with_columns(
        x=pl.Series(_short_values(cells[x])),
        y=pl.Series(_short_values(cells[y])),
        panel=pl.Series(_names(cells, others)),
    )
    across, up = (_in_order(cells[key], frame[axis]) for key, axis in ((x, "x"), (y, "y")))
    low, high = (0, 1) if figure.unit == "share" and not figure.better else _extent(frame["value"])
    style = _format(frame, figure)
    base = alt.Chart().encode(
        _text_axis(pl.Series(across), x),
        alt.Y("y:N", title=y, scale=alt.Scale(domain=up[::-1])).axis(labelOverlap=True, ticks=False),
        tooltip=[alt.Tooltip("y:N", title=y), *_tooltip(x, figure, style)],
    )
    legend = alt.Legend(title=figure.meaning, orient="top", format=_tick_format(figure), tickCount=5)
    colour = alt.Color("value:Q", scale=alt.Scale(scheme="blues", domain=[low, high]), legend=legend)
    known = base.transform_filter("isValid(datum.value)")
    layers = [known.mark_rect(stroke="white").encode(colour)]
    width = _WIDTH - 4 * int(np.clip(max(map(len, up)) - 8, 0, 14))  # A letter is about four points wide.
    factor, sign = (100, "%") if figure.unit == "share" else (1, "")
    written = [f"{value:,g}{sign}" for value in (frame["value"].drop_nulls() * factor).round_sig_figs(3)]
    widest = _DIGIT_WIDTH * max(map(len, written), default=0)
    if widest <= width / len(across) and len(up) <= _MOST_WRITTEN_UP:
        dark = alt.datum.value > low + _DARK_FROM * (high - low)
        ink = alt.when(dark).then(alt.value("white")).otherwise(alt.value("black"))
        layers.append(known.mark_text(fontSize=8).encode(alt.Text("value:Q", format=style), color=ink))
    chart: Chart = alt.layer(*layers, data=frame, width=width, height=min(28 * len(up), _WIDTH))
    if others:
        header = alt.Header(title=None, labelOrient="top", labelAngle=0, labelFontSize=10, labelPadding=0)
        panels = frame["panel"].unique(maintain_order=True).to_list()
        chart = chart.facet(row=alt.Row("panel:N", sort=panels, header=header))
    missing = f"{NOT_REACHED} by half of the runs" if frame["unreached"].any() else "no value"
    return _with_note(chart, f"Blank: {missing}" if frame["value"].null_count() else None)


def _estimates(cells: pl.DataFrame, figure: Figure) -> pl.DataFrame:
    columns = zip(("value", "low", "high"), ENDS, strict=True)
    frame = pl.DataFrame({name: cells[figure.name + end] for name, end in columns})
    unreached = frame["value"].is_null() & (cells["share_error"] < 1) if figure is TIME else pl.lit(False)
    return frame.select(pl.when(pl.all().is_finite()).then(pl.all()), unreached=unreached)


def _scale(frame: pl.DataFrame, figure: Figure) -> alt.Scale:
    low, high = _extent(pl.concat([frame["value"], frame["low"], frame["high"]]))
    if figure is TIME:
        return alt.Scale(domain=[0, int(1.15 * high) + 1], nice=False)
    if figure.unit == "share":
        return alt.Scale(domain=[0, min(high, 1)], nice=True)
    return alt.Scale(domain=[low, high], zero=0 < low < high / 4, nice=True)


def _extent(values: pl.Series) -> tuple[float, float]:
    known = values.drop_nulls().to_numpy()
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return low, high if high - low > 1e-9 * abs(low) else low + max(1, abs(low) / 100)


def _number_axis(values: pl.Series, title: str) -> alt.X:
    """Make an axis for these numbers, logarithmic if that spaces them more evenly."""
    ticks = values.unique().sort().to_numpy()
    wide = len(ticks) > 2 and ticks[0] > 0 and ticks[-1] >= _LOG_FROM * ticks[0]
    log = wide and np.diff(np.log(ticks)).max() / np.ptp(np.log(ticks)) < np.diff(ticks).max() / np.ptp(ticks)
    marked = ticks.tolist() if len(ticks) <= _MOST_TICKS else alt.Undefined
    numbers = WHOLE if values.dtype.is_integer() else {"format": ",.7~g"}
    axis = alt.Axis(**numbers, values=marked, labelOverlap="greedy", labelFlush=False, grid=False)
    scale = alt.Scale(type="log" if log else "linear", zero=False, nice=False, padding=8)
    return alt.X("x:Q", title=_TITLES.get(title, title), scale=scale, axis=axis)


def _text_axis(values: pl.Series, title: str) -> alt.X:
    names = values.unique(maintain_order=True).to_list()
    level = len(names) * (max(map(len, names)) + 1) <= _LETTERS_ACROSS
    axis = alt.Axis(labelAngle=0 if level else -40, labelOverlap=len(names) > 2 * _MOST_TICKS, ticks=False)
    return alt.X("x:N", title=_TITLES.get(title, title), scale=alt.Scale(domain=names), axis=axis)


def _in_order(values: pl.Series, texts: pl.Series) -> list[str]:
    """Order an axis's labels: numbers rise, and anything else stays as it was given."""
    ordered = texts.gather(values.arg_sort(nulls_last=True)) if values.dtype.is_numeric() else texts
    return ordered.unique(maintain_order=True).to_list()


def _tick_format(figure: Figure) -> str:
    return ".10~p" if figure.unit == "share" else PLAIN


def _format(frame: pl.DataFrame, figure: Figure) -> str:
    """Choose a format of three digits, with an exponent where plain numbers would not fit a square."""
    if figure.unit == "share":
        return ".3~p"
    largest = np.abs(frame["value"].drop_nulls().to_numpy()).max(initial=0)
    return ",.3~r" if largest == 0 or _PLAIN_FROM <= largest < _PLAIN_BELOW else ".2~e"


def _tooltip(x: str, figure: Figure, style: str) -> list[alt.Tooltip]:
    titles = {"value": figure.meaning, "low": "95% interval from", "high": "to"}
    values = [alt.Tooltip(f"{name}:Q", title=title, format=style) for name, title in titles.items()]
    return [alt.Tooltip("x:N", title=x), *values]


def _with_note(chart: Chart, note: str | None) -> Chart:
    return titled(chart, alt.Title(note, orient="bottom", fontSize=9, fontWeight="normal")) if note else chart


def _names(cells: pl.DataFrame, varied: Sequence[str], *, stacked: bool = False) -> list[str]:
    """Name each cell. Long values speak for themselves, but short ones need their setting's name."""
    columns = []
    for key in varied:
        texts = _short_values(cells[key])
        columns.append(texts if max(map(len, texts)) > _LONGEST_NAMED else [f"{key} = {t}" for t in texts])
    rows = zip(*columns, strict=True)
    names = ["\n".join(map(_wrapped, parts)) if stacked else ", ".join(parts) for parts in rows]
    return names or ["all runs"] * len(cells)


def _wrapped(text: str) -> str:
    return "\n".join(map(str.rstrip, _LINE.findall(text)))


def _short_values(values: pl.Series) -> list[str]:
    """Spell one setting's value in each cell. Long ones lose the words that they all begin or end with."""
    texts = [label_text(value) for value in values]
    long = {text: _WORDS.findall(text) for text in texts if len(text) > _LONGEST_VALUE}
    start = _shared_start(list(long.values()))
    end = _shared_start([words[start:][::-1] for words in long.values()])
    short = {text: "".join(words[start : len(words) - end]) for text, words in long.items()}
    return [("…" if start else "") + short[text] if short.get(text) else text for text in texts]


def _shared_start(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda alike: len(set(alike)) == 1, zip(*words, strict=False))))
