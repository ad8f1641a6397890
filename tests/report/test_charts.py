"""What the charts plot, read back from the marks of their SVG."""

import html
import re
from datetime import date

import numpy as np
import pytest
import vl_convert
from helpers import five_points, noisy

import strategic_usage as su
from strategic_usage.core.origin import Calendar, Origin
from strategic_usage.run.run import charts_of


@pytest.fixture(scope="module")
def cycle():
    return su.simulate(five_points(su.Discount(0)))


def svg_of(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict())  # This also checks the chart against the schema.


def marks(svg, *fields):
    """For each point or cell that has these fields, their values as a screen reader is given them."""
    labels = re.findall(
        r'aria-label="([^"]*)" role="graphics-symbol" aria-roledescription="(?:point|rect)', svg
    )
    said = [dict(part.split(": ", 1) for part in html.unescape(label).split("; ")) for label in labels]
    return [tuple(_value(mark[f]) for f in fields) for mark in said if mark.keys() >= set(fields)]


def _value(text):
    try:
        return float(text.replace("−", "-").replace(",", "").rstrip("%"))
    except ValueError:
        return text


def rows(chart, field):
    """The chart's data set that has this field."""
    return next(data for data in chart.to_dict()["datasets"].values() if data and field in data[0])


@pytest.fixture(scope="module")
def gaming():
    services = [su.Service(su.HardMargin(), su.Discount(0.5), su.Sample(30))] * 2
    choice, people = su.BestResponse(utility="binary"), su.separable(60, margin=0.8)
    return su.simulate(su.Market(people, services, choice, gaming=su.Gaming(0.5)), 4, stop_early=False)


def test_usage_and_loss_are_plotted_by_round_and_service():
    run = su.simulate(su.Market(su.marketplace(80), [su.Service(su.HardMargin(su.RBF(0.5)))] * 2), 5)
    y, states = run.market.population.y, list(run.states())
    usage, loss = svg_of(run.plot("usage")), svg_of(run.plot("loss"))
    for svg, field, weights in [
        (usage, "Usage by good users", lambda state, j: y > 0),
        (usage, "Usage by bad users", lambda state, j: y < 0),
        (loss, "Loss, weighted by usage", lambda state, j: np.maximum(1 - y * state.scores[:, j], 0)),
    ]:
        expected = [(s.round, j, s.usage[:, j] @ weights(s, j)) for s in states for j in range(2)]
        assert np.allclose(sorted(marks(svg, "Round", "Service", field)), expected, atol=0.01)


def test_the_five_points_swap_services_in_the_grids_of_users_and_flows(cycle):
    svg = svg_of(cycle.plot("users"))
    bad = [usage for user, usage in marks(svg, "User", "Usage") if user == "3 (bad)"]
    assert bad == [1, 0, 1, 0, 1, 0]  # Three rounds at service 0, then at service 1.
    assert sorted(marks(svg_of(cycle.plot("flows")), "From", "To", "Bad users a round")) == [
        (0, 1, 1),
        (1, 0, 1),
    ]


def test_the_outcome_is_named_and_the_chart_shows_in_a_notebook(cycle):
    assert "cycle of period 2 from round 0" in svg_of(cycle.plot("loss"))
    assert "text/html" in cycle.plot()._repr_mimebundle_()


def test_the_papers_figures_have_bad_usage_below_the_axis(cycle):
    (chart,) = charts_of(cycle).panels("both-sides")
    assert {(row["users"], row["value"]) for row in rows(chart, "users")} == {("good", 1), ("bad", -1)}


def test_a_replay_is_drawn_by_date():
    drawn = su.drifting(900, periods=4)
    origin = Origin(calendar=Calendar(date(2023, 11, 1), "month"))
    people = su.Population(drawn.x, drawn.y, periods=drawn.periods, origin=origin)
    market = su.Market(
        people, [su.Service(su.Logistic())], su.WholeLoans(), arrivals=su.Replay(), stakes=su.Stakes(1, 3)
    )
    run = su.simulate(market)
    svg, months = svg_of(run.plot("approvals")), ["2023-11-01", "2023-12-01", "2024-01-01", "2024-02-01"]
    lent = [people.y[(people.periods == s.round) & (s.scores[:, 0] > 1e-6)] for s in run.states()]
    for field, expected in {
        "Applicants approved": [100 * len(y) / (people.periods == t).sum() for t, y in enumerate(lent)],
        "Bad loans": [(y < 0).sum() for y in lent],
        "Profit": [(y > 0).sum() - 3 * (y < 0).sum() for y in lent],
    }.items():
        dates, values = zip(*marks(svg, "From", field))
        assert list(dates) == months and np.allclose(values, expected, atol=0.06)


def test_boundaries_are_where_scores_cross_zero_and_point_to_approval():
    run = su.simulate(su.Market(su.marketplace(), [su.Service(su.HardMargin(su.RBF(0.5)))] * 2))
    chart = run.plot("boundaries", run.rounds - 1)
    assert {line["service"] for line in rows(chart, "piece")} == {0, 1}
    for line in rows(chart, "piece"):
        scores = run.models[line["service"]].decision_function(np.column_stack([line["x"], line["y"]]))
        assert np.abs(scores).max() < 0.1
    pointers = rows(chart, "angle")
    assert len(pointers) >= 6
    for pointer in pointers:
        place, turn = np.array([pointer["x"], pointer["y"]]), np.radians(pointer["angle"])
        step = 0.05 * np.array([np.sin(turn), np.cos(turn)])  # Angles run clockwise from straight up.
        ahead, behind = run.models[int(pointer["name"])].decision_function([place + step, place - step])
        assert ahead > 0 > behind
    assert sum(count for (count,) in marks(svg_of(chart), "How many")) == 400


