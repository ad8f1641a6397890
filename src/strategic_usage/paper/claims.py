"""An experiment is some markets, and claims whose expected values stand beside a way to measure them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome, ZeroLoss
from strategic_usage.run.run import Run

Runs = Mapping[str, Run]


@dataclass(frozen=True)
class Claim:
    """`measure` takes the experiment's runs. Numbers may be off by `within`; all else must be equal."""

    name: str
    expected: Any
    measure: Callable[[Runs], Any]
    within: float = 1e-9

    def holds(self, obtained: Any) -> bool:
        if obtained is None or isinstance(self.expected, str | bool | Outcome):
            return bool(obtained == self.expected)
        same_shape = np.shape(obtained) == np.shape(self.expected)
        return same_shape and bool(np.allclose(obtained, self.expected, rtol=0, atol=self.within))


@dataclass(frozen=True)
class Experiment:
    """Some markets, and what is claimed of them.

    Attributes:
        markets: Makes each named case; it is given Banknote if `needs_banknote`.
        rounds: How many to play, all of them.
        figures: For each figure, its rows of panels; a panel is a case and the arguments of `Run.plot`.
    """

    markets: Callable[[Population], dict[str, Market]]
    rounds: int
    claims: Sequence[Claim]
    needs_banknote: bool = False
    figures: Mapping[str, Sequence[Sequence[tuple[Any, ...]]]] = field(default_factory=dict)


def ends(case: str, expected: Outcome) -> Claim:
    return Claim(f"{case}: outcome", expected, lambda runs: runs[case].outcome)


def lasts(case: str) -> Claim:
    """Zero loss is proved, and every later round bears it out."""

    def measure(runs: Runs) -> bool:
        run = runs[case]
        return isinstance(run.outcome, ZeroLoss) and run.outcome.proved and not run.relapses

    return Claim(f"{case}: zero loss is reached and lasts", True, measure)


def at(case: str, round: int, what: str, expected: Any, measure: Callable[[Any], Any]) -> Claim:
    """A claim about one round's state."""
    return Claim(
        f"{case}: {what} in round {round}", expected, lambda runs: measure(list(runs[case].states())[round])
    )


def coefficients(state: Any) -> list[list[float]]:
    return [[*model.weights, model.bias] for model in state.models]


def usage(state: Any) -> Any:
    return state.usage.T
