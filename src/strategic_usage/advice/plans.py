"""What is to be replayed: a plan for each market, and a draw for each replay of it."""

from typing import Literal, NamedTuple

import numpy as np

from strategic_usage.core.stakes import Stakes

BACK_TEST, ALONE, RIVALS = "back-test", "alone", "rivals"
EVERYTHING, SUPPORT, TODAY = "everything", "support", "today"
SPREAD = 0.3  # About the most by which a draw moves the log-odds at which lenders approve.

Covers = Literal["book", "market"]
Policy = Literal["outside pool", "pool", "audit", "register"]


class Case(NamedTuple):
    """The assumptions under which memories are compared."""

    delay: int
    competitors: int
    table: Covers
    mimicry: bool = False


class Plan(NamedTuple):
    """One market to replay. `rivals` has, for each draw, the memory of competitors who were not described."""

    case: Case
    scenario: str
    memory: str
    rivals: tuple[str, ...] = ()
    policy: Policy | None = None
    comeback: float = 0.0


class Draw(NamedTuple):
    """What sets one replay of a plan apart from the next.

    Two memories differ only on the few applicants near the cut-off, whose luck swamps the comparison.
    So each draw has stakes a little off those given, and its cut-off falls among other applicants.

    Attributes:
        number: Its place among the draws, from 0.
        shift: About how far the log-odds of the stakes move. The shifts of a round of draws add up to 0.
        C: The C that the early periods of this seed's table choose.
    """

    number: int
    seed: int
    shift: float
    C: float

    def shifted(self, stakes: Stakes) -> Stakes:
        """Over all draws, gain and cost average those given, and a near miss costs the same in each."""
        cut_off = stakes.cost / (stakes.gain + stakes.cost)
        return Stakes(
            stakes.gain * (1 - (1 - cut_off) * self.shift), stakes.cost * (1 + cut_off * self.shift)
        )


def window_of(memory: str) -> int | None:
    return int(memory.removeprefix("window:")) if memory.startswith("window:") else None


def shifts(count: int) -> list[float]:
    """Evenly spread, with a sum of 0."""
    return [float(shift) for shift in SPREAD * (2 * np.arange(count) + 1 - count) / count]
