"""What a sweep says of its cells."""

import numpy as np
import polars as pl
import pytest
from helpers import five_points
from scipy import stats

import strategic_usage as su
from strategic_usage.study.intervals import medians, shares

PEOPLE = su.noisy(200, 2)
SMALL = su.Settings(services=2, rounds=3)


@pytest.mark.parametrize("runs", [1, 7, 40])
def test_shares_have_wilsons_interval(runs):
    for hits, found in enumerate(shares(np.arange(runs + 1), runs).T):
        assert found == pytest.approx(
            [hits / runs, *stats.binomtest(hits, runs).proportion_ci(method="wilson")]
        )


@pytest.mark.parametrize("runs", [6, 11, 30])
def test_the_median_is_kaplan_and_meiers_and_its_interval_is_from_order_statistics(runs):
    times = np.random.default_rng(runs).permutation(runs) + 1.0
    assert medians(times[None])[1:, 0] == pytest.approx(stats.quantile_test(times).confidence_interval())
    for limit in range(1, runs + 1):
        censored = stats.CensoredData.right_censored(np.minimum(times, limit), times > limit)
        curve = stats.ecdf(censored).cdf
        expected = [*curve.quantiles[curve.probabilities > 0.5 - 1e-9], np.nan][0]
        with_a_failed_run = np.append(np.where(times > limit, np.inf, times), np.nan)
        assert medians(with_a_failed_run[None])[0, 0] == pytest.approx(expected, nan_ok=True)


def test_a_cycle_is_no_time_to_zero_loss_and_the_limit_does_not_move_the_time():
    def make_market(seed, cycling):
        return five_points(su.Discount(0 if seed < cycling else 0.5))

    alone = su.simulate(five_points(su.Discount(0.5))).outcome.round
    for rounds in 10, 400:
        cells = su.sweep(make_market, vary={"cycling": [0, 2, 4]}, seeds=6, rounds=rounds, jobs=1).cells
        assert cells["share_cycle"].to_list() == pytest.approx([0, 2 / 6, 4 / 6])
        assert cells["time_to_zero_loss"].to_list() == [alone, alone, None]
        assert cells["time_to_zero_loss_high"].to_list() == [alone, None, None]


def test_a_collapse_is_not_counted_as_zero_loss():
    settings = su.Settings(holdout=0, gain=1, cost=5, C=1)
    results = su.sweep(su.marketplace(), settings, seeds=10, jobs=1)
    shut_out = results.runs["good_shut_out"] == 1
    assert shut_out.any() and ((results.runs["outcome"] == "collapse") == shut_out).all()
    assert results.cells.select("share_collapse", "share_zero_loss").row(0) == (shut_out.mean(), 0)
    assert results.cells["time_to_zero_loss"].item() is None
    assert "ended in a collapse" in repr(results)


def _ranked(leads, **options):
    """A sweep whose metric is a cell's lead, and a wobble that grows with its distance from 5."""

    def score(run):
        lead = leads[run.market.services[0].delay]
        return lead + abs(5 - lead) * [-0.2, 0.2][run.state.seed % 2]

    vary = {"delay": range(len(leads))}
    options = {"seeds": 4, "rank_by": "score"} | options
    return su.sweep(PEOPLE, SMALL, vary=vary, metrics={"score": score}, jobs=1, **options).about["answer"]


def test_the_answer_names_the_criterion_the_ties_and_the_paired_lead():
    best, lead = _ranked([1, 5, 4, 5])[:2]
    assert "by the highest score, 2 cells tie: (delay = 1) and (delay = 3)" in best
    assert "At worst, with (delay = 0), it is 1" in best
    low, high = stats.ttest_rel([5] * 4, [3.8, 4.2] * 2).confidence_interval()
    assert (
        lead
        == f"The best leads the runner-up, (delay = 2), by 1 (paired 95% interval {low:.3g} to {high:.3g})."
    )
    assert "cannot tell the two apart" in _ranked([5, 4], seeds=2)[1]
    assert "two seeds or more" in _ranked([5, 4], seeds=1)[1]


def test_cells_are_ranked_by_profit_unless_another_figure_is_named():
    def make_market(seed, bias):
        service = su.Service(su.Logistic(), start=su.LinearModel([1, 1], bias), schedule=su.Schedule(first=9))
        return su.Market(su.Population(x, x.sum(axis=1) + noise > 0), [service])

    x, noise = PEOPLE.x, np.random.default_rng(0).logistic(size=len(PEOPLE))
    options = {"vary": {"bias": [-3, 0, 3]}, "seeds": 2, "rounds": 2, "jobs": 1}
    by_profit = repr(su.sweep(make_market, **options))
    assert "highest profit per user, with (bias = 0)" in by_profit and "luck of the data" in by_profit
    by_fraud = repr(su.sweep(make_market, rank_by="bad_in", **options))
    assert "lowest share of bad users who get in, with (bias = -3)" in by_fraud


def test_the_answer_states_the_stakes_and_the_holdout():
    said = repr(su.sweep(PEOPLE, SMALL.changed({"gain": 1}), vary={"cost": [2, 3]}, seeds=1, jobs=1))
    assert "gains 1 and a unit of bad usage costs 2 to 3, so the cells' profits are not at" in said
    assert "30% of the users are held out" in said


def test_a_sweep_stores_no_group_of_under_ten(tmp_path):
    group = ["alone"] + ["north", "south"] * 99 + ["north"]
    su.sweep(su.Population(PEOPLE.x, PEOPLE.y, group=group), SMALL, seeds=1, out=tmp_path)
    groups = su.load(tmp_path).tables["groups"]
    assert (
        "alone" not in groups["group"] and groups.select(pl.sum_horizontal("^.*_users$").min()).item() >= 10
    )
    assert "alone" not in (tmp_path / "results.json").read_text()
