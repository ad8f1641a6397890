"""Playing a market to its end."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from strategic_usage.core.errors import check_count, check_type
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome, Referee, ZeroLoss
from strategic_usage.engine.round import play
from strategic_usage.engine.state import State
from strategic_usage.run.ledger import BY_GROUP, Entry, Ledger
from strategic_usage.run.run import Run

_GOOD, _SHUT_OUT = BY_GROUP.index("good_users"), BY_GROUP.index("good_shut_out")


class UnconvergedWarning(UserWarning):
    """Some of a run's fits did not converge."""


def simulate(
    market: Market,
    rounds: int | None = None,
    seed: int = 0,
    *,
    stop_early: bool = True,
    progress: Callable[[int, int], None] | None = None,
    watch: Callable[[State], None] | None = None,
) -> Run:
    """Play rounds 0 to `rounds` − 1, and say how the market ends.

    Args:
        market: What to play.
        rounds: The most rounds to play: by default 50, or the whole of a replay.
        seed: Decides every random draw.
        stop_early: Whether to stop once the outcome is proved. The summary is the same either way.
        progress: Called after each round with the number played and `rounds`.
        watch: Called with each round's state, for measurements of your own.

    Example:
        >>> import strategic_usage as su
        >>> platform = su.Service(su.HardMargin(su.RBF(0.5)), su.Discount(0.5))
        >>> su.simulate(su.Market(su.marketplace(), [platform] * 3)).outcome
        ZeroLoss(round=3)
    """
    check_type("The market", market, Market)
    if rounds is not None:
        check_count("The number of rounds", rounds, 1)
    rounds = market.rounds(rounds)
    market.check_size(rounds)
    ledger, referee = Ledger(), Referee()
    for state in islice(play(market, seed), rounds):
        ledger.record(state)
        referee.see(state)
        if watch:
            watch(state)
        if progress:
            progress(state.round + 1, rounds)
        if stop_early and referee.proved:
            break
    outcome = referee.verdict(state)
    if _has_collapsed(outcome, state, ledger.entries):
        outcome = replace(outcome, collapsed=True)
    run = Run(state, outcome, tuple(ledger.entries), rounds, referee.period)
    if run.unconverged:
        warnings.warn(
            f"{run.unconverged} of the run's fits did not converge.", UnconvergedWarning, stacklevel=2
        )
    return run


def _has_collapsed(outcome: Outcome, last: State, entries: Sequence[Entry]) -> bool:
    """Whether there are good users, and none gets in once the outcome holds, or else in the last half."""
    late = entries[getattr(outcome, "round", len(entries) // 2) :]
    if isinstance(outcome, ZeroLoss):  # That is judged on the inactive too.
        good, approved = (last.everyone.y > 0) & last.returning, last.market.setup.approves(last.scores)
        return bool(good.any() and not (approved.any(axis=1) & good).any())
    if any((entry.by_group[0, :, _SHUT_OUT] < entry.by_group[0, :, _GOOD]).any() for entry in reversed(late)):
        return False
    return any(entry.by_group[0, :, _GOOD].any() for entry in late)
