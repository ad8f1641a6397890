"""What a sweep's charts draw, read from the marks that the renderer makes."""

import re

import numpy as np
import pytest
import scipy.stats
import vl_convert
from helpers import five_points

import strategic_usage as su
from strategic_usage.report.sweep_charts import sweep_page


def _marks(chart, kind):
    """The items of this kind among the marks that show data."""

    def walk(node):
        if node.get("marktype") == kind and node.get("role") == "mark":
            yield from node["items"]
        for item in node.get("items", ()):
            yield from walk(item)

    return list(walk(vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]))


def _texts(chart):
    return re.findall(r">([^<>]+)</(?:text|tspan)>", vl_convert.vegalite_to_svg(chart.to_dict()))


@pytest.fixture(scope="module")
def grid():
    """Its metric is n × m plus the seed. Of every four runs, m cycle."""

    def make_market(seed, n, m):
        return five_points(su.Discount(0 if seed % 4 < m else 0.5), name=f"{n * m + seed}")

    metrics = {"size": lambda run: int(run.market.services[0].name)}
    return su.sweep(make_market, vary={"n": [100, 1, 10], "m": [1, 3]}, metrics=metrics, seeds=8, jobs=1)


def test_a_curve_has_each_cells_mean_inside_its_interval_on_a_logarithmic_axis(grid):
    chart, cells = grid.plot(x="n", figure="size"), grid.cells.sort("m", "n")
    dots = sorted(_marks(chart, "symbol"), key=lambda dot: (dot["fill"], dot["x"]))
    assert cells["size"].to_list() == [4.5, 13.5, 103.5, 6.5, 33.5, 303.5]
    height = np.polynomial.Polynomial.fit(cells["size"], [dot["y"] for dot in dots], 1)
    assert [dot["y"] for dot in dots] == pytest.approx(height(cells["size"].to_numpy()))
    assert dots[1]["x"] - dots[0]["x"] == pytest.approx(dots[2]["x"] - dots[1]["x"])
    band = _marks(chart, "area")
    ends = np.sort([[item["y"], item["y"] + item["height"]] for item in band], axis=None)
    assert ends == pytest.approx(np.sort(height(cells["size_low", "size_high"].to_numpy()), axis=None))
    assert {"m = 1", "m = 3"} <= set(_texts(chart))


def test_a_heat_map_has_each_cells_value_in_its_place(grid):
    def read(figure):
        written = _marks(grid.plot(x="n", y="m", figure=figure), "text")
        return [item["text"] for item in sorted(written, key=lambda item: (-item["y"], item["x"]))]

    assert read("size") == ["4.5", "13.5", "104", "6.5", "33.5", "304"]
    assert read("share_cycle") == ["25%"] * 3 + ["75%"] * 3


def test_a_time_that_half_of_the_runs_never_reach_is_marked_and_not_drawn_as_a_value(grid):
    curve, heat_map = grid.plot(x="n", figure="time_to_zero_loss"), grid.plot(figure="time_to_zero_loss")
    at_the_top = [dot["y"] < 0 for dot in _marks(curve, "symbol")]
    assert sorted(at_the_top) == [False] * 3 + [True] * 3 and len(_marks(heat_map, "text")) == 3
    assert all(any("not reached" in text for text in _texts(chart)) for chart in (curve, heat_map))


@pytest.mark.parametrize("y", [None, "m"])
def test_a_plot_fits_a_papers_column_with_text_that_can_be_read(grid, y):
    svg = vl_convert.vegalite_to_svg(grid.plot("n", y, "time_to_zero_loss").to_dict())
    assert int(re.search(r'width="(\d+)"', svg)[1]) <= 3.5 * 72
    assert min(map(float, re.findall(r'font-size="([\d.]+)px"', svg))) >= 8


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"x": "round"}, "give it a `trace`"),
        ({"x": "k"}, "choose from n, m"),
        ({"x": "n", "y": "n"}, "two different"),
        ({"figure": "sise"}, "'size'"),
    ],
)
def test_a_plot_of_what_is_not_there_is_refused(grid, given, cause):
    with pytest.raises(su.InputError, match=cause):
        grid.plot(**given)


