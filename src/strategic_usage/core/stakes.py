"""What usage is worth to a service."""

import math
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError, check_number
from strategic_usage.core.population import Population

_LARGEST = 1e100  # Profits and odds then stay finite.


@dataclass(frozen=True)
class Stakes:
    """The gain from a unit of good usage, and the cost of a unit of bad usage."""

    gain: float = 1.0
    cost: float = 1.0

    def __post_init__(self) -> None:
        check_number("The gain", self.gain, 0, above=True)
        check_number("The cost", self.cost, 0, above=True)
        check_number("The cost over the gain", self.cost / self.gain, 1 / _LARGEST, _LARGEST)
        check_number("The larger of the gain and the cost", max(self.gain, self.cost), 0, _LARGEST)

    @classmethod
    def break_even(
        cls, population: Population, gain: float | None = None, cost: float | None = None
    ) -> "Stakes":
        """Fill in whichever is not given, so that approving everyone makes no profit and no loss."""
        if gain is not None and cost is not None:
            return cls(gain, cost)
        bad, good = np.bincount(population.y > 0, _exposure(population), minlength=2).tolist()
        if not (good and bad):
            raise InputError("No stakes break even when a class has no users or no amounts: give both.")
        if cost is not None:
            check_number("The cost", cost, 0, above=True)
            return cls(cost * bad / good, cost)
        gain = 1.0 if gain is None else gain
        return cls(gain, gain * good / bad)

    @property
    def log_odds(self) -> float:
        """The log-odds of being good above which a user is worth approving."""
        return math.log(self.cost / self.gain)


def _exposure(population: Population) -> Floats | None:
    """Each row's amount, times the users that it stands for."""
    amount, weights = population.amount, population.weights
    return amount if weights is None else weights if amount is None else amount * weights
