import numpy as np

from strategic_usage.solvers.elementary import exp_negative


def test_the_exponential_agrees_with_numpy_to_the_last_digits():
    z = np.concatenate([np.geomspace(1e-20, 707, 3000), [0.0]])
    assert np.abs(np.array([exp_negative(value) for value in z]) / np.exp(-z) - 1).max() < 5e-16
    assert exp_negative(1e300) == exp_negative(np.inf) == 0
