import cv2
import numpy as np
import pytest

from retina_dask.imaging.halving import halved, restored
from retina_dask.imaging.simulate import draw_fundus


def test_halving_keeps_the_mask_exactly_and_the_levels_nearly():
    _, label, fov = draw_fundus(0, 400)
    levels = cv2.GaussianBlur(label * np.uint8(255), (0, 0), 0.9) * fov
    back = restored(halved(levels), levels >= 128, fov)
    np.testing.assert_array_equal(back >= 128, levels >= 128)
    assert not back[~fov].any()
    assert np.abs(back.astype(int) - levels)[levels > 0].mean() < 20


@pytest.mark.parametrize("size", [54, 100, 300])
def test_a_faint_thin_vessel_stays_in_one_piece_at_any_size(size):
    line = cv2.line(np.zeros((64, 64), np.uint8), (5, 9), (58, 31), 1, lineType=cv2.LINE_4)
    levels = 75 * cv2.dilate(line, np.ones((3, 3), np.uint8)) + 55 * line
    back = restored(halved(levels), levels >= 128, np.ones((64, 64), bool))
    drawn = (cv2.resize(back, (size, size)) >= 128).view(np.uint8)
    assert cv2.connectedComponents(drawn)[0] == 2
