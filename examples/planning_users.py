"""A bad user who plans: before each round it tries every plan for the rounds ahead, and follows the best.

A move is the services that it may use in one round. Everyone else responds as in the paper.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Move(su.Users):
    user: int
    services: tuple

    def choose(self, scores, last, context):
        scores = scores.copy(order="F")
        scores[self.user, np.setdiff1d(range(scores.shape[1]), self.services)] = -1
        return su.BestResponse(utility="binary").choose(scores, None, context)


@dataclass(frozen=True)
class Planner(su.Users):
    user: int  # The row of the one who plans.
    horizon: int = 3  # How many rounds it looks at, this one included.
    rounds: int = 10**6  # When the market ends.

    def choose(self, scores, last, context):
        ahead = min(self.horizon, self.rounds - context.round) - 1
        choices = [move.choose(scores, None, context) for move in self.moves(scores.shape[1])]
        best = max(choices, key=lambda choice: self.value(context.state_after(choice), ahead))
        return su.Choice(best.usage)

    def value(self, state, ahead):
        """Its usage in this round and, at best, in those ahead. Sooner is slightly better."""
        markets = [replace(state.market, choice=move) for move in self.moves(len(state.fits)) if ahead > 0]
        later = max((self.value(su.step(market, state), ahead - 1) for market in markets), default=0)
        return state.usage[self.user].sum() + (1 - 1e-9) * later

    def moves(self, services):
        return [
            Move(self.user, some) for k in range(services + 1) for some in combinations(range(services), k)
        ]


def make_market(seed, memory, plans):
    """Three services that all begin by approving the one bad user, who is row 0."""
    services = [su.Service(su.HardMargin(), memory, su.LinearModel([0], 1))] * 3
    users = Planner(0, horizon=2) if plans else su.BestResponse(utility="binary")
    return su.Market(su.Population([-1, 1], [-1, 1]), services, users)


if __name__ == "__main__":
    for plans in False, True:
        run = su.simulate(make_market(0, su.Everything(), plans), rounds=5, stop_early=False)
        print("With a plan:" if plans else "Without one:", run.totals["bad_usage"].to_list())
