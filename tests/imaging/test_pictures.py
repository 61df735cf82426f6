import numpy as np
import pytest

from retina_dask.imaging.overlay import overlay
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


def test_an_overlay_tints_the_mask_only_and_leaves_its_input():
    rgb, mask = np.full((5, 5, 3), (200, 100, 0), np.uint8), np.eye(5, dtype=bool)
    picture = overlay(rgb, mask)
    np.testing.assert_allclose(picture[mask], [[60, 208.5, 178.5]] * 5, atol=0.5)
    assert (picture[~mask] == (200, 100, 0)).all()
    assert (rgb == (200, 100, 0)).all()
