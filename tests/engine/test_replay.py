"""Replays, against a plain script in scikit-learn."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from helpers import rounds
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import strategic_usage as su
from strategic_usage.core.origin import Calendar, Origin

PEOPLE = su.drifting(1500, 4, periods=12, turn=0.1)
COST = 2.0


def lenders(windows, delay=1, first=2, **service):
    memories = [su.Window(k) if k else su.Everything() for k in windows]
    schedule = su.Schedule(first=first)
    return [su.Service(su.Logistic(), m, delay=delay, schedule=schedule, **service) for m in memories]


def replay(people, services, choice=su.BestResponse(utility="binary"), **market):
    return su.Market(people, services, choice, arrivals=su.Replay(), stakes=su.Stakes(1, COST), **market)


def changed(people, rows=slice(None), **changes):
    columns = {"x": people.x[rows], "y": people.y[rows], "periods": people.periods[rows]}
    return su.Population(**columns | changes)


def script(people, windows, delay, first, sees_everyone=False):
    """Each user's usage of each service."""
    x, y, periods = people.x, people.y, people.periods
    weights, bias = np.zeros((x.shape[1], len(windows))), np.ones(len(windows))
    usage = np.zeros((len(y), len(windows)))
    for now in range(periods.max() + 1):
        approved = x[periods == now] @ weights + bias > 1e-6
        usage[periods == now] = approved / np.maximum(approved.sum(axis=1, keepdims=True), 1)
        for j, window in enumerate(windows if now >= first else ()):
            age, observed = now - delay - periods, np.ones(len(y)) if sees_everyone else usage[:, j]
            held = (age >= 0) & (age < (window or np.inf)) & (observed > 0)
            if len(set(y[held])) == 2:
                scaled = observed[held] * observed[held].sum() / (observed[held] ** 2).sum()
                model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x[held], y[held], scaled)
                weights[:, j], bias[j] = model.coef_[0], model.intercept_[0] - np.log(COST)
    return usage


def usage(market):
    return sum(state.usage for state in rounds(market, market.periods))


@pytest.mark.parametrize(
    ("windows", "delay", "first"),
    [((1, 3, None), 0, 0), ((2, 6, 1, None), 2, 4), ((1, 1), 3, 1), ((4,), 1, 7)],
)
def test_usage_is_that_of_the_script(windows, delay, first):
    market = replay(PEOPLE, lenders(windows, delay, first))
    np.testing.assert_allclose(usage(market), script(PEOPLE, windows, delay, first), atol=1e-6)


def test_one_service_that_sees_everyone_is_a_rolling_back_test():
    market = replay(PEOPLE, lenders([3], sees_everyone=True))
    np.testing.assert_array_equal(usage(market), script(PEOPLE, [3], 1, 2, sees_everyone=True))


def test_empty_and_one_class_periods_and_a_short_last_one():
    t, y = PEOPLE.periods, PEOPLE.y
    kept = ~np.isin(t, [0, 5, 6]) & ((t != 3) | (y > 0)) & ((t != 11) | (np.arange(len(t)) < 30))
    people = changed(PEOPLE, kept)
    market = replay(people, lenders([1, 2, None], delay=0))
    np.testing.assert_allclose(usage(market), script(people, [1, 2, None], 0, 2), atol=1e-6)
    run = su.simulate(market, 500)
    assert (run.outcome, run.relapses, run.skipped > 0) == (su.Unsettled(12), (), True)
    assert run.totals["bad_in"].is_null().arg_true().to_list() == [0, 3, 5, 6]


@pytest.mark.parametrize("choice", [su.BestResponse(), su.WholeLoans(3)], ids=repr)
def test_no_decision_knows_a_label_before_it_is_due(choice):
    flipped = changed(PEOPLE, y=np.where(PEOPLE.periods == 5, -PEOPLE.y, PEOPLE.y))
    services = lenders([2, None], delay=2, audit=0.1)
    plays = [rounds(replay(people, services, choice), 9) for people in (PEOPLE, flipped)]
    same = [np.array_equal(a.scores, b.scores) and np.array_equal(a.usage, b.usage) for a, b in zip(*plays)]
    assert same == [True] * 8 + [False]


@pytest.mark.parametrize("choice", [su.BestResponse(), su.WholeLoans(3)], ids=repr)
def test_the_order_of_the_rows_changes_no_figure(choice):
    shuffled = changed(PEOPLE, np.random.default_rng(0).permutation(len(PEOPLE)))
    one, other = (su.simulate(replay(people, lenders([2, None]), choice)) for people in (PEOPLE, shuffled))
    assert one.history.equals(other.history)


@pytest.mark.parametrize("arrivals", [su.Replay(), None], ids=repr)
def test_a_row_of_weight_three_counts_as_three(arrivals):
    rng = np.random.default_rng(1)
    weights, group, amount = rng.choice([1, 3], 1500), rng.choice(["a", "b"], 1500), rng.uniform(1, 9, 1500)
    copies = np.arange(1500).repeat(weights)
    models = [su.LinearModel(w, 0.3) for w in np.eye(4)[:2]]
    services = [su.Service(su.Logistic(), su.Window(2), m, schedule=su.Schedule(first=99)) for m in models]
    services[1] = replace(services[1], delay=1)
    weighted, copied = (
        su.simulate(su.Market(people, services, arrivals=arrivals), 12)
        for people in (
            changed(PEOPLE, weights=weights, group=group, amount=amount),
            changed(PEOPLE, copies, group=group[copies], amount=amount[copies]),
        )
    )
    for frame in "history", "totals", "flows":
        np.testing.assert_allclose(
            *(getattr(run, frame).to_numpy().astype(float) for run in (weighted, copied))
        )
    tables = (run.summary.table.filter(pl.col("scope") != "yardstick") for run in (weighted, copied))
    np.testing.assert_allclose(*(table["mean"] for table in tables))


