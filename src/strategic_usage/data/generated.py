"""Populations that need no file."""

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.core.limits import MOST_FEATURE_CELLS, MOST_PERIODS, check_cells, check_free_memory
from strategic_usage.core.origin import Origin
from strategic_usage.core.population import Population

_WORKING_COLUMNS = 8  # Labels, draws and the like, held beside the features while they are made.


def marketplace(users: int = 400, seed: int = 0, *, periods: int | None = None) -> Population:
    """Honest sellers with ordinary prices and delivery times, ringed by three kinds of scammer.

    `periods` makes them a stream, as in `separable`.

    >>> marketplace(100)
    Population(100 users: 60 good, 40 bad; 2 features)
    """
    rng = _generator(users, 2, seed, fewest=4)
    good = np.arange(users) < 0.6 * users
    kinds = rng.integers(3, size=users) * 2 * np.pi / 3 + 1.5
    angle = np.where(good, rng.uniform(0, 2 * np.pi, users), kinds + rng.normal(0, 0.45, users))
    radius = np.where(good, np.sqrt(rng.uniform(0, 1, users)), rng.uniform(1.1, 2.1, users))
    x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    names = ("price against the usual", "delivery time against the usual")
    return _population(x, good, seed, _dealt(users, periods, rng), ("sellers", "scammers"), names)


def separable(
    users: int = 100, features: int = 2, margin: float = 0.1, seed: int = 0, *, periods: int | None = None
) -> Population:
    """Users whom a plane through 0 splits into a good half and a bad half.

    Features are standard normal, and the plane is drawn at random. Each user is then moved to their
    class's side, and `margin` further from the plane, so the gap between the classes is twice that.
    With `periods` they are a stream of fresh users for a `Replay`, an equal number in each period.

    >>> separable(40, features=3, margin=0.5)
    Population(40 users: 20 good, 20 bad; 3 features)
    >>> np.bincount(separable(40, periods=4).periods).tolist()
    [10, 10, 10, 10]
    """
    check_number("margin", margin, 0, above=True)
    rng = _generator(users, features, seed)
    normal = rng.standard_normal(features)
    normal /= np.linalg.norm(normal)
    x = rng.standard_normal((users, features))
    good = np.arange(users) % 2 == 0
    height = x @ normal
    x += np.outer(np.where(good, 1, -1) * (np.abs(height) + margin) - height, normal)
    return _population(x, good, seed, _dealt(users, periods, rng))


def noisy(
    users: int = 1000, features: int = 4, signal: float = 2.0, seed: int = 0, *, periods: int | None = None
) -> Population:
    """Users whose features tell only their odds of being good, so that no model is right about all.

    Features are standard normal, and the log-odds are 1 + `signal` × their sum / √`features`.
    At a `signal` of 0 the features say nothing. `periods` makes them a stream, as in `separable`.

    >>> noisy(500, features=3).x.shape
    (500, 3)
    """
    check_number("signal", signal, 0)
    rng = _generator(users, features, seed)
    x = rng.standard_normal((users, features))
    log_odds = 1 + signal * x.sum(axis=1) / np.sqrt(features)
    return _population(x, log_odds + rng.logistic(size=users) > 0, seed, _dealt(users, periods, rng))


def drifting(
    users: int = 10_000, features: int = 6, periods: int = 24, turn: float = 0.05, seed: int = 0
) -> Population:
    """A history for a `Replay`, in which what makes a user good turns by `turn` radians a period.

    Features are standard normal, and each user applies in a random period t. The log-odds of being
    good are 1 + 2·(x₁·cos(`turn`·t) + x₂·sin(`turn`·t)). The other features are noise.

    >>> int(drifting(500, periods=12).periods.max())
    11
    """
    check_count("The number of features", features, 2)
    _check_periods(periods, MOST_PERIODS)
    check_number("turn", turn, -np.pi, np.pi)
    rng = _generator(users, features, seed)
    x, when = rng.standard_normal((users, features)), rng.integers(periods, size=users)
    log_odds = 1 + 2 * (x[:, 0] * np.cos(turn * when) + x[:, 1] * np.sin(turn * when))
    return _population(x, log_odds + rng.logistic(size=users) > 0, seed, when)


def _generator(users: int, features: int, seed: int, fewest: int = 2) -> np.random.Generator:
    """The source of a population's random numbers, once its size is known to be within the limits."""
    check_count("The number of users", users, fewest)
    check_count("The number of features", features, 1)
    check_count("The seed", seed, 0)
    check_cells("Users × features", int(users) * int(features), MOST_FEATURE_CELLS)
    check_free_memory(f"Generating {users:,} users", 8.0 * users * (2 * features + _WORKING_COLUMNS))
    return np.random.default_rng(seed)


def _check_periods(periods: int, most: int) -> None:
    check_count("The number of periods", periods, 1)
    if periods > most:
        raise InputError(f"There can be at most {most:,} periods, not {periods:,}.")


def _dealt(users: int, periods: int | None, rng: np.random.Generator) -> Indices | None:
    """Each user's period. It is drawn last, so the users are the same with periods as without."""
    if periods is None:
        return None
    _check_periods(periods, min(users, MOST_PERIODS))
    return rng.permutation(users) * periods // users


def _population(
    x: Floats,
    good: Mask,
    seed: int,
    periods: Indices | None,
    classes: tuple[str, str] = ("good", "bad"),
    names: tuple[str, ...] | None = None,
) -> Population:
    counts = f"{good.sum():,} {classes[0]} and {(~good).sum():,} {classes[1]}"
    note = f"Generated {len(x):,} users with seed {seed}: {counts}."
    return Population(x, good, periods=periods, feature_names=names, notes=[note], origin=Origin(public=True))
