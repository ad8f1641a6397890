import numpy as np
import pytest
from helpers import five_points, noisy

import strategic_usage as su
from strategic_usage.run import pictures

RUN = su.simulate(five_points(su.Discount(0)))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("usage", ["Round", "Usage by good users", "Usage by bad users", "cycle of period 2"]),
        ("loss", ["Loss", "cycle of period 2"]),
        ("flows", ["From", "no service"]),
        ("users", ["4 (bad)", "Service 1"]),
        ("boundaries", ["x1", "x2", "good"]),
    ],
)
def test_each_chart_draws_with_its_labels_and_shows_in_a_notebook(tmp_path, kind, words):
    chart = RUN.plot(kind)
    chart.save(tmp_path / "chart.svg")
    assert all(word in (tmp_path / "chart.svg").read_text() for word in words)
    assert "text/html" in chart._repr_mimebundle_()


def test_a_round_that_was_not_played_has_no_boundaries():
    with pytest.raises(su.InputError, match="rounds 0 to 2"):
        RUN.plot("boundaries", 99)


def test_boundaries_are_where_scores_cross_zero():
    run = su.simulate(su.Market(su.marketplace(), [su.Service(su.HardMargin(su.RBF(0.5)))] * 2))
    lines = pictures.boundaries(run.states()).filter(round=run.rounds - 1)
    assert set(lines["service"]) == {0, 1}
    for service, x, y in lines.select("service", "x", "y").rows():
        assert np.abs(run.models[service].decision_function(np.column_stack([x, y]))).max() < 0.1


def test_a_long_run_of_many_users_is_aggregated_before_it_is_drawn():
    run = su.simulate(
        su.Market(su.marketplace(3000), [su.Service(su.HardMargin(su.RBF(1)))] * 12), 600, stop_early=False
    )
    assert max(map(len, run.plot().to_dict()["datasets"].values())) <= 5000
    assert (
        pictures.users(run.market.population)["users"].sum()
        == 3000
        > len(pictures.users(run.market.population))
    )


@pytest.mark.parametrize(
    ("kind", "cause"), [("boundaries", "two features"), ("users", "at most 12"), ("pie", "chart")]
)
def test_a_chart_that_does_not_suit_is_refused(kind, cause):
    with pytest.raises(su.InputError, match=cause):
        su.simulate(su.build_market(noisy(0)), 2).plot(kind)
