"""The paper's lemmas and its theorem, checked on random markets from the usage and scores alone."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.paper import markets
from strategic_usage.paper.claims import PAPER, Claim, Experiment, Panel, Runs
from strategic_usage.run.run import Run

MARKETS = 40


class Course(NamedTuple):
    """A whole run. `scores` and `usage` are rounds × users × services, and `y` is users × 1."""

    scores: Floats
    usage: Floats
    y: Floats
    q: float
    tolerance: float

    @property
    def seen_before(self) -> Mask:
        used = self.usage > 0
        return np.greater(np.cumsum(used, axis=0), used)

    @property
    def has_loss(self) -> Mask:
        return self.y * self.scores < 1 - self.tolerance

    @property
    def approved(self) -> Mask:
        return self.scores > self.tolerance

    @property
    def zero_loss(self) -> Mask:
        """Definition 2, for each round."""
        wrong = (self.has_loss & (self.usage > 0)) | (self.approved & (self.y < 0))
        return np.count_nonzero(wrong, axis=(1, 2)) == 0

    @property
    def pairs(self) -> int:
        """n·m."""
        return self.usage[0].size


_COURSES: WeakKeyDictionary[Run, Course] = WeakKeyDictionary()


def _course(run: Run) -> Course:
    if run not in _COURSES:
        market = run.market
        scores, usage = map(np.array, zip(*((s.scores, s.usage) for s in run.states()), strict=True))
        assert market.choice.valuation
        y = market.population.y[:, None]
        _COURSES[run] = Course(scores, usage, y, market.choice.valuation.q, market.tolerance)
    return _COURSES[run]


def _lemma_2(run: Course) -> Any:
    return not (run.seen_before & run.has_loss).any()


def _proposition_3(run: Course) -> Any:
    return run.zero_loss.any() and run.zero_loss[run.zero_loss.argmax() :].all()


def _lemma_4(run: Course) -> Any:
    nobody_new = ~((run.usage > 0) & ~run.seen_before).any(axis=(1, 2))
    return nobody_new.any() and run.zero_loss[nobody_new].all()


def _theorem_5(run: Course) -> Any:
    return run.zero_loss[run.pairs] and run.zero_loss[run.pairs :].all()


def _lemma_7(run: Course) -> Any:
    utility = np.where(run.approved, np.minimum(run.scores, 1), 0)
    top, slack = utility.max(axis=2), 3 * run.tolerance
    worse = utility < top[..., None] - slack
    return (
        np.allclose(run.usage.sum(axis=2), top ** (1 / (run.q - 1)), 0, slack) and not run.usage[worse].any()
    )


def _corollary_8(run: Course) -> Any:
    return not run.usage[~run.approved].any()


def _everywhere(name: str, holds: Callable[[Course], Any]) -> list[Claim]:
    def measure(runs: Runs) -> int:
        return sum(bool(holds(_course(run))) for run in runs.values())

    return [Claim(f"{name}: markets of {MARKETS} in which it holds", MARKETS, PAPER, measure)]


def rounds_needed(runs: Runs) -> list[dict[str, int | None]]:
    """For each market, n·m and its first zero-loss round."""
    courses = map(_course, runs.values())
    return [
        {"pairs": c.pairs, "rounds": int(c.zero_loss.argmax()) if c.zero_loss.any() else None}
        for c in courses
    ]


EXPERIMENTS = {
    "random-markets": Experiment(
        lambda _: {f"seed {seed}": markets.random_market(seed) for seed in range(MARKETS)},
        rounds=markets.MOST_RANDOM_USERS * markets.MOST_RANDOM_SERVICES + 2,
        claims={
            "lemma-2": _everywhere("Lemma 2", _lemma_2),
            "proposition-3": _everywhere("Proposition 3", _proposition_3),
            "lemma-4": _everywhere("Lemma 4", _lemma_4),
            "theorem-5": _everywhere("Theorem 5", _theorem_5),
            "lemma-7": _everywhere("Lemma 7", _lemma_7),
            "corollary-8": _everywhere("Corollary 8", _corollary_8),
        },
        figures={"theorem-5": [Panel("all", "bound")]},
    )
}
