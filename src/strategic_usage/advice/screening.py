"""What a table must pass before any replay. Advice on noise, or on a leak, is worse than none."""

from dataclasses import replace

import numpy as np

from strategic_usage.advice.design import Design
from strategic_usage.advice.history import History
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError
from strategic_usage.learners.cross_validation import Skill, cross_validate

_RECENT = 4  # One part in this many of a history.


def refuse_leaks(design: Design) -> None:
    """A hard margin is exempt: it is meant for tables that can be separated."""
    leaks = design.history.population.origin.leaks
    if leaks and not design.us.learner.exact:
        gives, it = ("gives", "it") if len(leaks) == 1 else ("give", "them")
        raise InputError(
            f"No advice, as {listed(map(quoted, leaks), len(leaks))} {gives} the label away. What is "
            f"only known after the decision makes any policy look perfect: leave {it} out with --drop. If "
            f"you know {it} on the day of application, confirm that with --trust."
        )


def measure_signal(history: History) -> Skill:
    """How well the scorecard ranks customers whom it has not seen.

    Strong drift can cancel out over a whole history, so its latest periods get a hearing of their own.
    """
    people = history.population
    skill = _demanding(cross_validate(people))
    if skill is None:
        raise InputError("Advice needs at least five good and five bad customers, and in practice hundreds.")
    if skill.signal or people.periods is None:
        return skill
    recent = np.flatnonzero(people.periods >= history.periods - history.periods // _RECENT)
    lately = _demanding(cross_validate(people, recent))
    return lately if lately and lately.signal else skill


def _demanding(skill: Skill | None) -> Skill | None:
    """Twice the usual bar: folds share their rows, so pure noise would pass that one in about ten tables."""
    return skill and replace(skill, chance=0.5 + 2 * (skill.chance - 0.5))
