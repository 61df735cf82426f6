import cv2
import numpy as np
import pytest
import skimage.data
import skimage.measure

from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.imaging.columns import FIELD_COLUMNS, GRADE_COLUMNS, QUALITY_COLUMNS, QUALITY_FLAGS
from retina_dask.imaging.grade import LIMITS, grade
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.lines import line_depths, long_lines
from retina_dask.imaging.pixels import as_rgb
from retina_dask.imaging.quality import assess
from retina_dask.imaging.simulate import draw_fundus

REAL = cv2.resize(skimage.data.retina(), (560, 560), interpolation=cv2.INTER_AREA)
DRAWN = draw_fundus(3, 560)[0]
Y, X = np.mgrid[-1:1:560j, -1:1:560j][..., None]


def quality(pixels, diameter=540, fov=None):
    rgb = as_rgb(np.rint(pixels).clip(0, 255).astype(np.uint8))
    image, field, placement = on_grid(rgb, diameter, fov)
    row = field.row() | assess(image, field.on_grid(placement, image.fov))
    return row | grade(row | {"fov_diameter": field.diameter})


def scores(row):
    return {name: value for name, value in row.items() if isinstance(value, float)}


def flags(pixels):
    return set((quality(pixels)["quality_flags"] or "").split(";")) - {""}


def blur(rgb, amount):
    return cv2.GaussianBlur(rgb, (0, 0), 0.01 + 7 * amount)


def darkness(rgb, amount):
    return rgb * (1 - 0.9 * amount)


def glare(rgb, amount):
    return rgb + (255 - rgb) * 0.9 * amount * (X**2 + Y**2 < 0.85)


def shadow(rgb, amount):
    return rgb * (1 - 0.99 * amount / (1 + np.exp(-8 * X)))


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
    assert (rows[0]["quality_grade"], rows[0]["quality_flags"]) == ("good", None)
    assert flag in rows[-1]["quality_flags"].split(";")


@pytest.mark.parametrize("diameter", [256, 768, 1024])
def test_scores_do_not_depend_on_the_working_diameter(diameter):
    usual, other = quality(REAL), quality(REAL, diameter)
    assert set(other) == {c.name for c in (*FIELD_COLUMNS, *QUALITY_COLUMNS, *GRADE_COLUMNS)}
    assert other["quality_flags"] == usual["quality_flags"]
    assert scores(other) == pytest.approx(scores(usual), rel=0.15, abs=0.01)


def test_coverage_shrinks_as_vessels_fade():
    coverage = [quality(blur(REAL, amount))["vessel_coverage"] for amount in (0, 0.3, 0.6, 1)]
    assert (np.diff(coverage) < 0).all()


@pytest.mark.parametrize("rgb", [REAL[..., 1], REAL * [0, 1, 1]], ids=["grey", "no red"])
def test_a_red_free_photograph_is_clean(rgb):
    assert flags(rgb) == set()


def with_grid(colour):
    rgb = REAL.copy()
    for radius in (20, 58, 116):
        cv2.circle(rgb, (280, 280), radius, colour, 2, cv2.LINE_AA)
    return rgb


def with_text(colour):
    rgb = REAL.copy()
    for line in (380, 415, 450):
        cv2.putText(rgb, "STUDY 0412 VISIT 2", (130, line), 0, 0.8, colour, 2, cv2.LINE_AA)
    return rgb


