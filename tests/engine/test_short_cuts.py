"""The engine shares and reuses what it can. Parts that it does not know get none of that, and must agree."""

import numpy as np
import pytest
from helpers import noisy, rounds, separable
from polars.testing import assert_frame_equal

import strategic_usage as su


def _unknown(part):
    """The same behaviour, in a class of which the engine knows nothing."""
    return type("Unknown", (type(part),), {"__dataclass_params__": None})(**vars(part))


def _market(seed, disguise):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    dated, hard = pick(True, False), pick(True, False, False)
    drawn = separable(seed, 1200) if hard else noisy(seed, 1200)
    people = su.Population(
        drawn.x, drawn.y, periods=rng.integers(30, size=1200), weights=pick(None, rng.uniform(1, 2, 1200))
    )
    memories = pick(su.Discount(0), su.Discount(0.5)), pick(su.Everything(), su.Window(3))
    services = [
        su.Service(
            su.HardMargin() if hard else su.Logistic(pick(1, 1, 0.1)),
            disguise(pick(*memories, memories[0])),
            delay=pick(0, 0, 0, 2),
            schedule=pick(su.Schedule(), su.Schedule(), su.Schedule(2)),
            audit=pick(0, 0, 0, 0, 0.1),
            keep_start=not dated and pick(False, False, True),
            sees_everyone=pick(False, False, True),
        )
        for _ in range(4)
    ]
    pools, arrivals = pick([range(4)], [range(4)], [[0, 1], [1, 2]]), su.Replay() if dated else None
    return su.Market(people, services, disguise(su.BestResponse()), pools=pools, arrivals=arrivals)


@pytest.mark.parametrize("seed", range(24))
def test_shared_memories_and_repeated_tallies_change_no_figure(seed):
    known, unknown = (
        su.simulate(_market(seed, disguise), 40, stop_early=False)
        for disguise in (lambda part: part, _unknown)
    )
    assert_frame_equal(known.history, unknown.history, abs_tol=1e-9)
    assert_frame_equal(known.flows, unknown.flows, abs_tol=1e-9)


def test_a_pools_members_share_one_memory_only_if_their_pasts_are_the_same():
    services = [su.Service(su.Logistic(), su.Everything())] * 2
    apart, pooled = (su.Market(noisy(0), services, pools=pools) for pools in ([], [[0, 1]]))
    ours, theirs = rounds(pooled, 3)[-1].services
    assert ours.held is theirs.held
    before = rounds(apart, 3)[-1]
    for own, earlier in zip(su.step(pooled, before).services, before.services, strict=True):
        np.testing.assert_allclose(
            own.held.weights, (2 * earlier.held.weights + before.usage.sum(axis=1)) / 3
        )
