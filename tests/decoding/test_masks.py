import gzip

import cv2
import numpy as np
import pytest

from retina_dask.basics.errors import ImageError
from retina_dask.decoding.photographs import decode_mask, decode_vessels, load_mask
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.imaging.vessel_field import field_around
from tests.decoding.forms import deep, saved, tiff

RGB, LABEL, FOV = draw_fundus(1, (150, 171))


def painted(ink, sheet):
    return np.where(LABEL[..., None], ink, sheet).astype(np.uint8)


LEFT = np.arange(171) < 85
MASKS = {
    "one bit": saved(LABEL, "PNG"),
    "0/1": saved(LABEL.astype(np.uint8), "PNG"),
    "0/1 in 16 bits": saved(LABEL.astype(np.uint16), "TIFF"),
    "0/255": saved(LABEL * np.uint8(255), "BMP"),
    "classes": saved(LABEL * np.where(LEFT, 1, 3).astype(np.uint8), "PNG"),
    "float": saved(LABEL.astype(np.float32), "TIFF"),
    "palette": saved(painted((128, 0, 0), 0), "GIF"),
    "arteries and veins": saved(
        painted(np.where(LEFT[:, None], (255, 0, 0), (0, 0, 255)), 0), "PNG"
    ),
    "viridis": saved(painted((253, 231, 37, 255), (68, 1, 84, 255)), "PNG"),
    "black on white": saved(~LABEL, "PNG"),
    "red on white": saved(painted((255, 0, 0), 255), "PNG"),
    "black on clear": saved(painted((0, 0, 0, 255), 0), "PNG"),
    "16-bit colour": deep(painted(255, (0, 0, 0)), ".png", 257),
    "jpeg": saved(LABEL * np.uint8(255), "JPEG", quality=80),
    "one bit, white is zero": tiff(~LABEL, "miniswhite"),
    "gzipped": gzip.compress(saved(LABEL * np.uint8(255), "PPM")),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_in_every_form(name):
    vessels = decode_vessels(MASKS[name])
    np.testing.assert_array_equal(vessels.mask, LABEL)
    assert vessels.artery.any() == vessels.vein.any() == (name == "arteries and veins")


def test_fields_of_view_keep_their_sense():
    full = np.ones_like(FOV)
    with_hole = full.copy()
    with_hole[10:20, 10:60] = False
    lattice = (np.indices((148, 148)) % 12 < 4).any(0)
    for mask in (FOV, FOV[30:-30], full, ~full, with_hole, lattice):
        np.testing.assert_array_equal(decode_mask(saved(mask, "PNG")), mask)
    np.testing.assert_array_equal(decode_mask(saved(~FOV, "PNG")), FOV)


def test_a_photograph_is_not_a_region():
    with pytest.raises(ImageError, match="not a mask"):
        decode_mask(saved(RGB, "PNG"))


PHOTOGRAPH, TREE, FIELD = draw_fundus(4, 480)
Y, X = np.indices(TREE.shape)
DISC = np.hypot(Y - 230, X - 120) < 30
WHITE = TREE * np.uint8(255)


@pytest.mark.parametrize(
    "pixels",
    [
        PHOTOGRAPH,
        cv2.convertScaleAbs(PHOTOGRAPH, alpha=1.8),
        PHOTOGRAPH[..., 1] // 4,
        np.where(TREE[..., None], np.uint8(255), PHOTOGRAPH),
        FIELD,
        ~FIELD,
        DISC,
        ~DISC,
    ],
)
def test_what_is_not_vessels_is_refused(pixels):
    with pytest.raises(ImageError, match=r"^not a"):
        decode_vessels(saved(pixels, "PNG"))


@pytest.mark.parametrize(
    "pixels",
    [
        np.where(FIELD, TREE, np.uint8(255)),
        np.where(FIELD, WHITE, np.uint8(128)),
        np.where(DISC & (X > 140), np.uint8(255), TREE),
        FIELD & ~TREE,
        np.pad(WHITE, ((110, 100), (130, 90)), constant_values=255),
        *(
            cv2.resize(TREE * np.where(Y < 240, low, high).astype(np.uint8), None, fx=1.4, fy=1.4)
            for low, high in ((1, 3), (85, 255), (255, 255))
        ),
        cv2.resize(WHITE, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA),
    ],
)
def test_surrounds_margins_and_resizing_leave_the_density(pixels):
    def density(mask):
        return mask.sum() / field_around(mask).mask.sum()

    found = decode_vessels(saved(pixels, "PNG")).mask
    assert density(found) == pytest.approx(density(TREE), rel=0.05)


def test_lines_into_the_corners_are_no_surround():
    cross = (abs(X - Y) < 2) | (abs(X + Y - 479) < 2)
    np.testing.assert_array_equal(decode_vessels(saved(cross, "PNG")).mask, cross)


def test_a_flat_cut_is_kept_inside_margins():
    cut = TREE[90:390]
    padded = field_around(np.pad(cut, 150)).mask
    assert padded.sum() == pytest.approx(field_around(cut).mask.sum(), rel=0.01)


def test_probabilities_are_cut_at_a_half():
    levels = cv2.GaussianBlur(WHITE, (0, 0), 1)
    np.testing.assert_array_equal(decode_vessels(saved(levels, "PNG")).mask, levels > 127)


@pytest.mark.parametrize("sheet", [0, 255])
def test_an_artery_vein_picture_gives_its_kinds(sheet):
    drawn = Vessels(TREE, TREE & (X < 260), TREE & (X > 220) & ((480 if sheet else 400) > X))
    picture = np.where(TREE[..., None], drawn.picture(), np.uint8(sheet))
    np.testing.assert_array_equal(decode_vessels(saved(picture, "PNG")), drawn)


def test_a_mask_of_the_wrong_size_names_both_files(tmp_path):
    (tmp_path / "label.png").write_bytes(MASKS["one bit"])
    with pytest.raises(ImageError, match=r"label\.png is 171 x 150 pixels but eye\.jpg is 9 x 8"):
        load_mask(str(tmp_path / "label.png"), (8, 9), "eye.jpg")
