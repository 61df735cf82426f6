import cv2
import numpy as np
import pytest

from retina_dask.imaging.halving import halved, restored
from retina_dask.imaging.simulate import draw_fundus


@pytest.mark.parametrize("first", [80, 128])
def test_halving_keeps_the_mask_exactly_and_the_levels_nearly(first):
    _, label, fov = draw_fundus(0, 400)
    levels = cv2.GaussianBlur(label * np.uint8(255), (0, 0), 0.9) * fov
    back = restored(halved(levels), levels >= first, fov, first)
    np.testing.assert_array_equal(back >= first, levels >= first)
    assert not back[~fov].any()
    assert np.abs(back.astype(int) - levels)[levels > 0].mean() < 20
