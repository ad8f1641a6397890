"""Each generator follows the law that it states."""

import numpy as np
import pytest
from helpers import quadratic_program
from sklearn.linear_model import LogisticRegression

from strategic_usage.core.errors import InputError
from strategic_usage.data.generated import drifting, marketplace, noisy, separable

GENERATORS = [marketplace, separable, noisy, drifting]


def law(x, y):
    fit = LogisticRegression().fit(x, y, np.full(len(y), 1e6))
    return [*fit.intercept_, *fit.coef_[0]]


@pytest.mark.parametrize("margin", [0.05, 1.0])
def test_the_margin_is_kept_and_nearly_reached(margin):
    people = separable(600, 3, margin)
    w, _ = quadratic_program(people.x, people.y)
    assert margin <= 1 / np.linalg.norm(w) < margin + 0.03


def test_the_odds_of_noisy_users():
    people = noisy(20_000, 4, signal=3)
    np.testing.assert_allclose(law(people.x, people.y), [1, 1.5, 1.5, 1.5, 1.5], atol=0.1)


def test_the_odds_turn_with_the_periods():
    people = drifting(30_000, 3, periods=3, turn=np.pi / 2)
    for period, weights in enumerate([(2, 0), (0, 2), (-2, 0)]):
        rows = people.periods == period
        np.testing.assert_allclose(law(people.x[rows], people.y[rows]), [1, *weights, 0], atol=0.15)


@pytest.mark.parametrize("generate", GENERATORS)
def test_public_and_seeded(generate):
    first, again, other = (generate(50, seed=seed) for seed in (1, 1, 2))
    assert first.origin.public
    assert (first.x == again.x).all() and (first.y == again.y).all() and (first.x != other.x).any()


@pytest.mark.parametrize("generate", GENERATORS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"users": 5 * 10**9}, "above the limit"), ({"users": 1}, "at least"), ({"seed": -1}, "seed")],
)
def test_refused_at_once(generate, arguments, message):
    with pytest.raises(InputError, match=message):
        generate(**arguments)


@pytest.mark.parametrize("generate", [marketplace, separable, noisy])
def test_a_stream_is_the_same_users_dealt_evenly_and_at_random(generate):
    pool, stream = generate(600), generate(600, periods=4)
    assert (pool.x == stream.x).all() and (pool.y == stream.y).all()
    assert np.bincount(stream.periods).tolist() == [150] * 4
    np.testing.assert_allclose(np.bincount(stream.periods, stream.y) / 150, pool.y.mean(), atol=0.25)
    assert sorted(generate(20, periods=20).periods) == list(range(20))
    with pytest.raises(InputError, match="at most 20 periods"):
        generate(20, periods=21)
