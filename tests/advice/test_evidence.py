import numpy as np
import pytest
from scipy import stats

from strategic_usage.advice.evidence import log_ratio, total


def test_a_few_equal_blocks_give_students_interval_however_often_they_are_replayed():
    blocks = np.random.default_rng(0).normal(3, 2, 5)
    found = total(np.tile(blocks, (50, 1)), np.ones(5)).interval()
    assert found[1:] == pytest.approx(stats.ttest_1samp(5 * blocks, 0).confidence_interval())


def test_degrees_of_freedom_follow_the_variance_that_is_used():
    spells, zigzag = np.repeat(np.resize([1.0, -1], 10), 3), np.resize([1.0, -1], 30)
    assert total(spells[None], np.ones(30)).freedom == pytest.approx(9)
    assert total(zigzag[None], np.ones(30)).freedom == pytest.approx(29)


@pytest.mark.parametrize("spell", [1, 3])
def test_intervals_cover_luck_that_comes_in_spells_on_a_growing_book(spell):
    rng, sizes, covered = np.random.default_rng(1), np.linspace(1, 3, 30), 0
    for _ in range(400):
        luck = np.convolve(rng.standard_normal(29 + spell), np.ones(spell), "valid")
        _, low, high = total((sizes + luck * sizes**0.5)[None], sizes).interval()
        covered += low <= sizes.sum() <= high
    assert 0.89 < covered / 400 < 0.99


def test_in_one_stratum_the_ratio_is_the_plain_relative_risk():
    found = log_ratio(*np.array([[300.0], [1000], [700], [3000]])).interval()
    risk = stats.contingency.relative_risk(300, 1000, 400, 2000)
    assert np.exp(found) == pytest.approx([risk.relative_risk, *risk.confidence_interval()], rel=0.002)


def test_a_group_that_only_grew_in_a_bad_year_has_a_ratio_of_one():
    size, everyone, share = np.array([50.0, 700]), np.array([1000.0, 1000]), np.array([0.1, 0.5])
    assert log_ratio(share * size, size, share * everyone, everyone).mean == pytest.approx(0, abs=1e-9)
