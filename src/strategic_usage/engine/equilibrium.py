"""Whether any service could still gain by moving its cut-off."""

from typing import NamedTuple

from strategic_usage.core.errors import check_type
from strategic_usage.engine.state import State
from strategic_usage.learners.competitor import Contest, valuation_of


class CutOffGain(NamedTuple):
    """One service's best move.

    Attributes:
        profit: What it earns in the round as things stand; on average, where users draw lots.
        gain: How much more it could earn, or 0.
        shift: What to add to all its scores for that. Above 0, it approves more users.
    """

    profit: float
    gain: float
    shift: float


def cut_off_gains(state: State) -> list[CutOffGain]:
    """For each service, the most that it could gain by moving its cut-off while its rivals keep theirs.

    If every gain is 0, the cut-offs are in equilibrium. The judge is the round's active users, with the
    features that they presented and their true labels, which is more than any service knows.

    >>> import strategic_usage as su
    >>> people, users = su.Population([-3, -1, 2], [-1, 1, 1]), su.BestResponse(utility="binary")
    >>> market = su.Market(people, [su.Service(su.Logistic(), start=su.LinearModel([1]))] * 2, users)
    >>> ours, _ = cut_off_gains(next(su.play(market)))
    >>> ours.profit, ours.gain, round(ours.shift, 3)
    (0.5, 1.0, 2.0)
    """
    check_type("The state", state, State)
    market, roster, scores = state.market, state.roster, state.offers.final
    copies = valuation_of(market.setup).copies
    admitted = state.admitted()  # A gate such as a register declines some users wherever the cut-off is.
    gains = []
    for j, stakes in enumerate(market.setup.stakes):
        users = roster.active & admitted[:, j]
        values = copies * stakes.values(market.population, roster.person[users])
        contest = Contest(market.setup, j, scores[users], values)
        profit, shift = contest.profit(0.0), contest.best_shift()
        gains.append(CutOffGain(profit, contest.profit(shift) - profit, shift))
    return gains
