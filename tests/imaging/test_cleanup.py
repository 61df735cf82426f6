import numpy as np
import pytest

from benchmarks.plain_salem import plain_cleanup
from retina_dask.imaging.cleanup import remove_small_segments


@pytest.mark.parametrize("min_pixels", [1, 2, 15, 200, 10_000])
@pytest.mark.parametrize(
    ("shape", "top"), [((1, 40), 256), ((30, 1), 3), ((45, 50), 4), ((40, 31), 256)]
)
def test_one_pass_equals_thresholding_at_every_level(min_pixels, shape, top):
    levels = np.random.default_rng(top).integers(0, top, shape, np.uint8)
    expected = plain_cleanup(levels, min_pixels)
    np.testing.assert_array_equal(remove_small_segments(levels, min_pixels), expected)


@pytest.mark.parametrize(("length", "level"), [(14, 10), (15, 200)])
def test_a_diagonal_of_exactly_fifteen_pixels_survives(length, level):
    levels = np.full((20, 20), 10, np.uint8)
    levels[range(length), range(length)] = 200
    assert remove_small_segments(levels, 15).max() == level
