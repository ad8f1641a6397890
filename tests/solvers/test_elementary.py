import numba
import numpy as np

from strategic_usage.solvers.kernels import exp_negative


def test_the_exponential_agrees_with_numpy_to_the_last_digits():
    compiled = numba.njit(lambda z: exp_negative(z))
    z = np.concatenate([np.geomspace(1e-20, 707, 3000), [0.0]])
    errors = np.abs(np.array([compiled(value) for value in z]) / np.exp(-z) - 1)
    assert (errors < 5e-16 + np.spacing(z)).all()  # The last digit of z alone moves e^(−z) by its spacing.
    assert compiled(1e300) == compiled(np.inf) == 0
