"""Replaying a book under a policy, and counting what it earns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from strategic_usage.advice.book import Book
from strategic_usage.advice.evidence import Estimate, total
from strategic_usage.core.arrays import Floats
from strategic_usage.engine.market import Market, Schedule, Service
from strategic_usage.engine.round import play, step
from strategic_usage.engine.state import State
from strategic_usage.rules.users import WholeLoans
from strategic_usage.settings import spelling
from strategic_usage.study.store import Folder
from strategic_usage.study.workers import play_cells

EVERYTHING = "everything"
AUDITED = 0.05

Change = Literal["see all", "approve all", "half as often", "never again", "audit", "register"]


class Policy(NamedTuple):
    """How we retrain.

    Attributes:
        memory: As `--memory` spells it, or "today" for the analyst's own.
        infer: The weight of a decline in training.
        change: Anything else that we do differently. To "see all" outcomes is a back-test.
        rivals: What competitors do unless they are described. Without it we are alone.
    """

    memory: str
    infer: float = 0.0
    change: Change | None = None
    rivals: "Policy | None" = None

    @property
    def window(self) -> int | None:
        return int(self.memory.removeprefix("window:")) if self.memory.startswith("window:") else None


def can_infer(service: Service) -> bool:
    return service.learner.probabilistic and service.learner.soft_labels and not service.sees_everyone


def market_for(book: Book, policy: Policy, seed: int) -> Market:
    """The market in which we follow a policy: alone, or beside competitors."""
    everyone = range(len(book.market.services))
    us, pools, members = _us(book, policy), book.market.pools, book.register_members
    rivals = [_rival(book, j, policy.rivals) for j in everyone[1:]] if policy.rivals else []
    if policy.change == "register":
        members = {0, *(members or everyone)}
    # Equal rivals who learn from the same rows have the same model, and are played as one lender.
    equal = all(replace(rival, name=rivals[0].name) == rivals[0] for rival in rivals[1:])
    same_register = len({j in members for j in everyone[1:]}) == 1
    if rivals and equal and same_register and book.covers == "book" and not pools:
        rivals = [replace(rivals[0], size=len(rivals) * rivals[0].size)]
    services, members = [us, *rivals], {j for j in members if j <= len(rivals)}
    return replace(
        book.market,
        population=book.tables[seed],
        services=services,
        choice=WholeLoans(sum(service.size for service in services) / book.table_size),
        pools=pools if rivals else (),
        register=replace(book.register, members=sorted(members)) if members else None,
    )


def _us(book: Book, policy: Policy) -> Service:
    memory = book.us.memory if policy.memory == "today" else spelling.memory(policy.memory)
    us = replace(book.us, memory=memory, infer=policy.infer)
    match policy.change:
        case "see all":
            return replace(us, sees_everyone=True, audit=0.0)
        case "approve all":
            return replace(us, schedule=Schedule(first=book.periods))
        case "half as often":
            return replace(us, schedule=replace(us.schedule, every=2 * us.schedule.every))
        case "audit":
            return replace(us, audit=AUDITED)
    return us


def _rival(book: Book, j: int, advice: Policy) -> Service:
    rival, described = book.market.services[j], book.settings.overrides(j)
    return replace(
        rival,
        memory=rival.memory if "memory" in described else spelling.memory(advice.memory),
        infer=rival.infer if "infer" in described or not can_infer(rival) else advice.infer,
    )


def measured_rounds(book: Book, policy: Policy, seed: int) -> Iterator[State]:
    """Replay the whole history, and give the rounds that count."""
    market = later = market_for(book, policy, seed)
    if policy.change == "never again":
        us, *rivals = market.services
        later = replace(market, services=[replace(us, schedule=Schedule(first=book.periods)), *rivals])
    state = next(play(market, seed))
    for period in range(1, book.periods):
        state = step(later if period > book.start else market, state)
        if period >= book.blocks[0]:
            yield state


def tally(book: Book, policy: Policy, seed: int) -> dict[str, float | list[float]]:
    """Count our profit in each block, the shares of applicants declined, and the records held."""
    people, stakes = book.population, book.us.stakes or book.market.stakes
    profits, counts = np.zeros(book.periods), np.zeros(4)
    for state in measured_rounds(book, policy, seed):
        rows = state.roster.person
        profits[state.round] = state.choice.usage[:, 0] @ stakes.values(people, rows)
        kinds = 2 * (people.y[rows] > 0) + ~state.approved[:, 0]
        counts += np.bincount(kinds, state.roster.pick(people.weights), 4)
    (_, bad_declined), (good_approved, good_declined) = counts.reshape(2, 2).tolist()
    return {
        "profits": (np.add.reduceat(profits, book.blocks) / book.money[1]).tolist(),
        "declined": (bad_declined + good_declined) / float(counts.sum()),
        "good_declined": good_declined / (good_approved + good_declined or 1),
        "records": float(state.records[0]),
        "unconverged": sum(service.unconverged for service in state.services),
    }


@dataclass
class Replays:
    """The policies that have been played on a book, once for each seed. The options are as in `sweep`.

    Attributes:
        played: For each policy, a row of its `tally` for each seed.
    """

    book: Book
    jobs: int | None = None
    dask: Any = None
    folder: Folder | None = None
    progress: Callable[[int, int], None] | None = None
    played: dict[Policy, pl.DataFrame] = field(default_factory=dict)

    def play(self, policies: Iterable[Policy], to_come: int = 0) -> None:
        """Play those that are new. `to_come` says about how many will follow, for showing progress."""
        if not (new := {repr(policy): policy for policy in policies if policy not in self.played}):
            return
        seeds, before = list(self.book.tables), len(self.played)

        def progress(done: int, count: int) -> None:
            if self.progress:
                self.progress(before * len(seeds) + done, (before + to_come) * len(seeds) + count)

        cells = {name: partial(tally, self.book, policy) for name, policy in new.items()}
        options = {"jobs": self.jobs, "dask": self.dask, "folder": self.folder, "progress": progress}
        rows = pl.concat(play_cells(cells, seeds, **options)).sort("seed")
        self.played |= {policy: rows.filter(cell=name).drop("cell") for name, policy in new.items()}

    def mean(self, policy: Policy, figure: str) -> float:
        """A figure of `tally`, over the seeds."""
        return float(self.played[policy][figure].to_numpy().mean())

    def profit(self, policy: Policy, less: Policy | None = None) -> Estimate:
        """What a policy earns, or how much more than another in the same periods."""
        profits = self._profits(policy) - (self._profits(less) if less else 0)
        return total(profits, np.add.reduceat(self.book.applications, self.book.blocks))

    def best(self, policies: Iterable[Policy]) -> Policy:
        """The one that earns most; of equals, the first."""
        return max(policies, key=lambda policy: self.profit(policy).mean)

    def runs(self) -> pl.DataFrame:
        """A row for each replay."""
        return pl.concat(
            rows.select(
                pl.lit(policy.memory).alias("memory"),
                pl.lit(policy.infer).alias("infer"),
                pl.lit(policy.change, pl.String).alias("change"),
                pl.lit(policy.rivals is not None).alias("stress"),
                pl.col("profits").list.sum().alias("profit"),
                pl.exclude("profits"),
            )
            for policy, rows in self.played.items()
        )

    def _profits(self, policy: Policy) -> Floats:
        return np.array(self.played[policy]["profits"].to_list())
