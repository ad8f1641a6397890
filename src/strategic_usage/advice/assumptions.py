"""Varying what the analyst did not state, to see whether the answer moves."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from strategic_usage.advice.design import Design
from strategic_usage.advice.evidence import AS_GOOD
from strategic_usage.advice.plans import Case
from strategic_usage.advice.replays import Replays
from strategic_usage.advice.retention import Comparison, compare

_COMPETITORS = (1, 9)


def variations(design: Design, stated: Collection[str]) -> Iterator[tuple[str, Case]]:
    """Each assumption that is open, with a case that differs in it alone."""
    case = design.case
    if "delay" not in stated and (delay := _longer_delay(design)) > case.delay:
        yield "delay", case._replace(delay=delay)
    if "services" not in stated:
        yield from (("competitors", case._replace(competitors=count)) for count in _COMPETITORS)
    if "table" not in stated and case.competitors:
        yield "table", case._replace(table="market")
    if design.template.gaming:
        yield "mimicry", case._replace(mimicry=True)


def vary(replays: Replays, base: Comparison, stated: Collection[str]) -> list[dict[str, Any]]:
    """A row for each variation: its answer, and what following the advice would lose under it."""
    design, advised, rows = replays.design, base.recommended, []
    for assumption, case in variations(design, stated):
        margin = base.margin * design.our_share(case) / design.our_share(base.case)
        other = compare(replays, case, _worth_trying(design, base, case), margin, fully=False)
        # A best estimate from a few draws is no reason to move, unless staying costs more than the margin.
        moves = other.verdict(other.recommended) == AS_GOOD or other.losses[advised].mean < -margin
        rows.append(
            {
                "assumption": assumption,
                **case._asdict(),
                "recommended": other.recommended if moves else advised,
            }
            | other.losses[advised].named("difference")
            | {"verdict": other.verdict(advised)}
        )
    return rows


def _worth_trying(design: Design, base: Comparison, case: Case) -> list[str]:
    """Those not ruled out, and their neighbours. With fewer rows of our own, every longer one too."""
    memories = design.memories
    places = [memories.index(memory) for memory in (base.recommended, *base.contenders)]
    beyond = max(places) + 2 if case.table == base.case.table else len(memories)
    return memories[max(min(places) - 1, 0) : beyond]


def _longer_delay(design: Design) -> int:
    """What the table's later dates suggest, or else a year; but the measured periods must face a model."""
    history = design.history
    suggested = max(history.population.origin.later_dates.values(), default=0) if history.dated else 0
    usual = history.clock.periods_a_year or history.periods / 4
    return min(math.ceil(suggested) or round(usual), design.start - design.warm_up - design.us.schedule.every)
