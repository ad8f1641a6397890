"""The markets that advice compares. We are service 0."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from strategic_usage.advice.history import History
from strategic_usage.core.errors import InputError
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market
from strategic_usage.engine.service import Service
from strategic_usage.learners.logistic import Logistic
from strategic_usage.rules.comeback import Comeback
from strategic_usage.rules.register import Register
from strategic_usage.rules.whole_loans import WholeLoans
from strategic_usage.settings import parts
from strategic_usage.settings.build import build_markets
from strategic_usage.settings.market import Settings
from strategic_usage.settings.replay import first_round

BACK_TEST, ALONE, RIVALS = "back-test", "alone", "rivals"
EVERYTHING, SUPPORT, TODAY = "everything", "support", "today"
AUDITED = 0.05
FALSE_MATCHES = 0.005
SPREAD = 0.5  # The most by which a draw moves the log-odds at which lenders approve.

_MIMICRY_TRIES = 3
_WARM_UP = 8  # The first model waits for one part in this many of the outcomes.

Covers = Literal["book", "market"]
Policy = Literal["outside pool", "pool", "audit", "register"]


class Case(NamedTuple):
    """The assumptions under which memories are compared."""

    delay: int
    competitors: int
    table: Covers
    mimicry: bool = False


class Plan(NamedTuple):
    """One market to replay. `rivals` is the memory of those competitors whom the analyst did not describe."""

    case: Case
    scenario: str
    memory: str
    rivals: str | None = None
    policy: Policy | None = None
    comeback: float = 0.0


class Draw(NamedTuple):
    """What sets one replay of a plan apart from the next.

    Two memories differ only on the few applicants near the cut-off, whose luck swamps the comparison.
    So each draw has stakes a little off those given, and its cut-off falls among other applicants.

    Attributes:
        shift: About how far the log-odds of the stakes move. The shifts of a round of draws add up to 0.
        C: The C that the early periods of this seed's table choose.
    """

    seed: int
    shift: float
    C: float

    def shifted(self, stakes: Stakes) -> Stakes:
        """Over all draws, gain and cost average those given, and a near miss costs the same in each."""
        cut_off = stakes.cost / (stakes.gain + stakes.cost)
        return Stakes(
            stakes.gain * (1 - (1 - cut_off) * self.shift), stakes.cost * (1 + cut_off * self.shift)
        )


@dataclass(frozen=True, eq=False)
class Design:
    """The market as the analyst describes it, from which each plan's is made.

    Attributes:
        template: That market, with a register and mimicry for the plans that ask about them.
        today: Our memory as the analyst spelled it, or else everything.
        described: For each service, whether the analyst gave its memory.
        tuned: For each service, whether its C is chosen from the data.
        warm_up: The periods of outcomes, less one, that a first model waits for.
        start: The first period that is measured.
    """

    history: History
    template: Market
    case: Case
    today: object
    described: tuple[bool, ...]
    tuned: tuple[bool, ...]
    warm_up: int
    start: int

    @classmethod
    def of(cls, history: History, settings: Settings, stated: Collection[str], table: Covers) -> "Design":
        population = history.table(0)
        stakes = Stakes.break_even(history.population, settings.gain, settings.cost)
        template = replace(
            build_markets(population, [_for_replay(settings)], set(stated) - {"start"})[0], stakes=stakes
        )
        own = [settings.of_service(j) for j in range(settings.services)]
        delay = own[0].delay
        warm_up = max(first_round(population, 0), (history.periods - delay) // _WARM_UP)
        if settings.start:
            fewest = min(population.counts["good"], population.counts["bad"])
            warm_up = min(settings.start * history.periods // fewest, history.periods // 4)
        first = delay + warm_up if own[0].first is None else own[0].first
        start = max(history.periods // 2, first + 1, delay + 1)
        if start > history.periods - max(3, 2 * template.services[0].schedule.every):
            raise InputError(
                f"A history of {history.clock.words(history.periods)} is too short for outcomes that take "
                f"{history.clock.words(delay)} and a retraining every "
                f"{history.clock.words(template.services[0].schedule.every)}: too little is left to measure."
            )
        # A first round that was not stated follows the delay, which may be varied.
        services = [
            replace(service, schedule=replace(service.schedule, first=mine.first or 0))
            for service, mine in zip(template.services, own, strict=True)
        ]
        described = tuple("memory" in stated or "memory" in settings.overrides(j) for j in range(len(own)))
        return cls(
            history,
            replace(template, services=services),
            Case(delay, settings.services - 1, table),
            own[0].memory if described[0] else EVERYTHING,
            described,
            tuple(mine.model == "logistic" and mine.C is None for mine in own),
            warm_up,
            start,
        )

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
        return self.us.size / sum(self.template.services[j].size for j in self._lenders(case))

    def market(self, plan: Plan, draw: Draw) -> Market:
        alone = plan.scenario != RIVALS
        us, *rivals = (self._service(j, plan, draw) for j in ([0] if alone else self._lenders(plan.case)))
        register = self.template.register
        assert isinstance(register, Register)
        pools = () if alone else self.template.pools
        listed = range(len(self.template.services)) if register.members is None else register.members
        everyone_registers = set(listed) >= set(range(1, len(self.template.services)))
        pooled = plan.policy in ("pool", "outside pool")
        # Like rivals who learn from the same rows have the same model, and are played as one lender.
        clones = len(rivals) > 1 and _alike(rivals) and not pools and everyone_registers
        if clones and (pooled or plan.case.table == "book"):
            rivals = [replace(rivals[0], size=len(rivals) * rivals[0].size)]
        others = range(1, 1 + len(rivals))
        if pooled:
            pools = [[0, *others] if plan.policy == "pool" else list(others)]
        members = [j for j in others if everyone_registers or j in listed]
        registered = plan.policy == "register"
        copies = self.our_share(plan.case) * sum(service.size for service in (us, *rivals)) / us.size
        comeback = self.template.comeback if isinstance(self.template.comeback, Comeback) else Comeback()
        return replace(
            self.template,
            population=self.history.table(draw.seed),
            services=[us, *rivals],
            choice=WholeLoans(copies),
            pools=pools,
            comeback=replace(comeback, chance=plan.comeback) if registered or plan.comeback else None,
            register=replace(register, members=[0, *members]) if registered else None,
            gaming=self.template.gaming if plan.case.mimicry else None,
            stakes=draw.shifted(self.template.stakes),
        )

    def _lenders(self, case: Case) -> list[int]:
        """The template's services that take part. Their number is varied only if competitors are alike."""
        last = len(self.template.services) - 1
        return [min(j, last) for j in range(1 + case.competitors)]

    def _service(self, j: int, plan: Plan, draw: Draw) -> Service:
        service, memory = self.template.services[j], plan.rivals if j else plan.memory
        if memory != TODAY and not (j and self.described[j]):
            service = replace(service, memory=parts.memory(memory))
        delay = service.delay + plan.case.delay - self.case.delay
        first = service.schedule.first or delay + self.warm_up
        return replace(
            service,
            learner=Logistic(draw.C) if self.tuned[j] else service.learner,
            delay=delay,
            schedule=replace(service.schedule, first=first),
            stakes=service.stakes and draw.shifted(service.stakes),
            sees_everyone=service.sees_everyone or plan.scenario == BACK_TEST,
            audit=AUDITED if plan.policy == "audit" and j == 0 else service.audit,
        )


def window_of(memory: str) -> int | None:
    return int(memory.removeprefix("window:")) if memory.startswith("window:") else None


def shifts(count: int) -> list[float]:
    """Evenly spread, with a sum of 0."""
    return [float(shift) for shift in SPREAD * (2 * np.arange(count) + 1 - count) / count]


def _alike(services: list[Service]) -> bool:
    return all(replace(other, name=services[0].name) == services[0] for other in services[1:])


def _for_replay(settings: Settings) -> Settings:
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
    if settings.comeback is None and settings.new_identity:
        changes["comeback"] = 1.0
    return settings.changed(changes)
