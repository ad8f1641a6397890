"""Playing a market to its end."""

import warnings
from collections.abc import Callable
from itertools import islice

from strategic_usage.core.errors import check_count, check_type
from strategic_usage.engine.market import Market
from strategic_usage.engine.referee import Referee
from strategic_usage.engine.round import play
from strategic_usage.run.ledger import Ledger
from strategic_usage.run.run import Run


class UnconvergedWarning(UserWarning):
    """Some of a run's fits did not converge."""


def simulate(
    market: Market,
    rounds: int = 50,
    seed: int = 0,
    *,
    stop_early: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Run:
    """Play rounds 0 to `rounds` − 1, and say how the market ends.

    Args:
        market: What to play.
        rounds: The most rounds to play.
        seed: Decides every random draw.
        stop_early: Whether to stop once the outcome is proved.
        progress: Called after each round with the number played and `rounds`.
    """
    check_type("The market", market, Market)
    check_count("The number of rounds", rounds, 1)
    market.check_fits(rounds)
    ledger, referee = Ledger(), Referee()
    for state in islice(play(market, seed), rounds):
        ledger.record(state)
        referee.see(state)
        if progress:
            progress(state.round + 1, rounds)
        if stop_early and referee.proved:
            break
    run = Run(state, referee.verdict(state), tuple(referee.relapses), tuple(ledger.entries))
    if run.unconverged:
        warnings.warn(
            f"{run.unconverged} of the run's fits did not converge.", UnconvergedWarning, stacklevel=2
        )
    return run
