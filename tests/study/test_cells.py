"""What a sweep says of its cells."""

from collections import deque
from dataclasses import make_dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import five_points
from scipy import stats

import strategic_usage as su
from strategic_usage.core.intervals import medians, shares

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


def test_zero_loss_that_is_not_proved_has_no_time():
    def make_market(seed, learner):
        return su.Market(su.separable(20, margin=1, seed=seed), [su.Service(learner)])

    vary = {"learner": [su.HardMargin(), su.Logistic()]}
    cells = su.sweep(make_market, vary=vary, seeds=3, rounds=8, jobs=1).cells
    assert cells.select("share_zero_loss", "share_proved").rows() == [(1, 1), (1, 0)]
    assert cells["time_to_zero_loss"].is_null().to_list() == [False, True]


def test_a_figure_to_rank_by_is_that_of_the_cohort_on_which_cells_are_compared():
    def ranked(by):
        return su.sweep(PEOPLE, SMALL, vary={"memory": ["everything", "none"]}, seeds=2, jobs=1, rank_by=by)

    assert ranked("profit_per_user").about == ranked(None).about
    assert ranked("bad_in").about["ranked_by"] == "newcomer_bad_in"
    assert "lowest records held, with (memory = none)" in repr(ranked("records"))


@pytest.mark.parametrize("name", ["newcomer_bad_in", "good_effort", "market_share", "yardstick_good_blocked"])
def test_a_figure_that_no_run_will_have_is_refused_before_any_work(name, tmp_path):
    with pytest.raises(su.InputError, match=f"will have the figure {name}"):
        su.sweep(PEOPLE, SMALL.changed({"holdout": 0}), rank_by=name, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_figure_that_only_a_later_cell_has_can_rank():
    results = su.sweep(PEOPLE, SMALL, vary={"holdout": [0, 0.3]}, rank_by="newcomer_bad_in", seeds=1, jobs=1)
    assert "with (holdout = 0.3)" in results.about["answer"][0]


ROWS = [(f"customer-{k}", 70_123 + k, "north") for k in range(40)]
Loan = make_dataclass("Loan", ["name", "income", "region"])
HOLDERS = {
    "rows": ROWS,
    "dictionaries": [dict(zip("abc", row)) for row in ROWS],
    "columns": dict(zip("abc", zip(*ROWS))),
    "by name": {name: income for name, income, _ in ROWS},
    "a few whole rows": ROWS[:5],
    "a set": set(ROWS),
    "a queue": deque(ROWS),
    "objects": [Loan(*row) for row in ROWS[:6]],
    "an attribute": SimpleNamespace(rows=ROWS),
    "attributes": SimpleNamespace(**{f"row{k}": row for k, row in enumerate(ROWS)}),
    "text": "\n".join(map(str, ROWS)),
    "a frame": pl.DataFrame(ROWS, orient="row"),
}


@pytest.mark.parametrize("rows", HOLDERS.values(), ids=HOLDERS)
def test_rows_that_a_function_is_given_are_never_stored(rows, tmp_path):
    def make(seed, rows, others):
        return five_points(su.Discount(0.5))

    results = su.sweep(partial(make, rows=rows), vary={"others": [rows, 1]}, seeds=1, jobs=1, out=tmp_path)
    stored = (tmp_path / "results.json").read_text() + "".join(
        t.write_json() for t in results.tables.values()
    )
    assert "customer" not in stored and results.about["settings"]["make_market"].startswith("make(rows=")


def test_a_few_short_values_are_described():
    vary = {"pool": [[[0, 1]], "none"], "memory": [su.Window(2)]}
    cells = su.sweep(PEOPLE, SMALL, vary=vary, seeds=1, jobs=1).cells
    assert cells["pool", "memory"].row(0) == ("[[0, 1]]", "Window(k=2)")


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
