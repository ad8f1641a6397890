"""Whether the features predict the label at all. Advice on noise is worse than none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strategic_usage.core.errors import InputError, NotSeparableError, TooCloseError
from strategic_usage.engine.market import Market, Service
from strategic_usage.engine.round import fully_informed, play
from strategic_usage.engine.state import State
from strategic_usage.learners.logistic import Logistic
from strategic_usage.run.figures import yardstick_figures
from strategic_usage.study.intervals import Interval, interval

_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Signal:
    """The yardstick on newcomers: its mean AUC, the AUC that chance can reach, and its profit per user."""

    auc: float
    chance: float
    profit: Interval

    @property
    def found(self) -> bool:
        return self.auc > self.chance


def measure_signal(market: Market, seeds: Sequence[int]) -> Signal:
    try:
        return _measure(market, seeds)
    except (NotSeparableError, TooCloseError):
        # Pure noise cannot be separated either, and that is the more useful thing to say.
        signal = _measure(replace(market, services=[Service(Logistic())], pools=()), seeds)
        if signal.found:
            raise
        return signal


def _measure(market: Market, seeds: Sequence[int]) -> Signal:
    aucs, profits = [], []
    for seed in seeds:
        informed = fully_informed(next(play(market, seed)))
        auc, chance = _auc(informed)
        aucs.append(auc)
        profits.append(yardstick_figures(informed)["newcomer_profit_per_user"][0])
    return Signal(float(np.mean(aucs)), chance, interval(np.array(profits)))


def _auc(state: State) -> tuple[float, float]:
    """The chance that a good newcomer outscores a bad one, and the most that luck gives.

    All seeds split the same rows, so more of them do not average a fluke in the data away. The bar is
    therefore the Mann–Whitney error of one set of newcomers, not an interval over seeds.
    """
    y, scores, new = state.market.population.y, state.scores[:, 0], ~state.returning
    good, bad = scores[new & (y > 0)], np.sort(scores[new & (y < 0)])
    if not (pairs := len(good) * len(bad)):
        raise InputError("Advice needs both good and bad newcomers: bring more rows, or raise the holdout.")
    wins = (bad.searchsorted(good, "left") + bad.searchsorted(good, "right")).sum() / 2
    return wins / pairs, 0.5 + _STANDARD_ERRORS * ((len(good) + len(bad) + 1) / (12 * pairs)) ** 0.5
