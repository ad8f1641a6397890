"""How bad users move between services from one round to the next."""

import numpy as np

from strategic_usage.core.answers import FLOOR
from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.engine.state import State
from strategic_usage.solvers.jit import jit, span

_BLOCK = 2048


def flows_between(before: Floats | None, were_active: Mask | None, state: State) -> Floats:
    """From × to, with a last place for no service. A user is split by their shares of usage before and after.

    Only users who are active in both rounds are followed, and so nobody in a replay.
    """
    after, roster, weights = state.choice.usage.T, state.roster, state.market.population.weights
    flows = np.zeros((len(after) + 1,) * 2)
    if before is None or were_active is None or not roster.whole:
        return flows
    followed = ((roster.y < 0) & were_active & roster.active).nonzero()[0]
    for start in range(0, len(followed), _BLOCK):
        users = followed[start : start + _BLOCK]
        sources = _shares(before.T, users)
        flows += (sources if weights is None else sources * weights[users]).dot(_shares(after, users).T)
    flows[-1, -1] = 0
    return flows


def _shares(usage: Floats, users: Indices) -> Floats:
    """(Services, and then none) × users."""
    shares = np.empty((len(usage) + 1, len(users)))
    _divide(usage, users, shares)
    return shares


@jit
def _divide(usage: Floats, users: Indices, shares: Floats) -> None:
    for k in span(0, len(users)):
        user, total = np.uint64(users[k]), 0.0
        for j in span(0, len(usage)):
            total += usage[j, user]
        scale = 1 / max(total, FLOOR)
        for j in span(0, len(usage)):
            shares[j, k] = usage[j, user] * scale
        shares[len(usage), k] = total == 0
