"""The whole inquiry, and what it finds as plain facts."""

from collections.abc import Collection
from typing import Any

from strategic_usage.advice import assumptions, questions, retention
from strategic_usage.advice.design import Design
from strategic_usage.advice.evidence import AS_GOOD, verdict
from strategic_usage.advice.groups import who_pays
from strategic_usage.advice.plans import BACK_TEST, EVERYTHING, window_of
from strategic_usage.advice.replays import Replays
from strategic_usage.advice.retention import Comparison, Curve

Facts = dict[str, Any]

_QUESTION_PLANS = 14


def inquire(replays: Replays, margin_share: float, comeback: float | None, stated: Collection[str]) -> Facts:
    """Only the `profit` of the best back-test, if that is not clearly above 0."""
    design = replays.design
    replays.expected = _likely_replays(replays, stated)
    back_test, best = retention.back_test(replays, margin_share)
    if best.low <= 0:
        return best.named("profit")
    margin = margin_share * best.mean
    base = retention.compare(replays, design.case, design.memories, margin, fully=True)
    advised, by_back_test = base.recommended, retention.recommend(back_test, margin)
    ours_to_choose = any(left.memory for left in design.left[1:])
    chance = questions.comeback_chance(design, comeback, stated)
    return best.named("profit") | {
        "margin_money": margin,
        "retention": {
            "recommended": advised,
            "shown": base.verdict(advised) == AS_GOOD,
            "contenders": base.contenders,
            "back_test": by_back_test,
            "rivals": [memory for memory in design.memories if ours_to_choose and memory in base.rivals],
            "memories": [
                _lengths(design, memory)
                | base.losses[memory].named("difference")
                | {"verdict": base.verdict(memory)}
                for memory in design.memories
            ],
            "curves": [
                row
                for scenario, curve in {BACK_TEST: back_test, **base.curves}.items()
                for row in _curve(replays, base, scenario, curve)
            ],
        },
        "variations": assumptions.vary(replays, base, stated),
        "questions": questions.ask(replays, base, by_back_test, chance, stated),
        "groups": who_pays(replays, base.plan(advised)),
    }


def _curve(replays: Replays, base: Comparison, scenario: str, curve: Curve) -> list[Facts]:
    """Memories that dropped out early had fewer draws, so profit is the best's plus the paired difference."""
    best = replays.profit(base.plan(retention.best_of(curve), scenario)).mean
    return [
        {"scenario": scenario, "memory": memory, "profit": best + difference.mean}
        | difference.named("difference")
        | {"verdict": verdict(difference, base.margin)}
        | replays.figures(base.plan(memory, scenario))
        for memory, difference in curve.items()
    ]


def _lengths(design: Design, memory: str) -> Facts:
    window, clock = window_of(memory), design.history.clock
    if window is None:
        return {"memory": memory, "window": None, "length": EVERYTHING, "keep": EVERYTHING}
    return {
        "memory": memory,
        "window": window,
        "length": clock.words(window),
        "keep": clock.words(window + design.case.delay),
    }


def _likely_replays(replays: Replays, stated: Collection[str]) -> int:
    """For showing progress: about half the memories stay in the running."""
    memories, varied = len(replays.design.memories), len(list(assumptions.variations(replays.design, stated)))
    scenarios = 3 * memories * (replays.first + len(replays.draws)) // 2
    return scenarios + replays.first * (varied * memories + _QUESTION_PLANS)
