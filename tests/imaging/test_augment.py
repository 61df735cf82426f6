import numpy as np
import pytest

from retina_dask.imaging.augment import degrade
from retina_dask.imaging.grid import GridImage, fill_outside
from retina_dask.imaging.simulate import draw_fundus


@pytest.fixture(scope="module")
def eye():
    rgb, label, fov = draw_fundus(0, 256)
    return GridImage(fill_outside(rgb, fov), fov), label.astype(np.float32)


def test_no_strength_changes_nothing(eye):
    green, vessel = degrade(*eye, 0.0, np.random.default_rng(0))
    np.testing.assert_array_equal(green, eye[0].rgb[..., 1])
    np.testing.assert_array_equal(vessel, eye[1])


def test_views_differ_by_seed_alone_and_keep_their_vessels(eye):
    image, label = eye
    views = [degrade(*eye, 1.0, np.random.default_rng(seed)) for seed in (*range(30), 0)]
    np.testing.assert_array_equal(views[0][0], views[-1][0])
    assert len({green.tobytes() for green, _ in views}) == 30
    for _, vessel in views:
        assert vessel.sum() == pytest.approx(label.sum(), rel=0.01)
    # Against the pixels three to one side, which share the vessel's light.
    beside = np.roll(label, 3, axis=0) > label
    assert all(green[label > 0].mean() < green[beside & image.fov].mean() for green, _ in views)


def test_a_black_photograph_stays_finite(eye):
    black = GridImage(np.zeros_like(eye[0].rgb), eye[0].fov)
    with np.errstate(all="raise", under="ignore"):
        for seed in range(10):
            assert degrade(black, eye[1], 1.0, np.random.default_rng(seed))[0].mean() < 5
