"""How long to keep records: each memory against the best, in each scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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
        rivals: What competitors keep, unless the analyst described them.
    """

    case: Case
    curves: Mapping[str, Curve]
    rivals: str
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

    def played(plans: Mapping[str, Plan], lost: Sequence[str] = ()) -> Curve:
        replays.play(plans.values())
        if fully:
            _settle(replays, plans, margin, lost)
        return curve_of(replays, plans)

    curves = {ALONE: played({memory: _solo(case, ALONE, memory) for memory in memories})}
    rivals = best_of(curves[ALONE])
    if case.competitors:
        lost = [memory for memory in memories if verdict(curves[ALONE][memory], margin) == CLEARLY_WORSE]
        curves[RIVALS] = played({memory: Plan(case, RIVALS, memory, rivals) for memory in memories}, lost)
    return Comparison(case, curves, rivals, margin)


def curve_of(replays: Replays, plans: Mapping[str, Plan]) -> Curve:
    return {
        memory: from_best([replays.profit(plan, other) for other in plans.values() if other != plan])
        for memory, plan in plans.items()
    }


def _settle(replays: Replays, plans: Mapping[str, Plan], margin: float, lost: Sequence[str] = ()) -> None:
    """Play the remaining draws of the memories still in the running, unless the first have decided."""
    verdicts = {
        memory: verdict(difference, margin) for memory, difference in curve_of(replays, plans).items()
    }
    running = [memory for memory in plans if verdicts[memory] != CLEARLY_WORSE and memory not in lost]
    if len(running) > 1 and verdicts[running[0]] != AS_GOOD:
        replays.play([plans[memory] for memory in running], fully=True)


def _solo(case: Case, scenario: str, memory: str) -> Plan:
    """Our own book is the same however many compete, so those cases share their replays."""
    return Plan(case._replace(competitors=0) if case.table == "book" else case, scenario, memory)