def test_the_page_tells_a_dozen_long_names_apart_even_with_one_seed():
    models = [su.HardMargin(su.RBF(1), select="least-norm", bias=bias) for bias in ("free", "penalised")]
    vary = {"model": models, "delay": range(6)}
    results = su.sweep(su.marketplace(40), vary=vary, seeds=1, rounds=2, jobs=1)
    *_, (_, profit) = sweep_page(results.about, results.tables).sections[0].charts
    assert {"…bias='free'", "…bias='penalised'", "delay = 5"} <= set(_texts(profit)) and not _marks(
        profit, "rule"
    )
    across = [dot["x"] for dot in _marks(profit, "symbol")]
    assert np.corrcoef(across, results.cells["profit_per_user"])[0, 1] == pytest.approx(1)
    assert len({dot["y"] for dot in _marks(profit, "symbol")}) == 12


def test_the_best_of_many_cells_is_drawn_and_marked_and_differences_are_from_it():
    def make_market(seed, a, b):
        return five_points(su.Discount(0.5), name=f"{seed - abs(a - 14) - abs(b - 3)}")

    options = {"metrics": {"size": lambda run: int(run.market.services[0].name)}, "rank_by": "size"}
    results = su.sweep(
        make_market, vary={"a": range(15), "b": range(14)}, seeds=1, rounds=1, jobs=1, **options
    )
    (section,) = sweep_page(results.about, results.tables).sections
    chart = dict(section.charts)["Size"]
    (best,) = [dot for dot in _marks(chart, "symbol") if dot["shape"] == "diamond"]
    assert "a = 14\nb = 3" in best["description"] and len(_marks(chart, "symbol")) == 8
    assert all(table.shown_rows[0][:2] == ["14", "3 (best)"] for table in section.tables)
    behind = section.tables[-1].data
    assert (behind["size"] == -(behind["a"] - 14).abs() - (behind["b"] - 3).abs()).all()
    assert all(table.data.filter("best cell")["a", "b"].rows() == [(14, 3)] for table in section.tables)
    shown = results._repr_html_()
    assert len(repr(results).splitlines()) < 15 and shown.count("<tr") == 11 and "3 (best)" in shown


@pytest.mark.parametrize("y", [None, "m"])
def test_a_plot_takes_its_axis_titles(grid, y):
    texts = set(_texts(grid.plot("n", y, "size", x_title="Users", y_title="Upwards")))
    assert {"Users", "Upwards"} <= texts and not {"n", "m"} & texts


def test_curves_by_round_draw_each_mean_inside_its_band_however_many_rounds_there_are():
    def make_market(seed, m):
        return five_points(su.Discount(0), name=str(m))

    trace = {"line": lambda state: int(state.market.names[0][0]) * state.round + state.seed}
    short = su.sweep(make_market, vary={"m": [1, 2]}, trace=trace, seeds=3, rounds=30, jobs=1)
    chart, rounds = short.plot(x="round", figure="line"), short.tables["rounds"]
    points = sorted(_marks(chart, "line"), key=lambda point: (point["stroke"], point["x"]))
    height = np.polynomial.Polynomial.fit(rounds["line"], [point["y"] for point in points], 1)
    assert [point["y"] for point in points] == pytest.approx(height(rounds["line"].to_numpy()))
    ends = np.sort([[item["y"], item["y"] + item["height"]] for item in _marks(chart, "area")], axis=None)
    assert ends == pytest.approx(np.sort(height(rounds["line_low", "line_high"].to_numpy()), axis=None))
    long = su.sweep(make_market, vary={"m": [1, 2]}, trace=["bad_in"], seeds=1, rounds=3000, jobs=1)
    assert len(_marks(long.plot(x="round"), "line")) == 6000


@pytest.fixture(scope="module")
def rare():
    """One seed in six cycles, unless `always` is set."""

    def make_market(seed, always, copy):
        return five_points(su.Discount(0 if always or seed == 0 else 0.5))

    metrics = {
        "cycles": lambda run: run.outcome.kind == "cycle",
        "huge": lambda run: 1.234e9,
        "tiny": lambda run: 1.234e-9,
    }
    return su.sweep(make_market, vary={"always": [0, 1], "copy": [1, 2]}, metrics=metrics, seeds=6, jobs=1)


