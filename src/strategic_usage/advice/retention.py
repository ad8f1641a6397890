"""How long to keep records: each memory against the best, in each scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from strategic_usage.advice.evidence import AS_GOOD, CLEARLY_WORSE, Bounded, from_best, verdict
from strategic_usage.advice.plans import ALONE, BACK_TEST, RIVALS, Case, Plan
from strategic_usage.advice.replays import Replays

Curve = Mapping[str, Bounded]
"""For each memory, shortest first, its profit less that of the best."""


def recommend(curve: Curve, margin: float) -> str:
    """The shortest memory that is shown to be as good as the best, or else the one that loses least."""
    shown = (memory for memory, difference in curve.items() if verdict(difference, margin) == AS_GOOD)
    return next(shown, best_of(curve))


def best_of(curve: Curve) -> str:
    return max(curve, key=lambda memory: curve[memory].mean)


def worst_of(curves: Sequence[Curve]) -> Curve:
    """Each memory's difference in whichever scenario it loses more."""
    return {
        memory: Bounded(*map(min, zip(*(curve[memory] for curve in curves), strict=True)))
        for memory in curves[0]
    }


@dataclass(frozen=True)
class Comparison:
    """Memories compared under one set of assumptions.

    Attributes:
        curves: For `alone`, and for `rivals` if there are any.
        rivals: What competitors keep in each draw, unless the analyst described them.
    """

    case: Case
    curves: Mapping[str, Curve]
    rivals: tuple[str, ...]
    margin: float

    @property
    def losses(self) -> Curve:
        return worst_of(list(self.curves.values()))

    @property
    def recommended(self) -> str:
        return recommend(self.losses, self.margin)

    @property
    def contenders(self) -> list[str]:
        return [memory for memory in self.losses if self.verdict(memory) != CLEARLY_WORSE]

    def verdict(self, memory: str) -> str:
        return verdict(self.losses[memory], self.margin)

    def plan(self, memory: str, scenario: str = RIVALS) -> Plan:
        """Among competitors, if there are any."""
        if scenario == RIVALS and self.case.competitors:
            return Plan(self.case, RIVALS, memory, self.rivals)
        return _solo(self.case, ALONE if scenario == RIVALS else scenario, memory)


def back_test(replays: Replays, margin_share: float) -> tuple[Curve, Bounded]:
    """The back-test's curve, and the profit of its best memory."""
    plans = {memory: _solo(replays.design.case, BACK_TEST, memory) for memory in replays.design.memories}
    replays.play(plans.values())
    best = replays.profit(plans[best_of(curve_of(replays, plans))])
    if best.mean > 0:
        _settle(replays, plans, margin_share * best.mean)
    curve = curve_of(replays, plans)
    return curve, replays.profit(plans[best_of(curve)]).bounded(len(plans))


def compare(
    replays: Replays, case: Case, memories: Sequence[str], margin: float, *, fully: bool
) -> Comparison:
    """Alone, and then among rivals who keep whatever is best alone. `fully` plays on while it is close."""
    alone = {memory: _solo(case, ALONE, memory) for memory in memories}
    replays.play(alone.values())
    if fully:
        _settle(replays, alone, margin, best_matters=case.competitors > 0)
    curves = {ALONE: curve_of(replays, alone)}
    if not case.competitors:
        return Comparison(case, curves, (), margin)

    rivals = _rivals_memories(replays, alone, best_of(curves[ALONE]))
    among = {memory: Plan(case, RIVALS, memory, rivals) for memory in memories}
    replays.play(among.values())
    if fully:
        lost = [memory for memory in memories if verdict(curves[ALONE][memory], margin) == CLEARLY_WORSE]
        _settle(replays, among, margin, lost)
    return Comparison(case, curves | {RIVALS: curve_of(replays, among)}, rivals, margin)


def _rivals_memories(replays: Replays, alone: Mapping[str, Plan], leader: str) -> tuple[str, ...]:
    """For each draw, a memory that may be best alone, each as often as it is likely to be.

    Rivals flatter the memory that they share with us. To give them the leader alone would turn a near tie
    into a confident answer.
    """
    others = [memory for memory in alone if memory != leader]
    chances = np.array([replays.profit(alone[memory], alone[leader]).chance_above_zero for memory in others])
    odds = np.append(1, chances / (1 - chances).clip(0.5))
    memories, ends = [leader, *others], odds.cumsum() / odds.sum()
    chosen = {}
    for draws in replays.draws[: replays.first], replays.draws[replays.first :]:
        # The less likely get the middle draws, where their effect cannot pass for that of the stakes.
        for k, draw in enumerate(sorted(draws, key=lambda draw: -abs(draw.shift))):
            chosen[draw.number] = memories[ends.searchsorted((k + 0.5) / len(draws))]
    return tuple(chosen[number] for number in sorted(chosen))


def curve_of(replays: Replays, plans: Mapping[str, Plan]) -> Curve:
    return {
        memory: from_best([replays.profit(plan, other) for other in plans.values() if other != plan])
        for memory, plan in plans.items()
    }


def _settle(
    replays: Replays,
    plans: Mapping[str, Plan],
    margin: float,
    lost: Sequence[str] = (),
    best_matters: bool = False,
) -> None:
    """Play the remaining draws of the memories still in the running, unless the first have decided.

    They have if the shortest is as good as the best, and it does not matter which the best is.
    """
    verdicts = {memory: verdict(own, margin) for memory, own in curve_of(replays, plans).items()}
    running = [memory for memory in plans if verdicts[memory] != CLEARLY_WORSE and memory not in lost]
    if len(running) > 1 and (best_matters or verdicts[running[0]] != AS_GOOD):
        replays.play([plans[memory] for memory in running], fully=True)


def _solo(case: Case, scenario: str, memory: str) -> Plan:
    """Our own book is the same however many compete, so those cases share their replays."""
    return Plan(case._replace(competitors=0) if case.table == "book" else case, scenario, memory)
