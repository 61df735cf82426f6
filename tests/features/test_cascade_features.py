import numpy as np
import pytest
from scipy import ndimage

from retina_dask.features import contrast, steered
from retina_dask.features.contrast import MAP, MARGIN, PLANES, contrast_planes
from retina_dask.features.invariants import INVARIANTS, describe_run
from retina_dask.features.steered import STEERED, describe_pixels, probe_taps, ridge_directions

SIDE = 96
Y, X = np.mgrid[:SIDE, :SIDE] - SIDE // 2
CENTRE = (SIDE + 1) * (SIDE // 2)


def noise_planes(seed):
    planes = np.random.default_rng(seed).random((len(PLANES), SIDE, SIDE), np.float32)
    return ndimage.gaussian_filter(planes, (0, 1.5, 1.5))


def steered_at(planes, pixels, directions=None):
    directions = ridge_directions(planes) if directions is None else directions
    out = np.empty((len(STEERED), len(pixels)), np.float32)
    describe_pixels(planes, directions, probe_taps(SIDE), np.asarray(pixels), out)
    return out


def striped(level, depth):
    return np.rint(level * (1 - depth * (X % 16 < 3))).astype(np.uint8)


def test_a_flat_image_has_no_contrast():
    planes = contrast_planes(np.full((SIDE, SIDE), 90, np.uint8), np.hypot(Y, X) < 40)
    assert planes.shape == (len(PLANES), SIDE + 2 * MARGIN, SIDE + 2 * MARGIN)
    assert np.abs(planes[: contrast.NOISE]).max() < 1e-3
    assert np.isfinite(planes[:MAP]).all()


@pytest.mark.parametrize(("level", "depth"), [(60, 0.2), (220, 0.2), (120, 0.4)])
def test_contrast_hardly_depends_on_exposure_or_depth(level, depth):
    fov = np.hypot(Y, X) < 44
    usual, other = (contrast_planes(striped(*how), fov)[0] for how in ((120, 0.2), (level, depth)))
    assert usual.min() < -0.5
    np.testing.assert_allclose(other[40:-40, 40:-40], usual[40:-40, 40:-40], atol=0.1)


def test_invariants_match_their_definitions():
    planes, out = noise_planes(0), np.empty((len(INVARIANTS), 32), np.float32)
    describe_run(planes, 40 * SIDE + 30, 21, out)
    for column in (0, 7, 20):
        expected = []
        for plane, step in zip(planes[1:5], (1, 2, 3, 6), strict=True):
            near = plane[40 - step :: step, 30 + column - step :: step][:3, :3].astype(float)
            xx, yy = np.diff(near[1], 2)[0], np.diff(near[:, 1], 2)[0]
            xy = (near[0, 0] + near[2, 2] - near[0, 2] - near[2, 0]) / 4
            gradient = np.hypot(near[1, 2] - near[1, 0], near[2, 1] - near[0, 1])
            expected += [near[1, 1], gradient, *2 * np.linalg.eigvalsh([[xx, xy], [xy, yy]])[::-1]]
        expected += list(planes[[0, 5, 6, 7, 8], 40, 30 + column])
        arms = np.exp(1j * np.pi * np.arange(12) / 12)[:, None] * [-6, -4, -2, 2, 4, 6]
        down, right = np.rint([arms.imag, arms.real]).astype(int)
        lines = planes[1, 40 + down, 30 + column + right].sum(axis=1)
        expected += [-lines.min(), lines.max(), lines.sum()]
        np.testing.assert_allclose(out[:, column], expected, atol=1e-4)


@pytest.mark.parametrize("direction", range(24))
def test_probes_follow_a_ridge_at_their_stated_distances(direction):
    angle = np.pi * direction / 24
    along, across = X * np.cos(angle) + Y * np.sin(angle), Y * np.cos(angle) - X * np.sin(angle)
    planes = np.empty((len(PLANES), SIDE, SIDE), np.float32)
    planes[MAP] = np.exp(-((across / 2) ** 2))
    directions = ridge_directions(planes)
    assert directions[SIDE // 4, SIDE // 4] == direction
    _, stated_along, stated_across = np.array(steered._PROBES).T
    # Whichever way a ramp runs, the frame's axis points up it.
    for ramp, stated, slack in ((across, stated_across, 1e-3), (along, stated_along, 0.71)):
        for sign in (1, -1):
            planes[:] = sign * ramp
            found = steered_at(planes, [CENTRE], directions)[:, 0]
            np.testing.assert_allclose(found, stated, atol=slack)


@pytest.mark.parametrize("turn", [np.rot90, np.fliplr, np.transpose])
def test_steered_features_are_the_same_in_a_turned_image(turn):
    planes = noise_planes(1)
    names = np.arange(SIDE**2).reshape(SIDE, SIDE)
    pixels = names[30:60, 30:60].ravel()
    turned = np.array([turn(plane) for plane in planes])
    moved = np.argsort(turn(names).ravel())[pixels]
    difference = np.abs(steered_at(planes, pixels) - steered_at(turned, moved))
    # Exactly diagonal frames round their probes to different pixels.
    assert (difference.max(axis=0) < 1e-4).mean() > 0.75


def test_no_probe_reaches_beyond_the_margin():
    offsets, steps, _ = probe_taps(SIDE)
    for reached in (offsets, offsets + steps[:, None]):
        plane, y, x = np.unravel_index(reached.astype(int), (len(PLANES), SIDE, SIDE))
        assert (plane == np.array(steered._PROBES)[:, 0]).all()
        assert max(y.max(), x.max()) <= 2 * MARGIN
