"""What the advice rests on: the history, the stakes and the assumptions, as plain facts."""

import math
from collections.abc import Collection
from typing import Any

from strategic_usage.advice.design import Design
from strategic_usage.advice.markets import AUDITED
from strategic_usage.learners.cross_validation import choose_C
from strategic_usage.rules.gates import Register
from strategic_usage.settings.market import Settings


def basis(
    design: Design, settings: Settings, stated: Collection[str], months: float | None
) -> dict[str, Any]:
    history, case, register = design.history, design.case, design.template.register
    assert isinstance(register, Register)
    people, clock = history.population, history.clock
    stakes, ours = design.us.stakes or design.template.stakes, settings.of_service(0)
    calendar, first = people.origin.calendar if history.dated else None, history.first
    last = first + history.periods - 1
    # A date is only known to its period, so one period more contradicts nothing.
    later = {name: wait for name, wait in people.origin.later_dates.items() if wait > case.delay + 1}
    latest = max(later, key=later.__getitem__, default=None) if history.dated else None
    return {
        "applications": len(people),
        "dated": history.dated,
        "date_column": people.origin.date_column if history.dated else None,
        "periods": history.periods,
        "history": f"{calendar.name(first)} to {calendar.name(last)}"
        if calendar
        else clock.words(history.periods),
        "measured": f"{calendar.name(first + design.start)} to {calendar.name(last)}"
        if calendar
        else f"the last {clock.words(history.periods - design.start)}",
        "left_out": clock.words(len(history.unfinished)) if len(history.unfinished) else None,
        "strays": history.strays,
        "unit": clock.unit,
        "money": "a year" if clock.periods_a_year else "per 1,000 applications",
        "retrain_every": clock.words(design.us.schedule.every),
        "months_unused": bool(months) and not clock.periods_a_year,
        "period": clock.words(1),
        **case._asdict(),
        "described": sorted(j for j in settings.override or {} if j),
        "approval_rate": design.us.approval_rate,
        "wait": clock.words(case.delay) if case.delay else None,
        "later_date": latest and {"column": latest, "wait": clock.words(math.ceil(later[latest]))},
        "gain": stakes.gain,
        "cost": stakes.cost,
        "by_amount": people.amount is not None,
        "break_even_stakes": None in (ours.gain, ours.cost),
        "C": choose_C(people) if design.left[0].C and history.dated else ours.C,
        "audited": AUDITED,
        "false_matches": register.false_matches,
        "movable": list(settings.movable or ()),
        "stated": sorted({"delay", "services", "table"} & set(stated)),
    }
