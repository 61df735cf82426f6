import cv2
import numpy as np
import pytest
import skimage.data
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.imaging.fingerprint import FINGERPRINT_BYTES, fingerprint, matches, matching_pairs
from retina_dask.imaging.grid import on_grid
from tests.decoding.forms import saved

REAL = cv2.resize(skimage.data.retina(), (556, 556), interpolation=cv2.INTER_AREA)


def print_of(rgb):
    image, field, placement = on_grid(np.ascontiguousarray(rgb), 540)
    return np.frombuffer(fingerprint(image.rgb, field.on_grid(placement, image.fov)), np.uint8)


def resaved(rgb, quality):
    return decode_photograph(saved(rgb, "JPEG", quality=quality)).rgb


@pytest.mark.parametrize(
    "copy",
    [
        resaved(REAL, 50),
        resaved(REAL, 95),
        cv2.resize(REAL, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        resaved(cv2.resize(REAL, None, fx=1.3, fy=1.3), 75),
        np.pad(REAL, ((11, 60), (140, 33), (0, 0))),
    ],
)
def test_a_copy_matches(copy):
    assert matches(print_of(REAL), print_of(copy))


@pytest.mark.parametrize("light", [1.03, np.linspace(0.98, 1.02, 556)[:, None]])
def test_the_same_view_in_other_light_is_another_shot(light):
    assert not matches(print_of(REAL), print_of((REAL * light).round().clip(0, 255).astype("u1")))


def test_no_two_repeat_photographs_match(data):
    paths = sorted((data / "repeats").glob("*.jpg"))
    prints = np.array([print_of(decode_photograph(read_bytes(str(p))).rgb) for p in paths])
    assert matches(prints[:, None], prints).sum() == len(paths) == 86


def test_the_search_joins_what_comparing_every_pair_joins():
    random = np.random.default_rng(0)
    eyes = random.integers(0, 256, (300, FINGERPRINT_BYTES), np.uint8)
    prints = eyes[random.integers(0, 300, 600)]
    prints[:, :40] ^= np.packbits(random.random((600, 320)) < 0.025, axis=1)
    prints[::7, 40:] += 20  # Second shots.
    pairs = matching_pairs(prints)
    assert matches(*prints[pairs.T]).all() and (pairs[:, 0] < pairs[:, 1]).all()
    found = coo_array((np.ones(len(pairs)), pairs.T), (600, 600))
    every = matches(prints[:, None], prints)
    np.testing.assert_array_equal(*(connected_components(g, False)[1] for g in (found, every)))


@pytest.mark.parametrize("count", [0, 1, 3000])
def test_a_heap_of_copies_gives_one_pair_each(count):
    pairs = matching_pairs(np.tile(print_of(REAL), (count, 1)))
    assert pairs.tolist() == [[row, row + 1] for row in range(count - 1)]
