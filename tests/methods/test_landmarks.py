import math
from functools import partial

import cv2
import numpy as np
import pytest

from retina_dask.decoding.photographs import decode_photograph
from retina_dask.evaluation.landmarks import describe, landmark_scores, summarise
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.landmarks import Landmarks, Point
from retina_dask.imaging.placement import Placement
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.methods.landmarks.finder import finder_of
from retina_dask.methods.landmarks.looks import Frame
from retina_dask.methods.landmarks.rows import landmark_row
from retina_dask.methods.model_file import load_model

MODEL = load_model("landmarks")
SQUARE = Placement(1000, 1000, 0, 0, 1000, 500)


def row_of(rgb, fov=None, diameter=640, stated=None, drawn=None):
    image, _, placement = on_grid(rgb, diameter, fov)
    find = partial(finder_of(MODEL).find, image)
    return landmark_row(placement, find, stated or Landmarks(), drawn)


def read(path):
    return decode_photograph(path.read_bytes()).rgb


@pytest.fixture(scope="module")
def eye(data):
    """A right eye, with its disc at (451, 714) and its fovea at (492, 373)."""
    return read(data / "IDRiD/train/001.jpg")


def circle(shape, y, x, radius):
    ys, xs = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(ys - y, xs - x) <= radius


@pytest.mark.parametrize("seed", range(3))
def test_the_disc_of_a_drawn_eye_is_where_the_light_is(seed):
    rgb, _, _ = draw_fundus(seed)
    light = cv2.GaussianBlur(cv2.dilate(rgb[..., 0], np.ones((15, 15))), (0, 0), 9)
    row = row_of(rgb)
    assert math.dist((row["disc_x"], row["disc_y"]), cv2.minMaxLoc(light)[3]) < 30
    assert row["disc_source"] == "image"


@pytest.mark.parametrize("spread", [0, 30])
def test_a_picture_of_nothing_has_no_landmarks(spread):
    noise = np.random.default_rng(0).normal((150, 80, 40), spread, (60, 60, 3))
    rgb = cv2.resize(noise, (400, 400)).clip(0, 255).astype(np.uint8)
    row = row_of(rgb, circle(rgb.shape, 200, 200, 190))
    assert [name for name, value in row.items() if value is not None] == ["landmarks_reason"]


@pytest.mark.parametrize("diameter", [320, 540, 1024])
def test_any_grid_gives_the_marked_centres_and_a_mirror_the_other_eye(eye, diameter):
    row, mirrored = (row_of(rgb, None, diameter) for rgb in (eye, eye[:, ::-1].copy()))
    assert math.dist((row["disc_y"], row["disc_x"]), (451, 714)) < 10
    assert math.dist((row["fovea_y"], row["fovea_x"]), (492, 373)) < 20
    assert (row["image_laterality"], mirrored["image_laterality"]) == ("R", "L")
    assert mirrored["disc_diameter_px"] == pytest.approx(row["disc_diameter_px"], rel=0.04)
    assert (row["field"], row["landmarks_reason"]) == ("macula", None)


def test_what_a_narrow_field_does_not_show_is_null(data, eye):
    row = row_of(eye, circle(eye.shape, 440, 373, 240))
    assert (row["disc_x"], row["disc_diameter_px"], row["field"]) == (None, None, "macula")
    assert row["landmarks_reason"].startswith("disc_out_of_view")
    row = row_of(read(data / "CHASE_DB1/Image_09R.jpg"))
    assert (row["fovea_x"], row["field"], row["image_laterality"]) == (None, "disc", "R")
    assert row["landmarks_reason"] == "fovea_out_of_view"


def test_a_scan_is_not_an_eye(data):
    row = row_of(read(next(data.glob("wild/notfundus*"))))
    assert (row["disc_x"], row["fovea_x"], row["image_laterality"]) == (None, None, None)


def test_stated_centres_are_kept_and_outlined_where_there_is_a_disc(eye):
    found = row_of(eye)
    row = row_of(eye, stated=Landmarks(Point(455.5, 710.25)))
    assert (row["disc_y"], row["disc_x"], row["disc_source"]) == (455.5, 710.25, "manifest")
    assert row["disc_diameter_px"] == pytest.approx(found["disc_diameter_px"], rel=0.03)
    assert (row["fovea_x"], row["fovea_source"]) == (found["fovea_x"], "image")
    # Coordinates from a larger copy of the photograph.
    row = row_of(eye, stated=Landmarks(Point(1804, 2856)))
    assert row == found | {"landmarks_reason": "stated_disc_outside"}
    row = row_of(eye, drawn=Landmarks())
    assert (row["disc_x"], row["landmarks_reason"]) == (None, "disc_out_of_view")


@pytest.mark.parametrize(
    ("disc", "fovea", "side", "field", "reason"),
    [
        ((480, 820), (510, 500), "R", "macula", None),
        ((480, 340), (510, 660), "L", "macula", None),
        ((500, 510), (530, 830), "L", "disc", None),
        ((150, 620), (180, 300), "R", "other", None),
        ((180, 500), (500, 510), None, "macula", "side_unsure"),
        ((500, 510), None, None, "disc", "fovea_no_photograph;side_unsure"),
        ((480, 820), None, None, None, "fovea_no_photograph;side_unsure;field_unsure"),
    ],
)
def test_side_and_field_follow_from_the_layout(disc, fovea, side, field, reason):
    drawn = Landmarks.of_disc_mask(circle((1000, 1000), *disc, 60))
    stated = Landmarks(Point(1, 1), fovea=fovea and Point(*fovea))
    row = landmark_row(SQUARE, {}, stated, drawn)
    assert (row["image_laterality"], row["field"], row["landmarks_reason"]) == (side, field, reason)
    assert (row["disc_y"], row["disc_x"]) == pytest.approx(disc, abs=0.01)
    assert row["disc_diameter_px"] == pytest.approx(120, rel=0.003)


def test_a_training_view_moves_its_labels_with_its_pixels():
    picture = np.zeros((200, 200), np.float32)
    picture[69:72, 119:122] = 1
    frame = Frame(0.05 - 0.1j, -0.4 + 0.2j, 0.15 + 0.5j)
    moments = cv2.moments(frame.cut(picture, 100))
    pixel = complex(moments["m10"], moments["m01"]) / moments["m00"]
    expected = frame.sees((120 - 99.5 + (70 - 99.5) * 1j) / 200) * 100 + 49.5 * (1 + 1j)
    assert abs(pixel - expected) < 0.05


def test_scores_count_what_was_left_out():
    marked = Landmarks(Point(50, 50), fovea=Point(50, 10))
    outlined = circle((100, 100), 50, 50, 40)
    summary = summarise(
        [
            landmark_scores(Landmarks(Point(53, 54), 40), marked, outlined),
            landmark_scores(Landmarks(Point(50, 51)), marked, outlined),
            landmark_scores(Landmarks(), Landmarks(), np.zeros_like(outlined)),
        ]
    )
    assert summary["disc_error"] == {"mean": 3, "median": 3, "images": 2, "left_out": 0}
    assert summary["fovea_error"] == {"mean": None, "median": None, "images": 0, "left_out": 2}
    assert summary["disc_jaccard"]["mean"] == pytest.approx(0.25, abs=0.005)
    assert describe(summary)[1] == "Fovea, error in pixels: 2 left out as not found"
