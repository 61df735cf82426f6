import math

import cv2
import numpy as np
import pytest
import skimage.data

from retina_dask.basics.errors import ImageError
from retina_dask.decoding.photographs import decode_mask, decode_photograph, read_bytes
from retina_dask.imaging.circle import consensus_circle
from retina_dask.imaging.fov import field_from_mask, find_field
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.inputs.listing import list_inputs

RGB, _, FOV = draw_fundus(2, 500)
DIAMETER = 2 * math.sqrt(FOV.sum() / math.pi)


def dice(a, b):
    return 2 * np.sum(a & b) / (a.sum() + b.sum())


def surround(colour, rgb=RGB):
    return np.where(FOV[..., None], rgb, colour).astype(np.uint8), FOV


def padded(rgb, fov, level):
    margins = ((30, 90), (220, 40))
    return np.pad(rgb, (*margins, (0, 0)), constant_values=level), np.pad(fov, margins)


def cropped(rows, columns):
    return RGB[rows, columns].copy(), FOV[rows, columns]


def rotated(rgb, fov):
    turn = cv2.getRotationMatrix2D((rgb.shape[1] / 2, len(rgb) / 2), 25, 1)
    turn[1, 2] += (600 - len(rgb)) / 2
    rgb, fov = (cv2.warpAffine(a, turn, (520, 600)) for a in (rgb, fov.astype(np.uint8)))
    return rgb, fov > 0


def captioned():
    rgb = cv2.putText(RGB.copy(), "Patient 42 OD", (2, 24), 0, 1, (255, 255, 255), 2)
    rgb[-25:, :120] = 200
    return cv2.circle(rgb, (420, 80), 14, (150, 80, 40), -1), FOV  # And an orientation notch.


def housed():
    texture = cv2.resize(np.random.default_rng(0).uniform(0, 50, (25, 25, 3)), (500, 500))
    return surround(texture)


