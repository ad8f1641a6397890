import numpy as np
import pytest
from helpers import five_points, noisy, rounds, separable

import strategic_usage as su

EXPECTED = {
    su.Discount(0): lambda past: past[-1],
    su.Discount(2): lambda past: sum(usage * (2 / 3) ** age / 3 for age, usage in enumerate(past[::-1])),
    su.Window(1): lambda past: past[-1],
    su.Window(3): lambda past: np.mean(past[-3:], axis=0),
    su.Everything(): lambda past: np.mean(past, axis=0),
}


@pytest.mark.parametrize("memory", EXPECTED, ids=repr)
@pytest.mark.parametrize("learner", [su.Logistic(), su.HardMargin()], ids=["weighted", "unweighted"])
def test_memories_hold_what_their_formulas_say(memory, learner):
    people = noisy(0) if learner.weighted else separable(3, 100)
    states = rounds(su.Market(people, [su.Service(learner, memory)] * 3), 9)
    for t in range(1, 9):
        expected = EXPECTED[memory]([state.usage for state in states[:t]])
        for own, weights in zip(states[t].services, expected.T, strict=True):
            np.testing.assert_array_equal(own.held.seen, weights > 0)
            if learner.weighted:
                np.testing.assert_allclose(own.held.weights, weights, rtol=1e-12)


def test_decay_forgets_nobody():
    state = rounds(su.Market(noisy(0, 60), [su.Service(su.Logistic(), su.Discount(1e-100))] * 2), 12)[-1]
    held = state.services[0].held
    assert held.weights[held.seen].min() == 1e-300


@pytest.mark.parametrize("learner", [su.Logistic(), su.HardMargin(select="least-change")])
def test_support_only_needs_a_least_norm_hard_margin(learner):
    with pytest.raises(su.InputError, match="least-norm"):
        su.Service(learner, su.SupportOnly())


def test_support_only_holds_its_users_until_the_next_chance_to_retrain():
    states = rounds(five_points(su.SupportOnly(), schedule=su.Schedule(3, 2)), 4)
    assert [state.records[0] for state in states] == [0, 3, 3, 2]