def test_moves_run_from_the_true_features_to_those_shown(gaming):
    state, x = next(gaming.states()), gaming.market.population.x
    moved = (state.presented != x).any(axis=1)
    drawn = [
        [move[end] for end in ("x", "y", "to_x", "to_y")] for move in rows(gaming.plot("moves", 0), "to_x")
    ]
    assert moved.any() and np.allclose(drawn, np.hstack([x, state.presented])[moved], atol=0.01)
    assert "<svg" in svg_of(gaming.plot("moves"))


def test_ways_in_add_up_to_those_who_get_in(gaming):
    drawn, bad = rows(gaming.plot("ways-in"), "variable"), gaming.market.population.y < 0
    for state in gaming.states():
        shares = {row["variable"]: row["value"] for row in drawn if row["round"] == state.round}
        assert sum(shares.values()) == pytest.approx(state.approved[bad].any(axis=1).mean())
    assert drawn[gaming.rounds]["variable"] == "by changing features" and drawn[gaming.rounds]["value"] > 0


def test_a_long_run_of_many_users_is_aggregated_before_it_is_drawn():
    market = su.Market(su.marketplace(3000), [su.Service(su.HardMargin(su.RBF(1)))] * 12)
    run = su.simulate(market, 600, stop_early=False)
    for data in run.plot().to_dict()["datasets"].values():
        assert len(data) <= 5000
    assert max(row["round"] for row in rows(run.plot(), "bad_usage")) >= 598
    dots = rows(su.simulate(market, 1).plot("boundaries"), "users")
    assert sum(dot["users"] for dot in dots) == 3000 > len(dots)


def test_a_round_that_was_not_played_has_no_boundaries(cycle):
    with pytest.raises(su.InputError, match="rounds 0 to 2"):
        cycle.plot("boundaries", 99)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("boundaries", "two features"), ("users", "at most 12"), ("ways-in", "gaming"), ("pie", "chart")],
)
def test_a_chart_that_does_not_suit_is_refused(kind, cause):
    with pytest.raises(su.InputError, match=cause):
        su.simulate(su.build_market(noisy(0)), 2).plot(kind)


def test_a_service_that_has_no_line_is_named_with_what_it_does():
    starts = [su.LinearModel([1, 1]), su.LinearModel([0, 0], 1), su.LinearModel([1, 0], -99)]
    run = su.simulate(su.Market(su.separable(40), [su.Service(su.HardMargin(), start=s) for s in starts]), 1)
    svg = svg_of(run.plot("boundaries", 0))
    assert ">service 1 approves everyone<" in svg and ">service 2 approves nobody<" in svg
    assert "service 0" not in svg


@pytest.mark.parametrize("kind", ["usage", "flows", "users", "boundaries"])
def test_a_plot_takes_its_axis_titles(cycle, kind):
    def titles(chart):
        return set(re.findall(r'role-axis-title"[^>]*><text[^>]*>([^<]*)', svg_of(chart)))

    before = titles(cycle.plot(kind))
    assert titles(cycle.plot(kind, x_title="Time", y_title="Fraud")) == {"Time", "Fraud"}
    assert titles(cycle.plot(kind)) == before


def test_a_run_and_its_summary_are_short_in_a_notebook():
    run = su.simulate(su.build_market(noisy(0), su.Settings(services=30)), 40)
    for shown in run, run.summary:
        table = shown._repr_html_()
        assert table.count("<tr>") == 6 and f"<td>{run.summary['newcomer_bad_in']:.1%}" in table
        assert len(repr(shown)) < 600


def ticks(chart):
    axes = re.findall(r'role-axis-label"[^>]*>(.*?)</g>', svg_of(chart))
    return [re.findall(r">([^<>]+)</text>", axis) for axis in axes]


@pytest.mark.parametrize("rounds", [1, 2, 3, 4])
def test_a_short_run_names_each_round_or_day_once(cycle, rounds):
    run = su.simulate(cycle.market, rounds, stop_early=False)
    assert ticks(run.plot("loss"))[0] == [str(t) for t in range(rounds)]
    drawn, origin = su.noisy(400, periods=rounds), Origin(calendar=Calendar(date(2023, 11, 1), "day"))
    people = su.Population(drawn.x, drawn.y, periods=drawn.periods, origin=origin)
    replay = su.simulate(su.Market(people, [su.Service(su.Logistic())], arrivals=su.Replay()))
    assert ticks(replay.plot("loss"))[0] == [f"2023-11-0{t + 1}" for t in range(rounds)]


def test_panels_are_still_told_apart_under_one_axis_title(cycle):
    svg = svg_of(cycle.plot(y_title="Use"))
    assert svg.count(">Use<") == 2 and ">Usage by good users<" in svg and ">Usage by bad users<" in svg
