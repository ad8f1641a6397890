"""What usage is worth to a service."""

import math
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError, check_number
from strategic_usage.core.population import Population

_LARGEST = 1e100  # Profits and odds then stay finite.


@dataclass(frozen=True)
class Stakes:
    """The gain from a unit of good usage, and the cost of a unit of bad usage.

    They multiply each user's amount, and each user's own gain and cost, where the population has those.
    """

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
        """Fill in whichever is not given, so that approving everyone makes no profit and no loss.

        One that the population has for each user counts as given.
        """
        gain = 1.0 if gain is None and population.gain is not None else gain
        cost = 1.0 if cost is None and population.cost is not None else cost
        if gain is not None and cost is not None:
            return cls(gain, cost)
        bad, good = np.bincount(population.y > 0, np.abs(cls().values(population)), minlength=2).tolist()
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

    def typical(self, population: Population) -> "Stakes":
        """These stakes on a user whose own gain and cost are the population's medians."""
        if population.gain is None and population.cost is None:
            return self
        gain, cost = population.typical_stakes
        return Stakes(self.gain * gain, self.cost * cost)

    def values(self, population: Population, rows: Indices | slice = slice(None)) -> Floats:
        """The profit on a unit of usage by each of these rows, counting all the users that it stands for."""
        values = np.where(population.y[rows] > 0, float(self.gain), -float(self.cost))
        for factor in population.at_stake, population.weights:
            if factor is not None:
                values *= factor[rows]
        return values
