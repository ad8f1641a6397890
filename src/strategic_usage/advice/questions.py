"""The other questions: each is a change of ours, against the market as it would be without it."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from strategic_usage.advice.design import Design
from strategic_usage.advice.evidence import CANNOT_TELL, Bounded
from strategic_usage.advice.plans import EVERYTHING, SUPPORT, TODAY, Covers, Plan
from strategic_usage.advice.replays import Replays
from strategic_usage.advice.retention import Comparison

Row = dict[str, Any]

YES, NO, SLIGHT, DEPENDS = "yes", "no", "little in it", "depends"

_COMEBACKS = (0.0, 0.25, 0.5)


def ask(
    replays: Replays, base: Comparison, back_test: str, comeback: float | None, stated: Collection[str]
) -> list[Row]:
    """A row for each question. One that depends on an open assumption has a `range` of such rows."""
    design, advised = replays.design, base.recommended
    memories = design.memories
    shorter = memories[: memories.index(advised)][-1:]
    today = design.today if design.today in memories else TODAY
    # If the advice is to change nothing, the question is whether the mildest change would do.
    change = advised if advised != today else memories[-2]
    ours, asked = base.plan(advised), [("memory", [(base.plan(change), base.plan(today))])]
    if back_test not in (advised, change, today):
        asked.append(("back-test", [(base.plan(back_test), ours)]))
    if design.us.learner.finds_support:
        asked.append(("support", [(base.plan(SUPPORT), base.plan(EVERYTHING))]))
    for memory in advised, *shorter:
        if base.case.competitors and not design.us.sees_everyone:
            asked.append(("pool", _pools(ours, memory, "table" in stated)))
        if not (design.us.audit or design.us.sees_everyone):
            asked.append(("audit", [(ours._replace(memory=memory, policy="audit"), ours)]))
    chances = _COMEBACKS if comeback is None else (comeback,)
    inside = [ours._replace(policy="register", comeback=chance) for chance in chances]
    asked.append(("register", [(plan, plan._replace(policy=None)) for plan in inside]))

    replays.play(plan for _, pairs in asked for pair in pairs for plan in pair)
    return [_answer(question, [_change(replays, base, *pair) for pair in pairs]) for question, pairs in asked]


def comeback_chance(design: Design, given: float | None, stated: Collection[str]) -> float | None:
    """The chance of a comeback to add to the table, if the analyst or the table's identities say."""
    people = design.history.population
    if given is not None or people.identities is None:
        return given
    bad = people.y < 0
    customers = len(np.unique(people.identities[bad]))
    if people.periods is not None:
        visits = np.unique(np.column_stack([people.identities[bad], people.periods[bad]]), axis=0)
        return 0.0 if len(visits) > customers or "id" in stated else None  # The replay has them already.
    return 1 - customers / int(bad.sum()) if "id" in stated else None


def _pools(ours: Plan, memory: str, table_stated: bool) -> list[tuple[Plan, Plan]]:
    """A pool of clones adds no rows to our book. If the table is the market, it adds all the others'."""
    tables: list[Covers] = [ours.case.table] if table_stated else ["book", "market"]
    outside = [ours._replace(case=ours.case._replace(table=table), policy="outside pool") for table in tables]
    return [(plan._replace(memory=memory, policy="pool"), plan) for plan in outside]


def _change(replays: Replays, base: Comparison, after: Plan, before: Plan) -> Row:
    """Money is for a lender of the size that the advice assumes."""
    size = replays.design.our_share(base.case) / replays.design.our_share(after.case)
    difference = replays.profit(after, before).bounded().scaled(size)
    now, was = replays.figures(after), replays.figures(before)
    if after.policy or after.memory == SUPPORT:  # A length's own figures stay those of its curve.
        # Paired on the draws that both have, but from a base that is the same in every row.
        draws = min(len(replays.played[plan]) for plan in (after, before))
        paired, now = replays.figures(before, draws), replays.figures(after, draws)
        now = {name: now[name] * was[name] / paired[name] if paired[name] else now[name] for name in now}
    return (
        {"memory": after.memory, "instead_of": before.memory}
        | {"table": after.case.table, "comeback": after.comeback, "verdict": _effect(difference, base.margin)}
        | difference.named("difference")
        | now
        | {f"{name}_before": value for name, value in was.items()}
    )


def _effect(difference: Bounded, margin: float) -> str:
    if difference.low > 0 or difference.high < 0:
        return YES if difference.mean > 0 else NO
    return SLIGHT if -margin <= difference.low and difference.high <= margin else CANNOT_TELL


def _answer(question: str, changes: Sequence[Row]) -> Row:
    """The last change, which is where the policy can do most, with an interval that spans them all."""
    row = {"question": question} | changes[-1]
    if len(changes) == 1:
        return row
    row["verdict"] = _overall([change["verdict"] for change in changes])
    row["difference_low"] = min(change["difference_low"] for change in changes)
    row["difference_high"] = max(change["difference_high"] for change in changes)
    return (
        row
        | {"range": list(changes)}
        | ({"break_even": _break_even(changes)} if question == "register" else {})
    )


def _overall(verdicts: Sequence[str]) -> str:
    """One verdict for all the cases, of which the last is where the policy can do most."""
    if len(set(verdicts)) == 1:
        return verdicts[0]
    if verdicts[-1] == YES:
        return DEPENDS
    return CANNOT_TELL if CANNOT_TELL in verdicts or YES in verdicts else verdicts[-1]


def _break_even(changes: Sequence[Row]) -> float | None:
    """The chance of a comeback from which joining pays, by a straight line between those played."""
    if changes[-1]["difference"] <= 0:
        return None
    for low, high in reversed(list(pairwise(changes))):
        if low["difference"] <= 0:
            share = low["difference"] / (low["difference"] - high["difference"])
            return float(low["comeback"] + share * (high["comeback"] - low["comeback"]))
    return 0.0
