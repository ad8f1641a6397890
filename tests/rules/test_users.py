import numpy as np
import oracle
import pytest
from helpers import rounds
from scipy.optimize import minimize

import strategic_usage as su


def _respond(scores, choice, y=None, seed=0):
    """Each service's score is one feature."""
    scores = np.asarray(scores, float)
    people = su.Population(scores, np.ones(len(scores)) if y is None else y)
    services = [su.Service(su.HardMargin(), start=su.LinearModel(row)) for row in np.eye(scores.shape[1])]
    return rounds(su.Market(people, services, choice), 1, seed)[0].usage


UTILITIES = {
    "capped": lambda s: s.clip(0, 1),
    "binary": lambda s: 1.0 * (s > 0),
    "linear": lambda s: s.clip(0),
}


@pytest.mark.parametrize("q", [1.3, 2, 3.5])
@pytest.mark.parametrize("utility", UTILITIES)
def test_no_optimiser_beats_the_closed_form(q, utility):
    scores = np.random.default_rng(0).normal(0.3, 0.8, (12, 3))
    for usage, worth in zip(
        _respond(scores, su.BestResponse(q, utility)), UTILITIES[utility](scores), strict=True
    ):

        def regret(a, worth=worth):
            return a.sum() ** q / q - a @ worth

        assert regret(usage) <= minimize(regret, np.ones(3), bounds=[(0, None)] * 3).fun + 1e-9


def test_many_users_respond_as_the_oracle_says():
    scores = np.random.default_rng(1).normal(0.5, 1, (2500, 4))
    np.testing.assert_allclose(
        _respond(scores, su.BestResponse(3)), oracle.best_response(oracle.capped_utility(scores), 3)
    )


def test_the_tolerance_decides_approvals_and_ties():
    usage = _respond(
        [[1e-6, 0], [2e-6, 0], [1 - 5e-7, 7], [0.5, 0.5 - 4e-7], [0.5, 0.5 - 6e-7]], su.BestResponse()
    )
    np.testing.assert_array_equal(usage, [[0, 0], [2e-6, 0], [0.5, 0.5], [0.25, 0.25], [0.5, 0]])


def test_usage_neither_underflows_nor_overflows():
    assert _respond([[1e-5]], su.BestResponse(q=1.001)) == 1e-300
    with pytest.raises(su.InputError, match="overflows"):
        _respond([[1e5]], su.BestResponse(q=1.001, utility="linear"))


def test_random_ties_go_whole_to_one_of_the_best_with_equal_chances():
    usage = _respond([[2, 0.5, 3, 1]] * 3000, su.BestResponse(ties="random"))
    assert ((usage > 0).sum(axis=1) == 1).all()
    np.testing.assert_allclose(usage.sum(axis=1), 1)
    np.testing.assert_allclose(usage.mean(axis=0), [1 / 3, 0, 1 / 3, 1 / 3], atol=0.03)


def test_accuracy_seekers_go_where_the_loss_is_least_even_if_declined():
    usage = _respond([[-0.5, -2], [-0.5, 2], [1, 3]], su.AccuracySeeking(), y=[1, -1, 1])
    np.testing.assert_array_equal(usage, [[1, 0], [1, 0], [0.5, 0.5]])