def test_records_count_the_window_and_the_applications_that_wait():
    run = su.simulate(replay(PEOPLE, lenders([3], delay=2, sees_everyone=True)))
    sizes = np.bincount(PEOPLE.periods)
    assert run.history["records"].to_list() == [sizes[max(0, t - 5) : t].sum() for t in range(12)]


def test_the_archive_grows_with_what_is_held_and_not_with_the_table():
    people = su.drifting(20_000, 2, periods=200)
    assert max(len(state.archive) for state in rounds(replay(people, lenders([2, 3])), 200)) < 2000


def test_a_fork_of_a_replay_is_not_disturbed():
    market = replay(PEOPLE, lenders([2, 3], start=su.Sample(5), keep_start=True))
    states, other = rounds(market, 12), replay(PEOPLE, lenders([1, None], delay=0), comeback=su.Comeback(1))
    for state, following in pairwise(states):
        su.step(other, su.step(other, state))
        np.testing.assert_array_equal(su.step(market, state).scores, following.scores)


def test_a_share_in_the_summary_is_of_all_the_later_applicants():
    market = replay(PEOPLE, lenders([2]))
    late_bad = (PEOPLE.periods >= 6) & (PEOPLE.y < 0)
    assert su.simulate(market).summary["bad_in"] == pytest.approx(usage(market)[late_bad].mean())


def test_what_is_published_merges_thin_periods_and_small_groups():
    sizes = [3, 0, 9, 40, 0, 40, 1, 50, 2]
    group = ["alone"] + ["few"] * 8 + ["some"] * 12 + ["most"] * 124
    origin = Origin(calendar=Calendar(date(2020, 11, 1), "month"))
    people = changed(PEOPLE, slice(145), periods=np.arange(9).repeat(sizes), group=group, origin=origin)
    run = su.simulate(replay(people, lenders([2])))
    totals = run.published().totals
    assert (totals["good_users"] + totals["bad_users"]).to_list() == [12, 40, 0, 40, 53]
    assert totals["date"][1] == date(2021, 2, 1) and totals["profit"].sum() == run.totals["profit"].sum()
    groups = run.published().summary.groups
    assert list(groups) == ["most", "some and small groups"]
    assert groups["some and small groups"]["bad_users"] is None


@pytest.mark.parametrize(
    ("market", "cause"),
    [
        (lambda: replay(su.noisy(), lenders([1])), "each user's period"),
        (lambda: replay(PEOPLE, lenders([1]), holdout=0.3), "no holdout"),
        (lambda: replay(PEOPLE, lenders([1], keep_start=True)), "no starting rows"),
        (lambda: changed(PEOPLE, periods=PEOPLE.periods - 1), "counted from 0"),
        (lambda: changed(PEOPLE, weights=PEOPLE.periods), "above 0"),
    ],
)
def test_mistakes_are_named(market, cause):
    with pytest.raises(su.InputError, match=cause):
        market()


def test_each_loans_own_stakes_set_its_cut_off_and_its_profit():
    rng, x, y, periods = np.random.default_rng(0), PEOPLE.x, PEOPLE.y, PEOPLE.periods
    gain, cost, amount = rng.uniform(0.05, 0.5, 1500), rng.uniform(0.3, 1, 1500), rng.uniform(1, 9, 1500)
    approved, profit = periods == 0, []
    for now in range(12):
        applied = periods == now
        if now:
            known = approved & (periods < now)
            model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x[known], y[known])
            chance = model.predict_proba(x)[:, 1]
            approved |= applied & (chance * gain > (1 - chance) * cost)
        profit.append((np.where(y > 0, gain, -cost) * amount)[approved & applied].sum())
    people = changed(PEOPLE, gain=gain, cost=cost, amount=amount)
    market = su.Market(people, lenders([None], delay=0, first=0), su.WholeLoans(), arrivals=su.Replay())
    np.testing.assert_allclose(su.simulate(market).totals["profit"], profit)


@pytest.mark.parametrize(
    "learner",
    [su.Logistic(), su.Estimator(LinearSVC()), su.Competitor(su.Logistic())],
    ids=["odds", "svm", "rival"],
)
def test_a_constant_column_of_stakes_gives_what_the_number_gives(learner):
    market = replay(PEOPLE, [replace(lender, learner=learner) for lender in lenders([2, None])])
    columns = replace(market, population=changed(PEOPLE, cost=np.full(1500, COST)), stakes=su.Stakes())
    assert su.simulate(columns).history.equals(su.simulate(market).history)


@pytest.mark.parametrize("infer", [0, 0.5])
@pytest.mark.parametrize("dated", [True, False])
def test_a_row_of_weight_n_is_n_rows(dated, infer):
    counts = np.random.default_rng(0).geometric(0.3, 1500)
    start = None if dated else su.Sample(10**6)
    services = lenders([2, None], infer=infer, start=start, keep_start=not dated)
    weighted, written_out = (
        su.simulate(su.Market(people, services, arrivals=su.Replay() if dated else None), 12).history
        for people in (changed(PEOPLE, weights=counts), changed(PEOPLE, np.arange(1500).repeat(counts)))
    )
    for figure in "profit", "bad_in", "records":
        np.testing.assert_allclose(weighted[figure], written_out[figure], rtol=1e-5)
