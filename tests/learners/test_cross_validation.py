"""The choice of C, and a model's skill on held-out rows, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import strategic_usage as su
from strategic_usage.learners.cross_validation import (
    CANDIDATES,
    Trial,
    auc,
    choose_C,
    cross_validate,
    fit_rows,
    measure_skill,
)


@pytest.mark.parametrize(("features", "signal"), [(60, 1.0), (40, 3.0), (3, 6.0)])
def test_the_chosen_C_is_near_the_best_on_fresh_users(features, signal):
    people = su.noisy(5400, features, signal)
    x, y = people.x[:400], people.y[:400]
    losses = {
        C: log_loss(
            people.y[400:], LogisticRegression().fit(x, y, np.full(400, C)).predict_proba(people.x[400:])
        )
        for C in CANDIDATES
    }
    assert losses[choose_C(su.Population(x, y))] < 1.03 * min(losses.values())


def test_the_order_of_the_rows_does_not_matter():
    people, rng = su.noisy(300, 8), np.random.default_rng(0)
    weights, order = rng.integers(1, 4, 300), rng.permutation(300)
    one = cross_validate(su.Population(people.x, people.y, weights=weights))
    other = cross_validate(su.Population(people.x[order], people.y[order], weights=weights[order]))
    assert other.auc == pytest.approx(one.auc, abs=1e-4) and list(other.columns) == list(one.columns)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_of_counts_gets_the_C_and_the_model_of_its_rows_written_out(seed):
    people, counts = su.noisy(120, 8, 1.0, seed=seed), np.random.default_rng(seed).integers(1, 9, 120)
    rows = np.arange(120).repeat(counts)
    both = su.Population(people.x, people.y, weights=counts), su.Population(people.x[rows], people.y[rows])
    assert choose_C(both[0]) == choose_C(both[1])
    np.testing.assert_allclose(*(fit_rows(one, np.arange(len(one)), 0.1).weights for one in both), atol=1e-5)


def test_heavy_rows_are_no_signal():
    people = su.noisy(300, 30, signal=0)
    assert not cross_validate(su.Population(people.x, people.y, weights=np.full(300, 20))).signal


def test_copies_of_a_customer_are_no_signal():
    people, copies = su.noisy(150, 30, signal=0), np.arange(150).repeat(10)
    x, y = people.x[copies], people.y[copies]
    assert cross_validate(su.Population(x, y)).signal
    known = su.Population(x, y, identities=copies)
    assert not cross_validate(known).signal and choose_C(known) <= 0.003


def test_rows_count_by_their_weights():
    x = np.random.default_rng(0).standard_normal((600, 2))
    heavy = np.arange(600) < 200
    people = su.Population(x, np.where(heavy, x[:, 0], x[:, 1]) > 0, weights=np.where(heavy, 1000, 1))
    skill = cross_validate(people)
    assert skill.auc > 0.98 and list(skill.columns) == ["x1"]


def test_shuffling_the_only_useful_column_loses_all_skill_though_one_class_is_rare():
    x = np.random.default_rng(0).standard_normal((60_000, 2))
    people, model = su.Population(x, x[:, 0] > -1.6), su.LinearModel([1, 0])
    skill = measure_skill(people, [Trial(model, np.arange(len(x)))])
    assert skill.auc == pytest.approx(1) and skill.columns == {"x1": pytest.approx(0.5, abs=0.03)}


def test_the_later_half_of_a_history_is_not_read():
    people = su.drifting(1000, periods=10)
    late, coin = people.periods >= 5, np.random.default_rng(0).choice([-1, 1], 1000)

    def chosen(noise):
        return choose_C(su.Population(people.x, np.where(noise, coin, people.y), periods=people.periods))

    assert chosen(late) == choose_C(people) > chosen(~late)


def test_too_few_of_a_class_leave_C_at_1():
    people = su.Population(su.noisy(50).x, np.arange(50) > 3)
    assert choose_C(people) == 1 and cross_validate(people) is None


def test_auc_with_ties_and_weights():
    rng = np.random.default_rng(0)
    y, scores, weights = rng.choice([-1.0, 1.0], 200), rng.integers(5, size=200), rng.random(200)
    assert auc(y, scores, weights) == pytest.approx(roc_auc_score(y, scores, sample_weight=weights))


def test_auc_within_periods_pools_each_periods_pairs():
    rng = np.random.default_rng(0)
    y, scores, periods = (
        rng.choice([-1.0, 1.0], 200),
        rng.integers(5, size=200),
        2 * rng.integers(4, size=200),
    )
    weights = rng.random(200)
    pairs = np.outer(weights * (y > 0), weights * (y < 0)) * (periods[:, None] == periods)
    wins = (1 + np.sign(scores[:, None] - scores)) / 2
    assert auc(y, scores, weights, periods) == pytest.approx(np.average(wins, weights=pairs))
    assert np.isnan(auc(y, scores, within=np.arange(200)))


def test_a_column_that_only_tells_the_period_is_no_signal():
    periods, chances = np.arange(2000) % 10, np.random.default_rng(0).random(2000)
    people = su.Population(periods, chances < periods / 10, periods=periods)
    assert measure_skill(people, [Trial(su.LinearModel([1]), np.arange(2000))]).auc == 0.5
