"""Checking what plug-ins hand back, before compiled code trusts it. What passes is read-only."""

from dataclasses import replace
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Mask, all_finite, as_floats, frozen
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import Choice, Context, Fit, Held, checked_scores
from strategic_usage.core.roster import Roster
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.logistic import Logistic
from strategic_usage.rules.arrivals import Replay
from strategic_usage.rules.memory import Discount, Everything, SupportOnly, Window
from strategic_usage.rules.users import BestResponse, WholeLoans

_OURS = {HardMargin, Logistic, Discount, Everything, Window, SupportOnly, BestResponse, WholeLoans, Replay}
"""Our own parts, whose answers are right and read-only as they come. Their subclasses are checked."""


def held(memory: object, answer: Held, context: Context) -> Held:
    """A memory's answer, with an entry for each record."""
    if type(memory) in _OURS:
        return answer
    check_type("What a memory's `update` returns", answer, Held)
    rows = len(context.y)
    seen = _mask(memory, "seen", answer.seen, rows)
    weights = None if answer.weights is None else _numbers(memory, "weights", answer.weights, (rows,))
    if weights is None and context.weighted:
        raise InputError(f"{_name(memory)} gives no weights, which every learner but a hard margin needs.")
    return Held(seen, weights, answer.carry, _per_record(answer.per_record, rows))


def fit(learner: object, answer: Fit, x: Floats) -> Fit:
    """A learner's answer, for the records with these features."""
    if type(learner) in _OURS:
        return answer.on(x)
    check_type("What a learner's `fit` returns", answer, Fit)
    scores, support = answer.known_scores, answer.support
    if support is not None:
        support = np.asarray(support)
        rows = support.ravel().tolist()
        in_range = not rows or (support.dtype.kind in "iu" and min(rows) >= 0 and max(rows) < len(x))
        if support.ndim != 1 or not in_range:
            raise InputError(f"A fit's support must be a list of rows, from 0 to {len(x) - 1:,}.")
        support = support.astype(np.int64, copy=False)
    scores = None if scores is None else checked_scores(scores, len(x))
    per_record = _per_record(answer.per_record, len(x))
    return Fit(answer.model, scores, support, answer.warm, answer.converged, answer.carry, per_record, x=x)


def loss(learner: object, answer: Any, users: int) -> Floats:
    """A learner's loss on each user."""
    return answer if type(learner) in _OURS else _numbers(learner, "loss", answer, (users,))


def choice(rule: object, answer: Choice, shape: tuple[int, ...]) -> Choice:
    """A user rule's answer, in which each service's column is contiguous."""
    if type(rule) in _OURS:
        return answer
    check_type("What a user rule's `choose` returns", answer, Choice)
    usage = as_floats("Usage", np.transpose(answer.usage)).T
    if usage.shape != shape or not usage.min() >= 0:
        raise InputError(f"{_name(rule)} must give a usage of 0 or more for each user and service.")
    possible: Any = None if answer.possible is None else np.asarray(answer.possible)
    if possible is not None and possible.shape != shape:
        raise InputError(f"{_name(rule)} must give `possible` for each user and service, or not at all.")
    return Choice(usage, possible, answer.carry)


def roster(part: object, answer: Roster, given: Roster, everyone: Roster) -> Roster:
    """A dynamics' answer, without its carry. Arrays that the part left alone stay the very same objects."""
    if type(part) in _OURS:
        return answer
    check_type("What a part's `move` returns", answer, Roster)
    person, changed = answer.person, dict[str, Any]()
    if person is not given.person:
        person = changed["person"] = _whole_numbers(part, "person", person, np.size(person), len(everyone))
        changed["whole"] = len(person) == len(everyone) and np.array_equal(person, everyone.person)
    users = len(person)

    def is_new(name: str) -> bool:
        value = getattr(answer, name)
        return value is not None and (value is not getattr(given, name) or users != len(given))

    for name, shape in {"x": (users, everyone.x.shape[1]), "y": (users,), "effort": (users,)}.items():
        if is_new(name):
            changed[name] = _numbers(part, name, getattr(answer, name), shape)
            if not all_finite(changed[name].ravel()):
                raise InputError(f"{_name(part)} must give a finite `{name}`.")
    if "y" in changed and not np.array_equal(changed["y"], everyone.y[person]):
        raise InputError(f"{_name(part)} must leave each user's label as it is.")
    for name in filter(is_new, ("active", "disguised")):
        changed[name] = _mask(part, name, getattr(answer, name), users)
    if is_new("identity"):
        changed["identity"] = _whole_numbers(part, "identity", answer.identity, users, np.inf)
    return replace(answer, **changed, carry=None) if changed or answer.carry is not None else answer


def _per_record(values: Any, rows: int) -> Any:
    if values is not None and np.shape(values)[:1] != (rows,):
        raise InputError(f"`per_record` must be an array whose first axis has the {rows:,} records on file.")
    return None if values is None else frozen(np.asarray(values).view())


def _numbers(part: object, name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    numbers = as_floats(name.capitalize(), values)
    if numbers.shape != shape:
        raise InputError(f"{_name(part)} must give its `{name}` the shape {shape}, not {numbers.shape}.")
    return numbers


def _mask(part: object, name: str, values: Any, rows: int) -> Mask:
    mask = np.ascontiguousarray(values)
    if mask.dtype != bool or mask.shape != (rows,):
        raise InputError(f"{_name(part)} must give `{name}` as one True or False for each user.")
    return frozen(mask)


def _whole_numbers(part: object, name: str, values: Any, users: int, below: float) -> Any:
    numbers = np.ascontiguousarray(values)
    in_range = not users or (numbers.dtype.kind in "iu" and numbers.min() >= 0 and numbers.max() < below)
    if numbers.shape != (users,) or not in_range:
        raise InputError(
            f"{_name(part)} must give `{name}` as one whole number for each user, counted from 0."
        )
    return frozen(numbers.astype(np.int64, copy=False))


def _name(part: object) -> str:
    return type(part).__name__
