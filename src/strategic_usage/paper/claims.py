"""An experiment is some markets, and claims whose expected values stand beside a way to measure them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome, ZeroLoss
from strategic_usage.engine.state import State
from strategic_usage.rules.users import BestResponse
from strategic_usage.run.run import Run

Runs = Mapping[str, Run]

# Where an expected value comes from.
PAPER = "the paper"
CORRECTED = "the paper, corrected"
AUTHORS = "the authors' output"
OURS = "our reference"


@dataclass(frozen=True)
class Claim:
    """`measure` takes the experiment's runs. Numbers may be off by `within`; all else must be equal."""

    name: str
    expected: Any
    source: str
    measure: Callable[[Runs], Any]
    within: float = 1e-9

    def holds(self, obtained: Any) -> bool:
        if obtained is None or isinstance(self.expected, str | bool | Outcome):
            return bool(obtained == self.expected)
        same_shape = np.shape(obtained) == np.shape(self.expected)
        return same_shape and bool(np.allclose(obtained, self.expected, rtol=0, atol=self.within))


class Panel(NamedTuple):
    """A `kind` of chart of one case."""

    case: str
    kind: str
    round: int | None = None


@dataclass(frozen=True)
class Experiment:
    """Some markets, and what is claimed of them. Claims and figures go by the keys of `TOPICS`.

    Attributes:
        markets: Makes each named case; it is given Banknote if `needs_banknote`.
        rounds: How many to play, all of them.
    """

    markets: Callable[[Population], dict[str, Market]]
    rounds: int
    claims: Mapping[str, Sequence[Claim]]
    figures: Mapping[str, Sequence[Panel]] = field(default_factory=dict)
    needs_banknote: bool = False


def ends(case: str, expected: Outcome, source: str) -> Claim:
    return Claim(f"{case}: outcome", expected, source, lambda runs: runs[case].outcome)


def lasts(case: str) -> Claim:
    """Zero loss is proved, and every later round bears it out."""

    def measure(runs: Runs) -> bool:
        run = runs[case]
        return isinstance(run.outcome, ZeroLoss) and run.outcome.proved and not run.relapses

    return Claim(f"{case}: zero loss is reached and lasts", True, PAPER, measure)


def settles(case: str) -> Claim:
    """If users move in turn, one zero-loss round proves nothing, as some have yet to respond."""

    def measure(runs: Runs) -> bool:
        run = runs[case]
        best = BestResponse().choose(
            run.state.scores, None, run.state.context(run.state.roster, run.state.chance())
        )
        late = run.totals["zero_loss"][run.rounds // 2 :]
        return bool(late.all() and np.allclose(run.state.usage, best.usage))

    return Claim(f"{case}: the second half is zero-loss, and nobody is left to move", True, PAPER, measure)


def at(case: str, round: int, what: str, expected: Any, source: str, of: Callable[[State], Any]) -> Claim:
    """A claim about one round's state."""

    def measure(runs: Runs) -> Any:
        return of(next(islice(runs[case].states(), round, None)))

    return Claim(f"{case}: {what} in round {round}", expected, source, measure)


def coefficients(state: Any) -> list[list[float]]:
    return [[*model.weights, model.bias] for model in state.models]


def usage(state: State) -> Any:
    return state.usage.T


def zero_loss(state: State) -> bool:
    return state.zero_loss
