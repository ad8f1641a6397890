"""Playing one replay, and counting what it brings us."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from strategic_usage.advice.design import Design
from strategic_usage.advice.markets import market_for
from strategic_usage.advice.plans import Draw, Plan
from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.engine.round import play
from strategic_usage.learners.cross_validation import weights_of
from strategic_usage.run.privacy import merged_groups


class Tally(NamedTuple):
    """Sums over the measured periods. Lists of applicants have an entry for each group.

    Attributes:
        profit: Ours, in each block of evidence.
        good: Good applicants.
        declined: Those whom we decline.
        shut_out: Those whom every lender declines.
        records: How many we hold, on average.
        unconverged: Fits that the solver gave up on.
    """

    profit: list[float]
    good: list[float]
    declined: list[float]
    shut_out: list[float]
    records: float
    unconverged: int


@dataclass(frozen=True, eq=False)
class Scorer:
    """A design, with each row's block and group.

    Attributes:
        group_names: A group with too few good applicants to describe has joined another.
    """

    design: Design
    blocks: Indices
    groups: Indices
    group_names: tuple[str, ...]

    @classmethod
    def of(cls, design: Design) -> "Scorer":
        people, blocks = design.history.population, design.history.blocks(design.start)
        if people.groups is None:
            return cls(design, blocks, np.zeros(len(people), np.int64), ())
        good = design.history.measured(design.start) & (people.y > 0)
        groups = merged_groups(people, people.groups, np.flatnonzero(good))
        return cls(design, blocks, groups.codes, groups.names)


def tally(scorer: Scorer, task: tuple[Plan, Draw]) -> Tally:
    design, (plan, draw) = scorer.design, task
    market = market_for(design, plan, draw)
    rounds, records = [], []
    for state in islice(play(market, draw.seed), design.start, design.history.periods):
        approved = state.approved
        rounds.append((state.roster.person, state.choice.usage[:, 0], ~approved[:, 0], ~approved.any(axis=1)))
        records.append(state.records[0])
    rows, loans, declined, shut_out = map(np.concatenate, zip(*rounds, strict=True))

    people, stakes = design.history.population, market.services[0].stakes or market.stakes
    weights, good = weights_of(people, rows), people.y[rows] > 0
    profit = loans * weights * np.where(good, stakes.gain, -stakes.cost)
    if people.amount is not None:
        profit *= people.amount[rows]

    def by_group(counted: Mask) -> list[float]:
        return list(np.bincount(scorer.groups[rows], weights * counted, len(scorer.group_names) or 1))

    return Tally(
        list(np.bincount(scorer.blocks[rows], profit, scorer.blocks.max() + 1)),
        by_group(good),
        by_group(good & declined),
        by_group(good & shut_out),
        float(np.mean(records)),
        sum(service.unconverged for service in state.services),
    )
