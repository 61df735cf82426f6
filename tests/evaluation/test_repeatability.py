import numpy as np
import pytest

from retina_dask.evaluation.repeatability import Sums

# Table 2 of Shrout and Fleiss (1979): six targets, each rated four times. ICC(1,1) is 0.17.
RATINGS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def simulated(random, icc, count=40):
    eyes = np.repeat(np.arange(count), random.integers(1, 5, count))
    truth = random.normal(size=count) * icc**0.5
    return truth[eyes] + random.normal(size=len(eyes)) * (1 - icc) ** 0.5, eyes


def test_the_published_example():
    found = Sums.of_values(np.ravel(RATINGS), np.repeat(list("abcdef"), 4)).repeatability()
    assert found[:2] == (6, 24)
    assert found[3:] == pytest.approx((6.26**0.5, 0.166, -0.133, 0.723), abs=0.001)


def test_the_interval_holds_the_truth_for_groups_of_unequal_size():
    random = np.random.default_rng(0)
    found = [Sums.of_values(*simulated(random, 0.8)).repeatability() for _ in range(1000)]
    assert np.mean([f.icc_low < 0.8 < f.icc_high for f in found]) == pytest.approx(0.95, abs=0.02)
    assert np.mean([f.within_sd**2 for f in found]) == pytest.approx(0.2, rel=0.02)


def test_sums_add_without_losing_small_differences():
    values, eyes = simulated(np.random.default_rng(1), 0.7)
    parts = (Sums.of_values(values[eyes % 3 == n] + 1e8, eyes[eyes % 3 == n]) for n in range(4))
    whole = Sums.of_values(values, eyes).repeatability()
    assert sum(parts, Sums()).repeatability()[3:] == pytest.approx(whole[3:], rel=1e-6)


@pytest.mark.parametrize(
    ("values", "eyes", "icc"),
    [
        ([np.nan] * 6, 0, None),
        ([1, 2, np.nan, 3, np.nan, np.nan], 1, None),
        ([0.1, 0.1, 0.1, 0.1, 0.1, 0.1], 2, None),
        ([1, 1, 1, 2, 2, np.nan], 2, 1),
    ],
)
def test_too_little_to_tell_gives_none(values, eyes, icc):
    found = Sums.of_values(values, [0, 0, 0, 1, 1, 1]).repeatability()
    assert (found.eyes, found.icc) == (eyes, icc)
