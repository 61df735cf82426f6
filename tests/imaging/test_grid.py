import cv2
import numpy as np
import pytest

from retina_dask.features.gaussian import derivatives
from retina_dask.imaging.grid import Field, fill_outside, place, to_grid
from retina_dask.imaging.placement import Placement


def disc(shape, y, x, diameter):
    rows, columns = np.indices(shape)
    return Field(np.hypot(rows - y, columns - x) <= diameter / 2, y, x, diameter)


@pytest.mark.parametrize(
    ("top", "left", "size"), [(0, 0, 33), (5, 9, 64), (-20, -7, 113), (40, 60, 75), (-90, -80, 290)]
)
def test_shrinking_matches_opencv(top, left, size):
    rgb = np.random.default_rng(size).integers(0, 256, (90, 120, 3), np.uint8)
    mask, placement = rgb[..., 0] > 100, Placement(90, 120, top, left, size, 32)
    square = np.s_[200 + top : 200 + top + size, 200 + left : 200 + left + size]
    for found, padded in (
        (placement.to_grid(rgb), np.pad(rgb, ((200, 200), (200, 200), (0, 0)), "edge")),
        (placement.mask_to_grid(mask), np.pad(mask * 255, 200)),
    ):
        expected = cv2.resize(padded[square] * 1.0, (32, 32), interpolation=cv2.INTER_AREA)
        np.testing.assert_allclose(found, expected, atol=0.51)
    assert rgb.flags.writeable


@pytest.mark.parametrize("diameter", [60, 100, 170, 333])
def test_a_spot_returns_to_where_it_was(diameter):
    field = disc((300, 420), 140.3, 230.8, diameter)
    placement = place(field, 100)
    spot = disc((300, 420), 150, 222, diameter / 5).mask
    back = placement.to_photograph(placement.mask_to_grid(spot))
    assert back.shape == spot.shape
    centre = np.average(np.indices(back.shape).reshape(2, -1), axis=1, weights=back.ravel())
    np.testing.assert_allclose(centre, (150, 222), atol=0.1)


def test_a_field_near_the_working_diameter_keeps_its_pixels():
    field = disc((110, 130), 54, 70, 104)
    rgb = np.random.default_rng(0).integers(0, 256, (110, 130, 3), np.uint8)
    placement = place(field, 100)
    image = to_grid(rgb, field, placement)
    inner = disc((110, 130), 54, 70, 96).mask
    np.testing.assert_array_equal(placement.to_photograph(image.rgb)[inner], rgb[inner])
    np.testing.assert_array_equal(placement.to_photograph(image.fov.view(np.uint8)), field.mask)


def test_filling_leaves_no_edge_at_the_rim():
    fov = disc((128, 128), 63.5, 63.5, 110).mask
    rgb = np.dstack([fov * np.linspace(80, 140, 128)] * 3).astype(np.uint8)
    before, after = (derivatives(one[..., 1], 2)[3][fov] for one in (rgb, fill_outside(rgb, fov)))
    assert np.abs(after).max() < np.abs(before).max() / 20


@pytest.mark.parametrize("size", [40, 64, 150])
def test_points_move_as_pixels_do(size):
    placement = Placement(120, 160, top=-7, left=21, size=size, side=64)
    block = np.zeros((120, 160), bool)
    block[10:20, 30:46] = True
    share = placement.mask_to_grid(block) / 255
    centre = tuple((np.indices(share.shape) * share).sum((1, 2)) / share.sum())
    assert placement.point_to_grid(14.5, 37.5) == pytest.approx(centre, abs=0.1)
    assert placement.point_to_photograph(*centre) == pytest.approx((14.5, 37.5), abs=0.1)
    assert placement.length_to_grid(160**0.5) == pytest.approx(share.sum() ** 0.5, rel=0.01)