SHADOW = 0.04 + 0.96 / (1 + np.exp((250 - np.arange(500)[:, None]) / 25))
FLAT_CUT = cropped(slice(80, 420), slice(None))
VARIANTS = {
    "plain": (RGB, FOV),
    "white": surround(255),
    "grey": surround(128),
    "blue": surround((20, 40, 120)),
    "red-free on white": surround(255, RGB[..., [1, 1, 1]]),
    "noisy": surround(np.random.default_rng(0).normal(20, 8, RGB.shape).clip(0)),
    "lens housing": housed(),
    "padded": padded(RGB, FOV, 0),
    "black on a white page": padded(RGB, FOV, 255),
    "white on a black page": padded(*surround(255), 0),
    "cut flat": FLAT_CUT,
    "cut flat and padded": padded(*FLAT_CUT, 0),
    "cut flat and turned": rotated(*FLAT_CUT),
    "off the frame": cropped(slice(None), slice(170, None)),
    "only corners": cropped(slice(60, 440), slice(60, 440)),
    "captioned": captioned(),
    "dark": (RGB // 8, FOV),
    "half in shadow": ((RGB * SHADOW).astype(np.uint8), FOV),
    "blurred": (cv2.GaussianBlur(RGB, (0, 0), 5), FOV),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_field_and_its_scale_are_found(name):
    rgb, fov = VARIANTS[name]
    field = find_field(rgb)
    assert dice(field.mask, fov) > 0.985
    assert field.diameter == pytest.approx(DIAMETER, rel=0.015)
    assert field.fit > 0.8
    y, x = np.nonzero(field.mask)
    assert np.hypot(y - field.centre_y, x - field.centre_x).max() < 1.015 * field.diameter / 2


@pytest.mark.parametrize("size", [128, 500, 2000])
def test_the_mask_errs_outwards_at_any_size(size):
    rgb, _, fov = draw_fundus(0, size)
    field = find_field(rgb)
    assert np.mean(field.mask[fov]) > 0.999
    assert dice(field.mask, fov) > 0.985
    assert (field.centre_y, field.centre_x) == pytest.approx([(size - 1) / 2] * 2, abs=0.5)


@pytest.mark.parametrize("kept", [0.9, 2], ids=["cut", "with its halo"])
def test_a_photograph_less_its_local_mean_keeps_its_scale(kept):
    rgb = cv2.addWeighted(RGB, 4, cv2.GaussianBlur(RGB, (0, 0), 8), -4, 128)
    inside = np.hypot(*(np.indices(FOV.shape) - 249.5)) < kept * DIAMETER / 2
    field = find_field(np.where(inside[..., None], rgb, np.uint8(128)))
    assert dice(field.mask, FOV & inside) > 0.98
    assert field.diameter == pytest.approx(DIAMETER, rel=0.015)


def test_a_squeezed_field_is_followed_and_doubted():
    rgb, fov = (cv2.resize(a, (375, 500)) for a in (RGB, FOV.astype(np.uint8)))
    field = find_field(rgb)
    assert dice(field.mask, fov > 0) > 0.985
    assert field.diameter == pytest.approx(DIAMETER, rel=0.02)
    assert field.fit < 0.6


def test_without_a_rim_the_whole_picture_is_the_field():
    rgb, fov = cropped(slice(100, 400), slice(100, 400))
    for picture, expected in ((rgb, fov), padded(rgb, fov, 0)):
        field = find_field(picture)
        assert dice(field.mask, expected) > 0.98
        assert field.fit == 0


@pytest.mark.parametrize(
    "rgb, cause",
    [
        (RGB * 0, "blank"),
        (RGB | 255, "blank"),
        (RGB[::20, ::20], "too small"),
        (RGB[230:270], "strip"),
    ],
)
def test_nothing_to_segment_is_an_error(rgb, cause):
    with pytest.raises(ImageError, match=cause):
        find_field(rgb)


def test_any_picture_gives_a_field_or_an_image_error():
    random, found = np.random.default_rng(0), 0
    for _ in range(80):
        height, width = np.exp(random.uniform(3.4, 6.5, 2)).astype(int)
        source = [RGB, skimage.data.astronaut(), random.integers(0, 256, (5, 5, 3), np.uint8)][
            random.integers(3)
        ]
        rgb = cv2.resize(source[random.integers(len(source) // 2) :], (width, height))
        try:
            field = find_field(rgb)
        except ImageError:
            continue
        found += 1
        assert field.mask.shape == (height, width) and field.mask.any()
        assert 0 <= field.fit <= 1 and field.diameter <= 2.1 * math.hypot(height, width)
    assert found > 60


@pytest.mark.parametrize(
    "name", ["plain", "cut flat", "off the frame", "only corners", "cut flat and padded"]
)
def test_a_supplied_mask_keeps_its_true_scale(name):
    fov = VARIANTS[name][1]
    field = field_from_mask(fov)
    np.testing.assert_array_equal(field.mask, fov)
    assert field.diameter == pytest.approx(DIAMETER, rel=0.01)


def test_a_supplied_mask_of_another_shape_is_enclosed():
    field = field_from_mask(np.ones((300, 400), bool))
    assert (field.diameter, field.fit) == pytest.approx((500, 0), abs=1)
    with pytest.raises(ImageError, match="empty"):
        field_from_mask(np.zeros((300, 400), bool))


def test_a_circle_is_recovered_from_an_arc_among_strays():
    arc = 40 + 25j + 60 * np.exp(1j * np.linspace(0, 2, 100))
    points = np.concatenate([arc, np.linspace(arc[-1], arc[0], 60)])
    circle = consensus_circle(points, 1.0, 200)
    assert abs(circle.centre - (40 + 25j)) < 0.3
    assert circle.radius == pytest.approx(60, abs=0.3)


@pytest.mark.parametrize("name, step", [("DRIVE", 1), ("HRF", 9)])
def test_the_published_masks_are_matched(data, name, step):
    for row in list_inputs([str(data / name)]).table.to_pylist()[::step]:
        field = find_field(decode_photograph(read_bytes(row["path"])).rgb)
        assert dice(field.mask, decode_mask(read_bytes(row["fov_path"]))) >= 0.99, row["id"]
