"""The errors that a caller can put right, and the checks that raise them."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real


class InputError(ValueError):
    """A mistake in the data or the settings. The message names the cause."""


class NotSeparableError(InputError):
    """No model of a hard-margin learner's class is right about everyone that it remembers."""


class TooCloseError(InputError):
    """The classes are too close together for a hard-margin fit to be verified."""


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, above: bool = False, below: bool = False
) -> None:
    """Require a finite number from `low` to `high`; `above` and `below` leave out those ends."""
    if isinstance(value, (float, int, Real)) and not isinstance(value, bool):
        number = float(value)
        at_open_end = (above and number == low) or (below and number == high)
        if math.isfinite(number) and low <= number <= high and not at_open_end:
            return
    bounds = f"{'above' if above else 'at least'} {low:g}"
    if high < math.inf:
        bounds += f" and {'below' if below else 'at most'} {high:g}"
    raise InputError(f"{name} must be a number {bounds}, not {value!r}.")


def check_count(name: str, value: object, low: int) -> None:
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or int(value) < low:
        raise InputError(f"{name} must be a whole number, at least {low}, not {value!r}.")


def check_type(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of the type {kind.__name__}, not {type(value).__name__}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Require one of `choices`, and point to the nearest otherwise."""
    if not isinstance(value, str) or value not in choices:
        nearest = get_close_matches(str(value), choices, n=1, cutoff=0.5)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}."
        raise InputError(f"Unknown {name} {value!r}: {hint}")


def check_services(what: str, members: object, services: int) -> None:
    """Require a list of numbers of services, as a pool or a register has."""
    if not isinstance(members, Collection):
        raise InputError(f"A {what} lists services by their numbers, such as [0, 1], not {members!r}.")
    for member in members:
        check_count(f"A {what}'s member", member, 0)
        if member >= services:
            raise InputError(f"A {what} names service {member}, but they run from 0 to {services - 1}.")


class DrawingError(RuntimeError):
    """The renderer of pictures failed. The message says why."""
