"""Every figure, worked out again from the states with plain NumPy."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from helpers import five_points, noisy
from sklearn.linear_model import LogisticRegression

import strategic_usage as su

RNG = np.random.default_rng(0)
GROUP, AMOUNT = RNG.choice(["north", "south"], 3000), RNG.uniform(1, 9, 3000)
PEOPLE = noisy(0, 3000, group=GROUP, amount=AMOUNT)
GOOD = PEOPLE.y > 0


@pytest.fixture(scope="module")
def run():
    services = [su.Service(su.Logistic(), su.Discount(0))] * 3
    return su.simulate(
        su.Market(PEOPLE, services, holdout=0.3, arrivals=su.Arrivals(0.8), stakes=su.Stakes(2, 3)), 8
    )


def _expected(usage, approved, members):
    good, bad = members & GOOD, members & ~GOOD
    profit = (2 * AMOUNT * good - 3 * AMOUNT * bad) @ usage
    return {
        "good_usage": usage[good].sum(axis=0),
        "bad_usage": usage[bad].sum(axis=0),
        "bad_usage_per_user": usage[bad].mean(axis=0),
        "bad_in": approved[bad].mean(axis=0),
        "good_shut_out": 1 - approved[good].mean(axis=0),
        "profit": profit,
        "profit_per_user": profit / members.sum(),
    }


def test_history_and_totals(run):
    for state in run.states():
        history, totals = (frame.filter(round=state.round) for frame in (run.history, run.totals))
        approved = state.scores > 1e-6
        for prefix, members in ("", state.active), ("newcomer_", ~state.returning):
            for name, values in _expected(state.usage, approved, members).items():
                np.testing.assert_allclose(history[prefix + name], values)
            for name, value in _expected(state.usage.sum(axis=1), approved.any(axis=1), members).items():
                np.testing.assert_allclose(totals[prefix + name], value)
            used = state.usage[members]
            np.testing.assert_allclose(history[prefix + "market_share"], used.sum(axis=0) / used.sum())
            np.testing.assert_allclose(history[prefix + "loss"], state.usage[members & ~GOOD].sum(axis=0))


def test_flows(run):
    def shares(state):
        total = state.usage.sum(axis=1, keepdims=True)
        return np.hstack([state.usage / np.where(total > 0, total, 1), total == 0])

    states = list(run.states())
    for before, after in pairwise(states):
        followed = ~GOOD & before.active & after.active
        expected, found = shares(before)[followed].T @ shares(after)[followed], np.zeros((4, 4))
        expected[3, 3] = 0
        for _, source, target, users in run.flows.filter(round=after.round).fill_null(3).rows():
            found[source, target] = users
        np.testing.assert_allclose(found, expected)


def test_the_summary_is_the_mean_and_range_of_the_last_half(run):
    late = run.totals["newcomer_profit"][4:]
    line = run.summary.table.filter(scope="market", figure="newcomer_profit").select("mean", "low", "high")
    assert line.row(0) == pytest.approx((late.mean(), late.min(), late.max()))
    shut_out = [
        1 - (s.scores > 1e-6).any(axis=1)[GOOD & s.active & (GROUP == "south")].mean() for s in run.states()
    ]
    south = run.summary.table.filter(scope="group", name="south", figure="good_shut_out")
    assert south["mean"].item() == pytest.approx(np.mean(shut_out[4:]))


def test_the_yardstick_is_trained_on_everyone_but_the_newcomers(run):
    known = run.state.returning
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(PEOPLE.x[known], PEOPLE.y[known])
    scores = model.decision_function(PEOPLE.x) - np.log(1.5)
    for name, value in _expected(scores.clip(0, 1), scores > 1e-6, ~known).items():
        assert run.summary.yardstick[f"newcomer_{name}"] == pytest.approx(value)


def test_a_proved_cycle_is_summarised_over_whole_periods():
    run = su.simulate(five_points(su.Discount(0)))
    assert run.summary.rounds == range(26, 50) and run.summary["bad_in"] == pytest.approx(2 / 3)
    assert run.flows.filter(round=1).rows() == [(1, 0, 1, 1.0), (1, 1, 0, 1.0)]
    assert "66.7% of bad users get in" in str(run.summary)


def test_a_share_of_nobody_is_null():
    run = su.simulate(su.Market(su.Population([1, 2], [1, 1]), [su.Service(su.HardMargin())]))
    assert run.summary["bad_in"] is None and run.history.select(pl.col("bad_in").is_null().all()).item()


def test_shuffled_labels_flatter_returning_users_but_not_newcomers():
    people = noisy(0, 1000, 60, signal=0)
    market = su.Market(
        people, [su.Service(su.Logistic())] * 5, holdout=0.3, stakes=su.Stakes.break_even(people)
    )
    summaries = [su.simulate(market, 20, seed).summary for seed in range(6)]
    returning, new = (
        np.mean([s[name] for s in summaries]) for name in ("profit_per_user", "newcomer_profit_per_user")
    )
    assert returning > 0.1 and abs(new) < 0.04
