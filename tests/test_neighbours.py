"""The examples from neighbouring papers give the values that their theory states."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import strategic_usage as su


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


@pytest.mark.parametrize("epsilon", [0, 0.3, 5])
def test_retraining_takes_a_performative_shift_out_of_the_bias(epsilon):
    people = su.noisy(500, seed=1)
    unmoved = LogisticRegression(tol=1e-10).fit(people.x, people.y)
    w, b = unmoved.coef_[0], unmoved.intercept_[0]
    model = example("performative_prediction")["stable_model"](people, epsilon)
    np.testing.assert_allclose([*model.weights, model.bias], [*w, b - epsilon * w @ w], atol=1e-4)


@pytest.mark.parametrize(
    ("shares", "points"),
    [
        ((0.5, 0.5, 0.5), [(0.533, 0.667), (0.533, 0.667)]),
        ((0.496, 0.511, 0.498), [(1, 1), (0.3, 0.5)]),
        ((0.501, 0.491, 0.494), [(0, 1), (0.8, 0.5)]),
    ],
)
def test_a_nudge_makes_learners_specialise(shares, points):
    np.testing.assert_allclose(example("participation_dynamics")["final_points"](shares), points, atol=5e-4)


def test_only_a_service_that_probes_gets_back_in():
    names = example("probing_service")
    assert not names["good_usage"](su.Logistic()).any()
    probing = names["good_usage"](names["Prober"]())
    assert not probing[:3].any()  # Its scores are −1, −0.5 and 0.
    assert probing[3:].all()
