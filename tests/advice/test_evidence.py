import numpy as np
import pytest
from scipy import stats

from strategic_usage.advice.evidence import Bounded, Estimate, estimate, from_best, verdict
from strategic_usage.advice.plans import Draw, shifts
from strategic_usage.advice.retention import recommend, worst_of
from strategic_usage.core.stakes import Stakes


def test_equal_draws_give_students_interval_over_the_blocks():
    blocks = np.random.default_rng(0).normal(3, 2, 10)
    found = estimate(np.tile(blocks, (50, 1)), np.array(shifts(50)), np.ones(10), in_order=False).bounded()
    assert found[1:] == pytest.approx(stats.ttest_1samp(10 * blocks, 0).confidence_interval())


@pytest.mark.parametrize("luck", ["of the blocks", "in long spells", "of whole draws"])
def test_intervals_cover_each_kind_of_luck(luck):
    rng, sizes, covered = np.random.default_rng(1), np.linspace(1, 3, 24), 0
    for _ in range(300):
        profits = sizes + rng.standard_normal((10, 24)) + rng.standard_normal(24) * sizes**0.5
        if luck == "in long spells":
            profits += np.convolve(rng.standard_normal(26), np.ones(3), "valid")
        if luck == "of whole draws":  # The table has its own share, which the draws cannot average away.
            profits += rng.standard_normal() + rng.standard_normal((10, 1))
        _, low, high = estimate(profits, np.array(shifts(10)), sizes, in_order=True).bounded()
        covered += low <= sizes.sum() <= high
    assert 0.88 < covered / 300 < 0.995


def test_picking_the_best_of_equals_seldom_rules_one_out():
    rng, ruled_out = np.random.default_rng(2), 0
    for first, *others in rng.standard_normal((1000, 7)):
        ruled_out += from_best([Estimate(first - other, 2**0.5, 1e6) for other in others]).high < 0
    assert 0 < ruled_out <= 25


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(-5, 0, "as good"), (-6, -5, "cannot tell"), (-20, -6, "clearly worse")]
)
def test_verdicts_rest_on_the_whole_interval(low, high, expected):
    assert verdict(Bounded((low + high) / 2, low, high), 5) == expected


def test_the_shortest_that_is_shown_is_advised_or_else_the_least_loss():
    alone = {"short": Bounded(-1, -2, 0), "middle": Bounded(0, -1, 0), "long": Bounded(-2, -4, 0)}
    rivals = {"short": Bounded(-9, -30, 0), "middle": Bounded(-3, -8, 0), "long": Bounded(0, -7, 0)}
    assert recommend(alone, 5) == "short"
    assert recommend(worst_of([alone, rivals]), 8) == "middle"
    assert recommend(worst_of([alone, rivals]), 5) == "long"


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_draws_stakes_average_those_given(count):
    shifted = [Draw(0, 0, shift, 1).shifted(Stakes(0.04, 0.8)) for shift in shifts(count)]
    assert np.mean([(own.gain, own.cost) for own in shifted], axis=0) == pytest.approx([0.04, 0.8])
    assert len({own.log_odds for own in shifted}) == count