def test_intervals_stay_within_what_a_figure_can_be(rare):
    cell, difference = rare.cells.row(0, named=True), rare.tables["differences"].row(2, named=True)
    assert cell["bad_in_low"] == cell["bad_usage_low"] == 0 < cell["bad_in"] < cell["bad_in_high"]
    assert difference["bad_in_low"] < difference["bad_in"] < difference["bad_in_high"] <= 1
    wilson = scipy.stats.binomtest(1, 6).proportion_ci(method="wilson")
    assert (cell["cycles_low"], cell["cycles_high"]) == pytest.approx(wilson)


def test_very_large_and_small_values_fit_their_squares(rare):
    for figure, text in {"huge": "1.23e+9", "tiny": "1.23e-9"}.items():
        assert [item["text"] for item in _marks(rare.plot(figure=figure), "text")] == [text] * 4


def test_one_curves_arrow_does_not_hide_anothers(rare):
    marks = _marks(rare.plot(x="always", figure="time_to_zero_loss"), "symbol")
    assert len({mark["x"] for mark in marks if mark["y"] < 0}) == 2


def _ticks(chart):
    """The labels of each axis and legend."""
    groups = re.findall(
        r'role-(?:axis|legend)-label"[^>]*>(.*?)</g>', vl_convert.vegalite_to_svg(chart.to_dict())
    )
    return [re.findall(r">([^<>]+)</text>", group) for group in groups]


@pytest.mark.parametrize(
    ("rounds", "last"), [(2, "1"), (11, "10"), (50, "50"), (201, "200"), (1001, "1,000")]
)
def test_rounds_are_labelled_as_whole_numbers(rounds, last):
    results = su.sweep(lambda seed: five_points(su.Discount(0)), trace=["bad_in"], seeds=1, rounds=rounds)
    across, _ = _ticks(chart := results.plot())
    assert across[-1] == last and len(set(across)) == len(across) and "Round" in _texts(chart)


@pytest.mark.parametrize(
    "values", [[5, 25, 1250], [0.001, 0.0015, 0.002], [1000.1, 1000.2], [150000, 2500000]]
)
def test_no_axis_or_legend_has_exponents_or_repeats_a_label(values):
    def make_market(seed, a, b):
        return five_points(su.Discount(0.5), name=str(a))

    metrics = {"same": lambda run: float(run.market.services[0].name)}
    results = su.sweep(make_market, vary={"a": values, "b": [1]}, metrics=metrics, seeds=1, jobs=1)
    curve, page = results.plot("a", figure="same"), sweep_page(results.about, results.tables)
    assert _ticks(curve)[0] == [f"{value:,}" for value in values]
    for chart in curve, results.plot("a", "b", "same"), dict(page.sections[0].charts)["Same"]:
        for labels in _ticks(chart):
            assert len(set(labels)) == len(labels) and not re.search(r"\de", " ".join(labels))


def test_a_trace_is_plotted_only_by_round():
    trace = {"t": lambda state: state.round}
    results = su.sweep(lambda seed, m: five_points(su.Discount(0)), vary={"m": [1]}, trace=trace, seeds=1)
    assert "Round" in _texts(results.plot(figure="t"))
    with pytest.raises(su.InputError, match='x="round"'):
        results.plot(x="m", figure="t")


def test_a_notebook_shows_the_metrics(grid):
    assert "Size" in grid._repr_html_() and "<td>104 (" in grid._repr_html_()


def test_a_legend_has_lines_short_enough_for_capitals_on_a_phone():
    vary = {"policy": [f"HOME_OWNERSHIP_MORTGAGE_WINDOW_MONTHS_{k}" for k in (12, 24)]}
    results = su.sweep(
        lambda seed, policy: five_points(su.Discount(0)), vary=vary, trace="bad_in", seeds=1, jobs=1
    )
    assert {"HOME_OWNERSHIP_MORTGAGE_", "WINDOW_MONTHS_24"} <= set(_texts(results.plot(x="round")))
