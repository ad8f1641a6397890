"""Calls to a service's memory and learner, with their answers checked and made read-only."""

import numpy as np

from strategic_usage.core.arrays import Floats, all_finite, as_floats, frozen
from strategic_usage.core.context import Context
from strategic_usage.core.errors import InputError, check_type
from strategic_usage.core.parts import Fit, Held, Learner, Memory
from strategic_usage.engine.state import Position, ServiceState


def remember(memory: Memory, own: ServiceState, observed: Floats, context: Context) -> Held:
    held = memory.update(own.held, observed, own.fit, context)
    check_type("What a memory's `update` returns", held, Held)
    if held.seen.dtype != bool or held.seen.shape != observed.shape:
        raise InputError(f"{memory!r} must give `seen` as one True or False for each user.")
    frozen(held.seen)
    if held.weights is not None:
        return Held(held.seen, as_floats("Weights", held.weights), held.carry)
    if context.weighted:
        raise InputError(
            f"{type(memory).__name__} gives no weights, which every learner but a hard margin needs."
        )
    return held


def retrain(position: Position, learner: Learner, held: Held, fit: Fit, context: Context) -> Fit:
    """The model stays if no retraining is due, if the learner is content, or if nobody is remembered."""
    if not context.retrains or learner.keeps(fit, held.seen, context) or not np.count_nonzero(held.seen):
        return fit
    return train(position, learner, held, fit, context)


def train(position: Position, learner: Learner, held: Held, last: Fit | None, context: Context) -> Fit:
    """Fit a model. An error names the service and the round."""
    try:
        fit = learner.fit(held, last, context)
        return fit if last and fit is last else checked(fit, len(context.y))
    except InputError as error:
        who = f"Service {position.market.names[context.service or 0]}"
        when = "at its start" if last is None else f"in round {position.round}"
        cause = str(error)
        error.args = (f"{who} failed {when}: {cause[:1].lower()}{cause[1:]}",)
        raise


def checked(fit: Fit, users: int) -> Fit:
    check_type("What a learner's `fit` returns", fit, Fit)
    scores = as_floats("Scores", fit.scores)
    if scores.shape != (users,) or not all_finite(scores):
        raise InputError(f"A model must give one finite score for each of the {users:,} users.")
    return Fit(fit.model, scores, fit.support, fit.warm, fit.converged)
