"""How a claim is stated: an expected value and its source, beside a way to measure it on some runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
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
PROVED = "our proof"

_EXACT = 1e-9


@dataclass(frozen=True)
class Claim:
    """What `measure` should find in an experiment's runs: numbers to `within`, and all else exactly."""

    name: str
    expected: Any
    source: str
    measure: Callable[[Runs], Any]
    within: float = _EXACT

    def holds(self, obtained: Any) -> bool:
        if obtained is None or isinstance(self.expected, str | bool | Outcome):
            return bool(obtained == self.expected)
        same_shape = np.shape(obtained) == np.shape(self.expected)
        return same_shape and bool(np.allclose(obtained, self.expected, rtol=0, atol=self.within))


class Panel(NamedTuple):
    """One chart in a figure: of a `kind`, for one case, and perhaps for one round."""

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


def of_run(
    case: str, what: str, expected: Any, source: str, measure: Callable[[Run], Any], within: float = _EXACT
) -> Claim:
    """Claim what `measure` finds in one case's run."""
    return Claim(f"{case}: {what}", expected, source, lambda runs: measure(runs[case]), within)


def ends(case: str, expected: Outcome, source: str) -> Claim:
    """Claim a run's outcome."""
    return of_run(case, "outcome", expected, source, lambda run: run.outcome)


def lasts(case: str) -> Claim:
    """Claim that zero loss is proved, and that every later round bears it out."""

    def measure(run: Run) -> bool:
        return isinstance(run.outcome, ZeroLoss) and run.outcome.proved and not run.relapses

    return of_run(case, "zero loss is reached and lasts", True, PAPER, measure)


def settles(case: str) -> Claim:
    """Claim zero loss for users who move in turn. One such round proves nothing: some have yet to respond."""

    def measure(run: Run) -> bool:
        last, late = run.state, run.totals["zero_loss"][run.rounds // 2 :]
        best = BestResponse().choose(last.scores, None, last.context(last.roster, last.chance()))
        return bool(late.all() and np.allclose(last.usage, best.usage))

    return of_run(case, "the second half is zero-loss, and nobody is left to move", True, PAPER, measure)


def at(case: str, round: int, what: str, expected: Any, source: str, of: Callable[[State], Any]) -> Claim:
    """Claim a value `of` one round's state."""

    def measure(run: Run) -> Any:
        return of(next(islice(run.states(), round, None)))

    return of_run(case, f"{what} in round {round}", expected, source, measure)


class Course(NamedTuple):
    """A run's scores and usage, from which statements are judged without the engine's own verdicts.

    `scores` and `usage` are rounds × users × services, and `y` is users × 1.
    """

    scores: Floats
    usage: Floats
    y: Floats
    market: Market

    @property
    def seen_before(self) -> Mask:
        used = self.usage > 0
        return np.greater(np.cumsum(used, axis=0), used)

    @property
    def has_loss(self) -> Mask:
        return self.y * self.scores < 1 - self.market.tolerance

    @property
    def approved(self) -> Mask:
        return self.scores > self.market.tolerance

    @property
    def zero_loss(self) -> Mask:
        """Whether each round is zero-loss, by Definition 2."""
        wrong = (self.has_loss & (self.usage > 0)) | (self.approved & (self.y < 0))
        return np.count_nonzero(wrong, axis=(1, 2)) == 0

    @property
    def pairs(self) -> int:
        """The number of users times the number of services."""
        return self.usage[0].size


_COURSES: WeakKeyDictionary[Run, Course] = WeakKeyDictionary()


def course(run: Run) -> Course:
    if run not in _COURSES:
        scores, usage = map(np.array, zip(*((s.scores, s.usage) for s in run.states()), strict=True))
        _COURSES[run] = Course(scores, usage, run.market.population.y[:, None], run.market)
    return _COURSES[run]


def everywhere(name: str, holds: Callable[[Course], Any], markets: int, source: str) -> Claim:
    """Claim that a statement holds in each of an experiment's markets."""

    def measure(runs: Runs) -> int:
        return sum(bool(holds(course(run))) for run in runs.values())

    return Claim(f"{name}: markets of {markets} in which it holds", markets, source, measure)
