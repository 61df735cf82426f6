import cv2
import numpy as np
import pytest
import skimage.data

from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.imaging.columns import QUALITY_COLUMNS, QUALITY_FLAGS
from retina_dask.imaging.fov import field_from_mask, find_field
from retina_dask.imaging.grid import place, to_grid
from retina_dask.imaging.pixels import as_rgb
from retina_dask.imaging.quality import assess
from retina_dask.imaging.simulate import draw_fundus

REAL = cv2.resize(skimage.data.retina(), (560, 560), interpolation=cv2.INTER_AREA)
DRAWN = draw_fundus(3, 560)[0]
Y, X = np.mgrid[-1:1:560j, -1:1:560j][..., None]


def quality(pixels, diameter=540):
    rgb = as_rgb(np.rint(pixels).clip(0, 255).astype(np.uint8))
    field = find_field(rgb)
    return assess(to_grid(rgb, field, place(field, diameter)), field)


def flags(pixels):
    return set((quality(pixels)["quality_flags"] or "").split(";")) - {""}


def blur(rgb, amount):
    return cv2.GaussianBlur(rgb, (0, 0), 0.01 + 7 * amount)


def darkness(rgb, amount):
    return rgb * (1 - 0.9 * amount)


def glare(rgb, amount):
    return rgb + (255 - rgb) * 0.9 * amount * (X**2 + Y**2 < 0.85)


def shadow(rgb, amount):
    return rgb * (1 - 0.93 * amount / (1 + np.exp(-8 * X)))


@pytest.mark.parametrize("rgb", [REAL, DRAWN], ids=["real", "drawn"])
@pytest.mark.parametrize(
    "harm, falling, rising, flag",
    [
        (blur, ["sharpness", "vessel_contrast"], [], "blurred"),
        (darkness, ["usable_share"], ["underexposed"], "underexposed"),
        (glare, ["usable_share"], ["overexposed"], "overexposed"),
        (shadow, ["evenness", "usable_share"], ["underexposed"], "uneven_light"),
    ],
)
def test_scores_move_steadily_with_harm(rgb, harm, falling, rising, flag):
    rows = [quality(harm(rgb, amount)) for amount in np.linspace(0, 1, 6)]
    for name in falling + rising:
        steps = np.diff([row[name] for row in rows]) * (1 if name in rising else -1)
        assert (steps > 0).all(), (name, [row[name] for row in rows])
    assert rows[0]["quality_flags"] is None
    assert flag in rows[-1]["quality_flags"].split(";")


@pytest.mark.parametrize("diameter", [256, 768, 1024])
def test_scores_do_not_depend_on_the_working_diameter(diameter):
    usual, other = quality(REAL), quality(REAL, diameter)
    assert list(other) == [column.name for column in QUALITY_COLUMNS]
    assert other.pop("quality_flags") == usual.pop("quality_flags")
    assert other == pytest.approx(usual, rel=0.15, abs=0.01)


def test_coverage_shrinks_as_vessels_fade():
    coverage = [quality(blur(REAL, amount))["vessel_coverage"] for amount in (0, 0.3, 0.6, 1)]
    assert (np.diff(coverage) < 0).all()


def test_a_red_free_photograph_is_clean():
    assert flags(REAL[..., 1]) == set()


def test_flags_for_the_field():
    raised = [
        flags(REAL[130:430, 130:430]),
        flags(REAL[190:370]),
        flags(cv2.resize(REAL, (160, 160))),
    ]
    for flag, found in zip(
        ["uncertain_fov", "partial_field", "low_resolution"], raised, strict=True
    ):
        assert flag in found
        assert found <= QUALITY_FLAGS.keys()


@pytest.mark.parametrize(
    "name",
    [
        "astronaut",
        "brick",
        "camera",
        "chelsea",
        "coffee",
        "coins",
        "grass",
        "immunohistochemistry",
        "moon",
        "page",
        "rocket",
        "text",
    ],
)
def test_other_pictures_are_never_clean(name):
    picture = cv2.resize(as_rgb(getattr(skimage.data, name)()), (560, 560))
    through_a_lens = np.maximum(picture, 25) * (X**2 + Y**2 < 0.9)
    assert flags(picture) & {"not_fundus", "uncertain_fov"}
    assert flags(through_a_lens) & {"not_fundus", "few_vessels"}


def test_a_disc_without_vessels_is_never_clean():
    noise = np.random.default_rng(0).normal(0, 1, (560, 560, 3))
    for strength in (0, 5, 40):
        disc = ((190, 90, 40) + strength * noise) * (X**2 + Y**2 < 0.9)
        assert "few_vessels" in flags(disc)


def test_a_sliver_of_a_field_still_has_finite_scores():
    mask = np.zeros((560, 560), bool)
    mask[280, 20:540] = True
    field = field_from_mask(mask)
    row = assess(to_grid(REAL, field, place(field, 540)), field)
    assert "partial_field" in row.pop("quality_flags")
    assert np.isfinite(list(row.values())).all()


def real_flags(paths):
    return [flags(decode_photograph(read_bytes(str(path)), 800).rgb) for path in paths]


def test_ungradable_photographs_are_flagged(data):
    patterns = ("tvhl__0237*", "tvhl__0346*", "odir__0_left*", "notfundus*")
    found = real_flags(next((data / "wild").glob(pattern)) for pattern in patterns)
    assert all("few_vessels" in one for one in found)
    assert "not_fundus" in found[-1]


@pytest.mark.parametrize("pattern", ["DRIVE/*/images/*", "HRF/images/*"])
def test_few_good_photographs_are_flagged(data, pattern):
    assert np.mean([bool(one) for one in real_flags(data.glob(pattern))]) <= 0.05
