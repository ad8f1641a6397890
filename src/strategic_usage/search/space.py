"""The markets among which a search looks."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self

from strategic_usage.core.errors import InputError, check_choice, check_count
from strategic_usage.core.parts import Learner, Memory, Users, check_part
from strategic_usage.engine.market import Market
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.rules.memory import Discount
from strategic_usage.rules.users import BestResponse

# The fewest and the most of each. Hypothesis draws only so many numbers for one example.
_SIZES = {"users": (2, 50), "services": (1, 10), "features": (1, 10)}


@dataclass(frozen=True)
class Space:
    """`find` explains each field."""

    memory: Memory = field(default_factory=Discount)
    learner: Learner = field(default_factory=HardMargin)
    choice: Users = field(default_factory=BestResponse)
    users: range = range(2, 17)
    services: range = range(1, 4)
    features: range = range(1, 7)
    separable: bool = True
    adapt: Callable[[Market], Market] = lambda market: market

    @classmethod
    def of(cls, **options: Any) -> Self:
        for name in options:
            check_choice("option", name, [known.name for known in fields(cls)])
        options.update({name: _sizes(name, options[name]) for name in _SIZES if name in options})
        space = cls(**options)
        check_part(space.learner, Learner)
        return space


def _sizes(name: str, given: Any) -> range:
    fewest, most = _SIZES[name]
    if not isinstance(given, range):
        check_count(f"The number of {name}, unless it is a range,", given, fewest)
        given = range(given, given + 1)
    if not given or given.step != 1 or given[0] < fewest or given[-1] > most:
        raise InputError(f"A search takes from {fewest} to {most} {name}, in steps of 1, not {given!r}.")
    return given
