import numpy as np
import pytest
from helpers import noisy, rounds
from scipy.special import expit

import strategic_usage as su
from strategic_usage.solvers.trees import fit_forest, forest_scores


def _grown(x, slopes, curvatures, depth):
    """Each row's leaf value, by trying every split."""

    def worth(side):
        return slopes[side].sum() ** 2 / (curvatures[side].sum() + 1)

    sides = [column <= value for column in x.T for value in np.unique(column)] if depth else []
    sides = [left for left in sides if min(curvatures[left].sum(), curvatures[~left].sum()) >= 2]
    left = max(sides, key=lambda left: worth(left) + worth(~left), default=None)
    leaves = np.full(len(x), -0.1 * slopes.sum() / (curvatures.sum() + 1))
    if left is not None and worth(left) + worth(~left) > worth(...):
        for side in left, ~left:
            leaves[side] = _grown(x[side], slopes[side], curvatures[side], depth - 1)
    return leaves


@pytest.mark.parametrize(("seed", "depth"), [(0, 1), (1, 3), (2, 4)])
def test_the_trees_are_those_that_trying_every_split_gives(seed, depth):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.integers(6, size=(500, 3)), rng.random(500) < 0.02, np.ones(500)])
    people = su.Population(x, (x[:, 0] - 2) * (x[:, 1] - 3) + 5 * x[:, 3] + rng.logistic(size=500) > 0)
    rows = np.flatnonzero(rng.random(500) < 0.8)
    good, weights = people.y[rows] > 0, rng.uniform(0.1, 3, len(rows))
    expected = np.full(len(rows), np.log(weights[good].sum() / weights[~good].sum()))
    for _ in range(8):
        p = expit(expected)
        expected += _grown(x[rows], weights * (p - good), weights * p * (1 - p), depth)
    forest = fit_forest(people.x, rows, people.y[rows], weights, 8, depth)
    np.testing.assert_allclose(forest_scores(forest, people.x)[rows], expected, atol=1e-10)


def _scores(x, y, weights=None):
    x, weights = su.Population(x, y > 0).x, np.ones(len(y)) if weights is None else weights
    return forest_scores(fit_forest(x, np.arange(len(y)), y, weights, 40, 3), x)


def test_a_small_bad_tail_is_declined():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(60_000, 1))
    tail = x[:, 0] > np.quantile(x, 0.99)
    approved = _scores(x, np.where(rng.random(len(x)) < np.where(tail, 0.9, 0.05), -1.0, 1.0)) > 0
    assert approved[tail].mean() < 0.25 and approved[~tail].mean() > 0.995


def test_the_order_of_the_rows_changes_nothing():
    rng = np.random.default_rng(0)
    x, order = np.column_stack([np.arange(6000) % 2, rng.standard_normal(6000)]), rng.permutation(6000)
    y = np.sign(4 * x[:, 0] - 2 + x[:, 1] + rng.logistic(size=6000))
    scores = _scores(x, y)
    np.testing.assert_allclose(_scores(x[order], y[order]), scores[order], atol=1e-9)
    assert scores[1::2].mean() > 1 > -1 > scores[::2].mean()


def test_a_weight_is_copies_and_a_soft_label_is_two_rows():
    people, rng = noisy(0, 510), np.random.default_rng(0)
    good, bad = rng.multinomial(rng.integers(1, 5, 510), [0.6, 0.4]).T * [
        people.x[:, 0] > -1,
        np.ones(510, int),
    ]
    bad[good == 0] += 1
    rows = np.r_[np.arange(510).repeat(good), np.arange(510).repeat(bad)]
    written_out = _scores(people.x[rows], np.repeat([1.0, -1.0], [good.sum(), bad.sum()]))
    counted = _scores(people.x, (good - bad) / (good + bad), 1.0 * (good + bad))
    np.testing.assert_allclose(counted[rows], written_out, atol=1e-9)


@pytest.mark.parametrize("learner", [su.BoostedTrees(10), su.Logistic()])
def test_a_market_of_counts_plays_as_its_rows_written_out(learner):
    counts = np.random.default_rng(0).integers(1, 9, 400)
    counted, rows = noisy(0, weights=counts), np.arange(400).repeat(counts)
    services = [su.Service(learner, start=su.LinearModel(w), infer=0.3) for w in np.eye(4)[:2]]
    ours, written_out = (
        rounds(su.Market(people, services), 4)[-1].scores
        for people in (counted, su.Population(counted.x[rows], counted.y[rows]))
    )
    np.testing.assert_allclose(ours[rows], written_out, atol=1e-5)


def test_the_stakes_move_the_cut_off():
    service = su.Service(su.BoostedTrees(), start=su.Rows(range(400)))
    even, dear = (next(su.play(su.Market(noisy(0), [service], stakes=su.Stakes(1, c)))) for c in (1, 5))
    np.testing.assert_allclose(dear.scores, even.scores - np.log(5), atol=1e-12)


def test_it_conforms():
    su.testing.check_learner(su.BoostedTrees(5), noisy(0))


@pytest.mark.parametrize("wrong", [{"trees": 0}, {"trees": 10**9}, {"depth": 9}, {"depth": 1.5}])
def test_impossible_sizes_are_refused(wrong):
    with pytest.raises(su.InputError, match="must be"):
        su.BoostedTrees(**wrong)
