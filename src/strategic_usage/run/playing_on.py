"""The rounds that a run did not play because its outcome was proved. Its summary still covers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strategic_usage.core.arrays import Indices
from strategic_usage.engine.outcomes import Repeats
from strategic_usage.engine.round import step
from strategic_usage.engine.state import State
from strategic_usage.run.ledger import Entry, Ledger


class AllRounds(NamedTuple):
    """Round t has the entry `entries[places[t]]`."""

    entries: Sequence[Entry]
    places: Indices


def all_rounds(entries: Sequence[Entry], state: State, period: int, rounds: int) -> AllRounds:
    """Play on from `state` until the state repeats, which a `period` above 0 says that it has already.

    No model changes after a proof of zero loss, so these rounds are cheap.
    """
    ledger, repeats = Ledger(state), Repeats(state)
    while not period and state.round + 1 < rounds:
        if repeats.is_proof and not state.random:
            repeats.see(state)
            if period := repeats.period:
                break
        state = step(state.market, state)
        ledger.record(state)
    known, places = [*entries, *ledger.entries], np.arange(rounds)
    if period:  # An entry follows from the state before it, so the last `period` of them come round for ever.
        places[len(known) :] = len(known) - period + (places[len(known) :] - len(known)) % period
    return AllRounds(known, places)
