"""The chart of a history by period, which the pages of a replay and of advice share."""

import altair as alt
import polars as pl

from strategic_usage.report.charts import COLOURS, INK, STYLE, Chart, unchecked

HISTORY_CAPTION = "The table by period. The AUC is of a scorecard from all earlier periods; 0.5 is chance"

_PANELS = {
    "applications": ("Applications", ",.0f"),
    "bad_rate": ("Bad rate", ".0%"),
    "auc": ("AUC, out of time", ".2f"),
}
_WIDTH, _HEIGHT = 620, 56  # A printed page's width. On a phone, the page narrows the panels.
_SHADES = {
    "gap": "#999999",
    "still running": COLOURS[1],
    "too young": COLOURS[3],
    "not asked for": COLOURS[4],
}
_LETTERS_ON_THE_AXIS = 30


@unchecked()
def history_chart(table: pl.DataFrame) -> Chart:
    """Draw `period_table`'s applications, bad rate and AUC one above the other, shading what is left out."""
    table = table.with_columns(
        pl.col("applications") / pl.col("periods"), end=pl.col("period") + pl.col("periods")
    ).drop("date")
    x = alt.X("period:Q", scale=alt.Scale(domain=[0, table["end"][-1]], nice=False), axis=_time_axis(table))
    reasons = table["left_out"].drop_nulls().unique(maintain_order=True).to_list()
    shades = alt.Scale(domain=reasons, range=[_SHADES[why] for why in reasons])
    period = alt.Tooltip("name:N", title="Period")
    panels = []
    for figure, (title, format) in _PANELS.items():
        if not table[figure].count():
            continue
        y = alt.Y(f"{figure}:Q", title=None, axis=alt.Axis(format=format, tickCount=2, minExtent=32))
        tooltip = [period, alt.Tooltip(f"{figure}:Q", title=title, format=".3~r")]
        # Each value is drawn across its periods, so a line never bridges a gap.
        steps = alt.Chart(table.drop_nulls(figure)).mark_rule(color=COLOURS[0], strokeWidth=2.5)
        layers = [steps.encode(x, y.scale(zero=figure != "auc"), x2="end:Q", tooltip=tooltip)]
        if figure == "auc":
            chance = alt.Chart(pl.DataFrame({"auc": [0.5]})).mark_rule(color=INK, strokeDash=[3, 3])
            layers.append(chance.encode(y))
        if reasons:
            left_out = alt.Chart(table.drop_nulls("left_out")).mark_rect(opacity=0.3)
            fill = alt.Fill("left_out:N", title="Left out", scale=shades)
            layers.insert(0, left_out.encode(x, fill, x2="end:Q"))
        panels.append(alt.layer(*layers, title=title, width=_WIDTH, height=_HEIGHT))
    return alt.ConcatChart(concat=panels, columns=1, spacing=10, config=STYLE)


def _time_axis(table: pl.DataFrame) -> alt.Axis:
    """Name a few evenly spaced periods, as the table does."""
    names = table["name"].str.split(" to ").list.first()
    step = (len(table) - 1) // (_LETTERS_ON_THE_AXIS // len(names[-1])) + 1
    values = table["period"][::step].to_list()
    labels = dict(zip(map(str, values), names[::step], strict=True))
    label = f"({labels})[datum.value]"
    return alt.Axis(title=None, grid=False, values=values, labelExpr=label, labelFlush=True)