@pytest.mark.parametrize(
    "rgb, flag",
    [
        (REAL[130:430, 130:430], "uncertain_fov"),
        (REAL[190:370], "partial_field"),
        (cv2.resize(REAL, (224, 224)), "low_resolution"),
        (cv2.resize(REAL, (560, 440)), "oval_field"),
        (np.hstack([DRAWN, DRAWN[:, ::-1]]), "several_fields"),
        (np.vstack([np.hstack([REAL, DRAWN])] * 2), "several_fields"),
        (with_grid((0, 0, 0)), "drawn_on"),
        (with_grid((0, 255, 0)), "drawn_on"),
        (with_grid((255, 255, 255)), "glare"),
        (with_text((255, 255, 255)), "glare"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_one_plain_photograph_is_rejected(rgb, flag):
    row = quality(rgb)
    assert row["quality_grade"] == "reject"
    assert flag in row["quality_flags"].split(";")


def test_lettering_is_seen_on_a_grey_photograph():
    assert flags(with_text((255, 255, 255))[..., 1]) == {"glare"}


def test_enhanced_photographs_are_known_and_kept():
    equalise = cv2.createCLAHE(4).apply
    flattened = cv2.addWeighted(REAL, 4, cv2.GaussianBlur(REAL, (0, 0), 9), -4, 128)
    for rgb in (
        np.dstack([equalise(plane) for plane in cv2.split(REAL)]),
        np.where(X**2 + Y**2 < 0.8, flattened, 128),
    ):
        row = quality(rgb)
        assert (row["quality_grade"], row["quality_flags"]) == ("usable", "enhanced")


@pytest.mark.parametrize(
    "row, expected",
    [
        ({}, ("good", None)),
        ({"picture_flags": "fov_estimated", "sharpness": None}, ("good", "fov_estimated")),
        ({"picture_flags": "uneven_light", "evenness": 0.15}, ("good", None)),
        ({"laterality": "L", "image_laterality": "R"}, ("usable", "laterality_mismatch")),
        ({"laterality": "L", "image_laterality": None}, ("good", None)),
        ({"pixel_spacing_um": 0.2, "fov_diameter": 735}, ("usable", "impossible_scale")),
        ({"pixel_spacing_um": 265, "fov_diameter": 735}, ("usable", "impossible_scale")),
        ({"pixel_spacing_um": 12, "fov_diameter": 735}, ("good", None)),
        ({"disc_diameter_px": 400, "fov_diameter": 900}, ("reject", "narrow_field")),
        ({"landmarks_reason": "disc_unsure;fovea_unsure"}, ("usable", "no_disc")),
        ({"landmarks_reason": "fovea_out_of_view"}, ("good", None)),
        ({"unfamiliarity": 6}, ("reject", "unfamiliar")),
        (
            {"picture_flags": "fov_estimated", "vessel_density": 0},
            ("reject", "few_vessels;fov_estimated"),
        ),
        ({"blur": 0.004, "sharpness": 0.6}, ("reject", "blurred")),
    ],
)
def test_the_grade_goes_by_what_a_row_has(row, expected):
    assert tuple(grade(row).values()) == expected


def test_every_limit_raises_a_declared_flag():
    assert {limit.flag for limit in LIMITS} <= QUALITY_FLAGS.keys()


def test_lines_match_their_plain_definitions():
    plane = cv2.GaussianBlur(np.log1p(REAL[::2, ::2, 1], dtype=np.float32), (0, 0), 1.5)
    xx, yy, xy = (cv2.Sobel(plane, -1, *order, scale=1.5) for order in ((2, 0), (0, 2), (1, 1)))
    low, high = np.linalg.eigvalsh(np.moveaxis([[xx, xy], [xy, yy]], (0, 1), (2, 3))).T.mT
    expected = np.minimum(high + low, high - 3 * low), np.minimum(-low - high, 3 * high - low)
    found = line_depths(plane)
    np.testing.assert_allclose(*(np.array(a)[:, 1:-1, 1:-1] for a in (found, expected)), atol=1e-4)
    parts = skimage.measure.label(found[0] > 0.03)
    long = [p.label for p in skimage.measure.regionprops(parts) if np.hypot(*p.image.shape) >= 20]
    np.testing.assert_array_equal(long_lines(parts > 0, 20), np.isin(parts, long))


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
    assert flags(through_a_lens) & {"not_fundus", "few_vessels", "enhanced", "drawn_on"}


def test_a_disc_without_vessels_is_never_clean():
    noise = np.random.default_rng(0).normal(0, 1, (560, 560, 3))
    for strength in (0, 5, 40):
        disc = ((190, 90, 40) + strength * noise) * (X**2 + Y**2 < 0.9)
        assert "few_vessels" in flags(disc)


def test_a_sliver_of_a_field_still_has_finite_scores():
    mask = np.zeros((560, 560), bool)
    mask[280, 20:540] = True
    row = quality(REAL, fov=mask)
    assert "partial_field" in row["quality_flags"]
    assert np.isfinite(list(scores(row).values())).all()


def rejected(paths):
    rows = (quality(decode_photograph(read_bytes(str(path)), 700).rgb, 640) for path in paths)
    return [row["quality_grade"] == "reject" for row in rows]


def test_ungradable_photographs_are_rejected_from_the_picture_alone(data):
    names = ("tvhl__0237", "tvhl__0346", "odir__0_left", "notfundus", "smartphone", "1255_OD_f_1")
    paths = [path for name in names for path in data.glob(f"[wr]*/{name}*")]
    assert rejected(paths) == [True] * 7


@pytest.mark.parametrize("pattern", ["DRIVE/*/images/*", "CHASE_DB1/*.jpg"])
def test_few_good_photographs_are_rejected(data, pattern):
    assert np.mean(rejected(data.glob(pattern))) <= 0.05


@pytest.mark.parametrize("long_side", [None, 700])
def test_an_oct_scan_is_not_a_fundus(data, long_side):
    scan = read_bytes(str(next(data.glob("wild/notfundus*"))))
    assert "not_fundus" in flags(decode_photograph(scan, long_side).rgb)
