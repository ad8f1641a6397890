"""The market as the analyst describes it. We are service 0."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from strategic_usage.advice.history import History
from strategic_usage.advice.plans import EVERYTHING, Case, Covers
from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market, Service
from strategic_usage.settings.build import build_markets, first_round
from strategic_usage.settings.market import Settings

FALSE_MATCHES = 0.005

_MIMICRY_TRIES = 3
_WARM_UP = 8  # The first model waits for one part in this many of the outcomes.
_FEWEST_MEASURED = 3


class Left(NamedTuple):
    """Which of a service's settings the analyst has left to us."""

    memory: bool
    C: bool
    first: bool


@dataclass(frozen=True, eq=False)
class Design:
    """What every plan's market is made from.

    Attributes:
        template: The analyst's market, with a register and mimicry for the plans that ask about them.
        case: The assumptions under which the advice is given.
        today: Our memory as the analyst spelled it, or else everything.
        left: For each service, what we choose.
        warm_up: The periods of outcomes, less one, that a first model waits for.
        start: The first period that is measured.
    """

    history: History
    template: Market
    case: Case
    today: object
    left: tuple[Left, ...]
    warm_up: int
    start: int

    @classmethod
    def of(cls, history: History, settings: Settings, stated: Collection[str], table: Covers) -> "Design":
        ours = settings.of_service(0)
        if ours.first is None and first_round(history.table(0), ours.delay) + 1 >= history.periods:
            raise _too_short(history, ours.delay)
        [market] = build_markets(history.table(0), [_for_replay(settings, stated)], set(stated) - {"start"})
        own = [settings.of_service(j) for j in range(settings.services)]
        left = tuple(
            Left(
                memory="memory" not in {*stated, *settings.overrides(j)},
                C=mine.model == "logistic" and mine.C is None,
                first=mine.first is None,
            )
            for j, mine in enumerate(own)
        )
        us, warm_up = market.services[0], _warm_up(history, ours)
        first = us.delay + warm_up if left[0].first else max(us.schedule.first, us.delay)
        start = max(history.periods // 2, first + 1)
        if history.periods_from(start) < max(_FEWEST_MEASURED, 2 * us.schedule.every):
            raise _too_short(history, us.delay, us.schedule.every)
        stakes = Stakes.break_even(history.outcomes, settings.gain, settings.cost)
        case, today = Case(us.delay, len(own) - 1, table), EVERYTHING if left[0].memory else ours.memory
        return cls(history, replace(market, stakes=stakes), case, today, left, warm_up, start)

    @property
    def us(self) -> Service:
        return self.template.services[0]

    @property
    def memories(self) -> list[str]:
        """Those that can be recommended, shortest first."""
        windows = self.history.clock.windows(self.history.periods, self.case.delay)
        return [*(f"window:{window}" for window in windows), EVERYTHING]

    def our_share(self, case: Case) -> float:
        """Of the table's rows, the share that come to us first."""
        if case.table == "book":
            return 1.0
        return self.us.size / sum(self.template.services[j].size for j in self.lenders(case))

    def lenders(self, case: Case) -> list[int]:
        """The template's services that take part. Their number is varied only if competitors are alike."""
        last = len(self.template.services) - 1
        return [min(j, last) for j in range(1 + case.competitors)]


def _too_short(history: History, delay: int, every: int = 1) -> InputError:
    words = history.clock.words
    waits = [f"a delay of {words(delay)}"] if delay else []
    waits += [f"{words(every)} between retrainings"] if every > 1 else []
    return InputError(
        f"A history of {words(history.periods)} is too short for {listed(waits) or 'these settings'}: too "
        "little is left to measure profit on. Bring a longer history, or shorten the wait."
    )


def _warm_up(history: History, ours: Settings) -> int:
    """A first model on very few outcomes is a fluke that feeds on itself. `start` says how many will do."""
    if ours.start:
        fewest = min(history.population.counts[label] for label in ("good", "bad"))
        return min(ours.start * history.periods // max(fewest, 1), history.periods // 4)
    return max(first_round(history.table(0), 0), (history.periods - ours.delay) // _WARM_UP)


def _for_replay(settings: Settings, stated: Collection[str]) -> Settings:
    """Switch on what advice asks about, so that the settings which describe it are read."""
    if settings.gaming_cost is not None:
        raise InputError("Advice takes no --gaming-cost. Name the columns that can be faked with --movable.")
    if settings.users not in (None, "whole-loans"):
        raise InputError("Advice counts whole loans, so it takes no other rule for --users.")
    if settings.copies is not None:
        raise InputError("Advice takes no --copies. Say what the table covers with --table book or market.")
    changes: dict[str, object] = {"start": None}
    if settings.movable and settings.mimicry is None:
        changes["mimicry"] = _MIMICRY_TRIES
    if settings.register == "none":
        changes["register"] = "all"
    if "false_matches" not in stated:
        changes["false_matches"] = FALSE_MATCHES
    if settings.comeback is None and settings.new_identity:
        changes["comeback"] = 1.0
    return settings.changed(changes)
