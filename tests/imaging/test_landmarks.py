import numpy as np
import pytest

from retina_dask.basics.errors import ImageError
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.landmarks import Landmarks, Point
from retina_dask.imaging.overlay import OPACITY, VESSEL_COLOURS, overlay
from retina_dask.imaging.placement import Placement
from retina_dask.imaging.simulate import draw_fundus


def ellipse(shape, y, x, height, width):
    ys, xs = np.indices(shape)
    return np.hypot((ys - y) / height, (xs - x) / width) <= 0.5


@pytest.mark.parametrize(("height", "width"), [(40, 36), (130, 100), (190, 230)])
def test_a_drawn_disc_survives_a_row(height, width):
    drawn = ellipse((400, 500), 200.3, 260.6, height, width)
    disc = Landmarks.of_row(Landmarks.of_disc_mask(drawn).row())
    assert disc.disc == pytest.approx((200.3, 260.6), abs=0.1)
    assert disc.disc_diameter == pytest.approx(np.sqrt(height * width), rel=0.005)
    mask = disc.disc_mask(drawn.shape)
    assert (mask & drawn).sum() / (mask | drawn).sum() > 1 - 1 / height


def test_a_ring_with_a_stray_dot_is_the_disc_that_it_encloses():
    disc = ellipse((200, 200), 90, 120, 70, 60)
    ring = disc & ~ellipse((200, 200), 90, 120, 64, 54)
    ring[5:8, 5:8] = True
    assert Landmarks.of_disc_mask(ring) == Landmarks.of_disc_mask(disc)


def test_a_mask_of_something_else_is_not_taken_for_a_disc():
    _, vessels, fov = draw_fundus(0, 200)
    for mask in (vessels, vessels & ellipse((200, 200), 100, 150, 90, 90), fov):
        with pytest.raises(ImageError, match="not a disc"):
            Landmarks.of_disc_mask(mask)


def test_what_is_missing_stays_missing():
    nothing = Landmarks.of_row({"disc_x": np.nan, "disc_y": 3.0, "fovea_x": None})
    assert nothing == Landmarks() == Landmarks.of_disc_mask(np.zeros((9, 9), bool))
    assert set(nothing.row().values()) == {None}
    assert not Landmarks(Point(4, 4)).disc_mask((9, 9)).any()


def test_landmarks_move_to_the_grid_as_the_picture_does():
    placement = Placement(600, 900, -40, 110, 700, 256)
    drawn = ellipse((600, 900), 250, 640, 120, 100)
    moved = Landmarks.of_disc_mask(drawn).on_grid(placement)
    there = Landmarks.of_disc_mask(placement.region_to_grid(drawn))
    assert moved.disc == pytest.approx(there.disc, abs=0.1)
    assert moved.disc_diameter == pytest.approx(there.disc_diameter, rel=0.01)
    assert moved.on_photograph(placement).disc == pytest.approx((250, 640), abs=0.01)


def test_an_overlay_tints_each_kind_of_vessel_and_leaves_its_input():
    random = np.random.default_rng(0)
    rgb = random.integers(0, 256, (20, 75, 3), np.uint8)
    mask, artery, vein = random.random((3, 20, 75)) < np.reshape([0.1, 0.5, 0.5], (3, 1, 1))
    before = rgb.copy()
    for vessels, kinds in ((Vessels(mask, artery, vein), 2 * vein + artery), (mask, 0 * mask)):
        tinted = (1 - OPACITY) * rgb + OPACITY * np.array(VESSEL_COLOURS)[kinds]
        expected = np.where(mask[..., None], tinted, rgb)
        np.testing.assert_allclose(overlay(rgb, vessels), expected, atol=0.8)
    np.testing.assert_array_equal(rgb, before)
    with pytest.raises(ValueError, match="the vessels are"):
        overlay(rgb, mask[1:])


def test_zones_are_drawn_from_the_margin_of_the_disc():
    landmarks = Landmarks(Point(150, 160), 40, fovea=Point(280, 20))
    picture = overlay(np.zeros((300, 320, 3), np.uint8), np.zeros((300, 320), bool), landmarks)
    y, x = np.nonzero(picture[..., 2] > 127)
    from_margin = np.hypot(y - 150, x - 160) / 40 - 0.5
    assert set(np.round(from_margin, 1)) == {0.5, 1.0, 2.0}
    assert picture[280, 20, 0] > 200 < picture[150, 180, 0]
