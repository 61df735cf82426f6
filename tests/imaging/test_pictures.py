import numpy as np
import pytest

from retina_dask.imaging.simulate import draw_fundus


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_eye_has_dark_vessels_inside_a_lit_field(seed):
    rgb, label, fov = draw_fundus(seed, (300, 360))
    assert rgb.shape == (300, 360, 3)
    assert 0.03 < label[fov].mean() < 0.2
    assert not label[~fov].any()
    assert rgb[~fov].max() < 15 < rgb[fov].min()
    assert np.median(rgb[label, 1]) < np.median(rgb[fov & ~label, 1]) - 8


def test_the_seed_decides_the_eye():
    np.testing.assert_array_equal(draw_fundus(4, 128)[0], draw_fundus(4, 128)[0])
    assert (draw_fundus(4, 128)[1] != draw_fundus(5, 128)[1]).any()
