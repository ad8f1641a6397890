"""Reject inference: a record of each declined user, labelled with the model's chance that they are good."""

from collections.abc import Callable

import numpy as np

from strategic_usage.core.arrays import Floats, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.parts import FLOOR, Held
from strategic_usage.engine.state import Guesses, Observation, ServiceState, SoftLabels, State

_Arrived = tuple[Observation, ...]


def with_declines(state: State, j: int, real: Floats) -> Observation:
    """What service j saw, and an inferred record of each active user whom it declined and did not see."""
    market, setup = state.market, state.market.setup
    inferred = state.roster.active & ~state.approved[:, j] & (real == 0)
    if setup.shared_gates:
        inferred &= state.admitted()[:, j]
    # The usage that it would have seen, its pool's included, had every service approved the user alike.
    users = setup.valuation
    sizes = setup.sizes if users and users.by_size else [1.0] * len(setup.sizes)
    usage = sum(sizes[k] for k in market.peers[j]) / sum(sizes) * (users.copies if users else 1)
    log_odds = state.offers.raw[:, j][inferred] + setup.typical_stakes[j].log_odds
    guesses = Guesses(inferred.nonzero()[0], np.exp(-np.logaddexp(0, -log_odds)))
    return Observation(state.rows, real + inferred * (market.services[j].infer * usage), guesses)


def single_labels(own: ServiceState, arrived: _Arrived, true: Floats) -> SoftLabels:
    """Each record's label where it is observed only once, as in a replay: the `true` one, or the guess."""
    y = own.labels.y.copy() if own.labels else true * own.held.seen
    for seen in arrived:
        rows = seen.records
        y[rows] = true[rows]
        if seen.guesses:
            y[seen.rows_of(seen.guesses.users)] = 2 * seen.guesses.chance - 1
    return SoftLabels(frozen(y))


def mean_labels(
    own: ServiceState, arrived: _Arrived, true: Floats, held: Held, update: Callable[[Held, _Arrived], Held]
) -> SoftLabels:
    """Each record's label as the mean of its observations, real and inferred, as the memory weighs them.

    Only the memory knows those weights. It has just given `held`, and `update` plays it twice more: on the
    real usage alone, and on that with the good share of the inferred.
    """
    before = own.labels or SoftLabels(true)
    real = update(before.real or own.held, tuple(_part(seen, good=False) for seen in arrived))
    real_or_good = update(before.real_or_good or own.held, tuple(_part(seen, good=True) for seen in arrived))
    assert held.weights is not None and real.weights is not None and real_or_good.weights is not None
    good = real.weights * (true > 0) + (real_or_good.weights - real.weights)
    y = np.where(held.seen, 2 * good / np.maximum(held.weights, FLOOR) - 1, 0.0)

    if len(arrived) == 1 and (guesses := arrived[0].guesses):  # A first observation must come out as it is.
        rows = arrived[0].rows_of(guesses.users)
        first = (held.seen & ~own.held.seen)[rows] & (np.bincount(arrived[0].records)[rows] == 1)
        if not np.allclose(y[rows[first]], 2 * guesses.chance[first] - 1, atol=1e-6):
            raise InputError(
                "This memory's weights are not in proportion to usage, so it cannot average a user's "
                "inferred labels over the rounds. Use it without `infer`, or in a replay."
            )
    return SoftLabels(frozen(y.clip(-1, 1)), real, real_or_good)


def _part(seen: Observation, *, good: bool) -> Observation:
    """The real usage of an observation, and perhaps the `good` share of its inferred usage."""
    usage = seen.usage.copy()
    if seen.guesses:
        usage[seen.guesses.users] *= seen.guesses.chance * good
    return Observation(seen.rows, usage)
