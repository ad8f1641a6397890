"""Deciding how a run ends, and whether that is proved."""

from functools import reduce
from operator import or_

import numpy as np

from strategic_usage.core.arrays import Floats, frozen
from strategic_usage.engine.outcomes import Cycle, FixedPoint, Outcome, Unsettled, ZeroLoss
from strategic_usage.engine.repeats import Repeats
from strategic_usage.engine.round import step
from strategic_usage.engine.state import State
from strategic_usage.engine.training import training_rows


class Referee:
    """Is shown every round in turn. `proved` is set once the rest of the run is certain."""

    def __init__(self) -> None:
        self.proved: Outcome | None = None
        self.period = 0  # Of the whole state, if a repeat gave the proof.
        self._zero_loss_since: int | None = None
        self._repeats: Repeats | None = None

    def see(self, state: State) -> None:
        market = state.market
        if self.proved or market.periods is not None:  # A history has no pattern that lasts.
            return
        if not state.zero_loss:
            self._zero_loss_since = None
        elif self._zero_loss_since is None:
            self._zero_loss_since = state.round
        if self._zero_loss_since is not None and _stays_zero_loss(state):
            self.proved, self._repeats = ZeroLoss(self._zero_loss_since), None
        elif state.random:
            self._repeats = None
        else:
            repeats = self._repeats = self._repeats or Repeats(state)
            repeats.see(state)
            if repeats.period and repeats.is_proof:
                if self._zero_loss_since is not None and self._zero_loss_since <= repeats.start:
                    self.proved = ZeroLoss(self._zero_loss_since)
                else:
                    self.proved = _pattern(state, repeats, proved=True)
                self.period, self._repeats = repeats.period, None

    def verdict(self, last: State) -> Outcome:
        """The proved outcome, or else the pattern that lasted to the end."""
        if self.proved:
            return self.proved
        rounds, repeats = last.round + 1, self._repeats
        repeating = repeats and repeats.period and rounds - repeats.start >= 2 * repeats.period
        # A zero-loss stretch shorter than a period is only part of a cycle.
        shortest = max(2, repeats.period if repeats and repeating else 0)
        if self._zero_loss_since is not None and rounds - self._zero_loss_since >= shortest:
            return ZeroLoss(self._zero_loss_since, proved=False)
        return _pattern(last, repeats, proved=False) if repeats and repeating else Unsettled(rounds)


def _stays_zero_loss(state: State) -> bool:
    """Whether every model would be kept for everyone remembered, on the way, or yet to be seen."""
    market, possible = state.market, state.choice.possible
    may_change = state.gate_carries or not all(part.settled for part in market.movers)
    if possible is None or may_change:
        return False
    counted, chance = state.roster.pick(state.returning), state.chance()
    reachable = (possible.T > 0) & counted  # Services × users.
    for j, (service, own) in enumerate(zip(market.services, state.services, strict=True)):
        users = counted if service.sees_everyone else reduce(or_, (reachable[k] for k in market.peers[j]))
        if service.audit:
            users = users | (counted & ~state.approved[:, j])
        rows = training_rows(service, own).seen.copy()
        if state.rows is None:
            rows |= users
        else:
            rows[state.rows[users]] = True
        for sighting in own.pending:
            rows[sighting.rows] = True
        if not service.learner.keeps(own.fit, frozen(rows), state.context(j, chance)):
            return False
    return True


def _pattern(state: State, repeats: Repeats, *, proved: bool) -> Outcome:
    """Scores and usage may repeat sooner than the state does, as in a frozen round robin."""
    tolerance, period = state.market.tolerance, repeats.period
    for divisor in (k for k in range(1, period) if period % k == 0):
        if not repeats.may_repeat_every(divisor, tolerance**0.5):
            continue
        scores, usage = _swings(divisor, state, period)
        slight = not proved and divisor == 1 and tolerance < scores < tolerance**0.5
        if slight or max(scores, usage) <= tolerance:
            period = divisor
            break
    return (
        FixedPoint(repeats.start, proved=proved)
        if period == 1
        else Cycle(repeats.start, period, proved=proved)
    )


def _swings(rounds: int, state: State, period: int) -> Floats:
    """Play one period on: how far do scores, and usage, differ between rounds this far apart?"""
    ranges: dict[int, tuple[Floats, Floats]] = {}
    for t in range(period):
        state = step(state.market, state) if t else state
        values = np.array([state.scores.T, state.usage.T])
        low, high = ranges.get(t % rounds, (values, values))
        ranges[t % rounds] = np.minimum(low, values), np.maximum(high, values)
    return np.max([(high - low).max(axis=(1, 2)) for low, high in ranges.values()], axis=0)
