"""Populations that need no file."""

import numpy as np

from strategic_usage.core.errors import check_count
from strategic_usage.core.population import Population


def marketplace(users: int = 400, seed: int = 0) -> Population:
    """Honest sellers with ordinary prices and delivery times, ringed by three kinds of scammer."""
    check_count("The number of users", users, 4)
    rng = np.random.default_rng(seed)
    good = np.arange(users) < 0.6 * users
    kinds = rng.integers(3, size=users) * 2 * np.pi / 3 + 1.5
    angle = np.where(good, rng.uniform(0, 2 * np.pi, users), kinds + rng.normal(0, 0.45, users))
    radius = np.where(good, np.sqrt(rng.uniform(0, 1, users)), rng.uniform(1.1, 2.1, users))
    x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    note = (
        f"Generated {users:,} users with seed {seed}: {good.sum():,} sellers and {(~good).sum():,} scammers."
    )
    return Population(
        x, good, feature_names=("price against the usual", "delivery time against the usual"), notes=[note]
    )
