"""Drawn arteries and veins of known widths, as masks and as photographs."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from retina_dask.imaging.landmarks import Landmarks, Point
from retina_dask.imaging.placement import Placement
from retina_dask.measures.equivalents import knudtson
from retina_dask.measures.eye import Eye
from retina_dask.measures.scale import pixel_size
from retina_dask.measures.segment_rows import measure_segments
from retina_dask.measures.summary import measure_eye
from retina_dask.measures.survey import survey
from tests.measures.shapes import (
    ARTERIES,
    DIAMETER,
    DISC_CENTRE,
    DISC_DIAMETER,
    FIELD,
    SIDE,
    VEINS,
    depths,
    photographed,
    spokes,
)

DISC = Landmarks(Point(DISC_CENTRE.imag, DISC_CENTRE.real), DISC_DIAMETER)
RED, BLUE = spokes(ARTERIES, 7), spokes(VEINS, 33)
CRAE, CRVE = knudtson(ARTERIES[:6], "artery"), knudtson(VEINS[:6], "vein")
SAME_PIXELS = Placement(SIDE, SIDE, 0, 0, SIDE, SIDE)


def eye_of(arteries, veins, landmarks=DISC):
    kinds = depths(arteries) >= 0.5, depths(veins) >= 0.5
    return Eye(kinds[0] | kinds[1], FIELD, DIAMETER, kinds, landmarks)


@cache
def spoked():
    return eye_of(RED, BLUE)


def seen_with(blur, zoom=1, reflex=0.0):
    """The mask is two pixels too wide, as a model's may be."""
    eye = eye_of(*([(a, b, width + 2) for a, b, width in kind] for kind in (RED, BLUE)))
    placement = Placement(SIDE * zoom, SIDE * zoom, 0, 0, SIDE * zoom, SIDE)
    return replace(
        eye, photograph=(photographed(depths(RED + BLUE, zoom, reflex), blur), placement)
    )


def equivalents(eye):
    row = measure_eye(eye)
    return row["crae"] * DIAMETER, row["crve"] * DIAMETER


def test_knudtsons_pairs_are_sorted_again_in_each_round():
    # 100 with 60, 90 with 70 and 80 with 75 give 102.625, 100.335 and 96.500; then 123.965.
    assert knudtson([60, 100, 75, 90, 70, 80], "artery") == pytest.approx(140.34, abs=0.01)
    assert knudtson([3, 4], "vein") == pytest.approx(4.75)


def test_spokes_in_a_mask():
    row = measure_eye(spoked())
    assert equivalents(spoked()) == pytest.approx((CRAE, CRVE), rel=0.01)
    assert row["avr"] == pytest.approx(row["crae"] / row["crve"])
    assert (row["calibre_source"], row["blur"], row["equivalents_reason"]) == ("mask", None, None)
    for zone, (inner, outer) in {"b": (80, 120), "c": (80, 200)}.items():
        for kind, widths in {"artery": ARTERIES, "vein": VEINS}.items():
            density = sum(widths) / (np.pi * (inner + outer))
            assert row[f"{kind}_density_zone_{zone}"] == pytest.approx(density, rel=0.02)
            found = row[f"{kind}_calibre_mean_zone_{zone}"] * DIAMETER
            assert found == pytest.approx(np.mean(widths), rel=0.02)
    assert row["artery_length_density"] == pytest.approx(7 * 210 * DIAMETER / FIELD.sum(), rel=0.02)


@pytest.mark.parametrize(("blur", "zoom"), [(0.4, 2), (0.6, 1), (1.0, 2), (1.5, 1)])
def test_a_photograph_gives_true_widths_however_blurred(blur, zoom):
    eye = seen_with(blur, zoom)
    row = measure_eye(eye)
    assert equivalents(eye) == pytest.approx((CRAE, CRVE), rel=0.01)
    assert row["calibre_mean"] * DIAMETER == pytest.approx(np.mean(ARTERIES + VEINS), rel=0.015)
    assert row["calibre_source"] == "photograph"
    # A pixel's area, and interpolating between pixels, each blur a little too.
    assert row["blur"] * DIAMETER == pytest.approx(np.hypot(blur, 0.5 / zoom), rel=0.1)


def test_the_light_reflex_does_not_widen_vessels():
    assert equivalents(seen_with(0.5, 2, reflex=0.5)) == pytest.approx((CRAE, CRVE), rel=0.03)


def test_a_photograph_out_of_focus_has_no_widths():
    row = measure_eye(seen_with(1.9))
    assert row["equivalents_reason"] == row["calibre_reason"] == "out_of_focus"
    assert row["crae"] is row["calibre_mean"] is row["vein_calibre_mean_zone_b"] is None
    assert row["vessel_density"] > 0


def test_a_vessel_that_branches_in_the_zone_counts_once_at_its_trunk():
    (start, _, width), *others = BLUE
    fork = start * 104 / 40
    daughters = [(fork, fork + 2 * start * np.exp(1j * turn), 8) for turn in (-0.4, 0.4)]
    eye = eye_of(RED, [(start, fork * 1.02, width), *daughters, *others])
    trunks = survey(eye).equivalents["vein"].trunks()
    assert [trunk.width for trunk in trunks] == pytest.approx(VEINS[:6], abs=0.3)
    ends = trunks[1].points[[0, -1], ::-1] @ (1, 1j) - DISC_CENTRE
    assert sorted(ends, key=abs) == pytest.approx([2 * others[0][0], 3 * others[0][0]], abs=1.5)
    assert equivalents(eye) == pytest.approx((CRAE, CRVE), rel=0.015)


def test_two_branches_whose_stem_is_out_of_sight_are_two_vessels():
    (start, _, _), _, *others = BLUE
    limbs = [(1.5 * start, 5 * start * np.exp(1j * turn), 9) for turn in (-0.3, 0.3)]
    found = equivalents(eye_of(RED[2:], [*limbs, *others]))[1]
    assert found == pytest.approx(knudtson([9, 9, *VEINS[2:6]], "vein"), rel=0.015)


def test_a_vein_keeps_its_width_where_an_artery_crosses_or_touches_it():
    (a, b, _), (c, d, _) = BLUE[:2]
    beside = 1j * a / 40 * (VEINS[0] + ARTERIES[0] - 1) / 2
    across = (c * np.exp(-0.5j), d * np.exp(0.1j), ARTERIES[1])
    eye = eye_of([(a + beside, b + beside, ARTERIES[0]), across, *RED[2:]], BLUE)
    assert equivalents(eye) == pytest.approx((CRAE, CRVE), rel=0.015)


def test_a_gap_in_a_vessel_neither_loses_it_nor_counts_it_twice():
    (start, stop, width), *others = BLUE
    eye = eye_of(RED, [(start, start * 2.15, width), (start * 2.4, stop, width), *others])
    assert equivalents(eye) == pytest.approx((CRAE, CRVE), rel=0.025)


def test_the_ratio_takes_as_many_of_each_kind():
    row = measure_eye(eye_of(RED, BLUE[:5]))
    assert (row["crae_vessels"], row["crve_vessels"]) == (6, 5)
    expected = knudtson(ARTERIES[:5], "artery") / knudtson(VEINS[:5], "vein")
    assert row["avr"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("no_artery_vein", lambda eye: replace(eye, kinds=None)),
        ("no_artery_vein", lambda eye: replace(eye, kinds=(~FIELD & FIELD,) * 2)),
        ("no_disc", lambda eye: replace(eye, landmarks=Landmarks())),
        ("zone_out_of_view", lambda eye: replace(eye, fov=FIELD & (np.arange(SIDE) < 260))),
        ("zone_out_of_view", lambda eye: replace(eye, landmarks=Landmarks(Point(-900, 2e4), 80))),
        ("too_few_arteries", lambda _: eye_of(RED[:3], BLUE)),
        ("too_few_veins", lambda _: eye_of(RED, [])),
    ],
)
def test_missing_equivalents_have_their_reason(reason, change):
    row = measure_eye(change(spoked()))
    assert row["equivalents_reason"] == reason
    assert row["crae"] is row["crve"] is row["avr"] is None
    assert row["calibre_mean"] > 0


@pytest.mark.parametrize("fovea", [190, -185 + 30j])
def test_the_arcade_angle_is_between_the_large_temporal_vessels(fovea):
    towards = fovea / abs(fovea)
    bearings = {65: 9, -50: 8, 15: 2, 150: 9, -130: 9}
    ends = {towards * np.exp(1j * np.radians(degrees)): w for degrees, w in bearings.items()}
    place = DISC_CENTRE + fovea
    landmarks = replace(DISC, fovea=Point(place.imag, place.real))
    eye = eye_of([], [(40 * end, 250 * end, width) for end, width in ends.items()], landmarks)
    assert measure_eye(eye)["arcade_angle"] == pytest.approx(115, abs=1)
    assert measure_eye(replace(eye, landmarks=DISC))["arcade_angle"] is None


def test_segments_have_their_kind_and_zone_and_the_tables_calibre():
    eye = seen_with(1)
    rows = measure_segments(eye, SAME_PIXELS, 10.0 * DIAMETER)
    for kind, widths in {"artery": ARTERIES, "vein": VEINS}.items():
        found = sorted(row["calibre_mean_um"] / 10 for row in rows if row["kind"] == kind)
        assert found == pytest.approx(sorted(widths), abs=0.15)
        assert np.mean(found) / DIAMETER == pytest.approx(
            measure_eye(eye)[f"{kind}_calibre_mean"], rel=0.005
        )
    stubs = [(radius - 10, radius + 10, 4) for radius in (20, 60, 100, 160, 230)]
    zones = [row["zone"] for row in measure_segments(eye_of(stubs, []), SAME_PIXELS)]
    assert zones == ["disc", "A", "B", "C", "beyond"]


def test_the_scale_comes_from_the_surest_source():
    both = Landmarks(Point(0, 0), 100, Point(0, 238))
    assert pixel_size(7.0, both) == (7.0, "pixel_spacing")
    assert pixel_size(None, both) == (20.0, "disc_to_fovea")
    assert pixel_size(None, replace(both, fovea=None)) == (18.0, "disc_diameter")
    assert pixel_size(None, Landmarks(Point(0, 0))) is None


@pytest.mark.filterwarnings("error")
def test_any_picture_and_any_landmarks_give_finite_numbers_or_nulls():
    random = np.random.default_rng(0)
    for trial in range(100):
        side = random.integers(8, 90)
        fields = [
            cv2.GaussianBlur(random.random((side, side)), (0, 0), 1 + trial % 3) for _ in "av"
        ]
        artery, vein = (field > np.quantile(field, random.uniform(0.5, 1)) for field in fields)
        disc, fovea = (Point(*random.uniform(-5, side + 5, 2)) for _ in "df")
        rgb = random.integers(0, (1, 3, 256)[trial % 3], (side, side, 3), np.uint8)
        photograph = rgb, Placement(side, side, 0, 0, side, side)
        landmarks = Landmarks(disc, random.uniform(0.1, side / 2), fovea)
        eye = Eye(artery | vein, fields[0] > 0, 540, (artery, vein), landmarks, photograph)
        row = measure_eye(eye)
        assert all(value > -1e-9 for value in row.values() if isinstance(value, float))
        assert (row["crae"] is None) == bool(row["equivalents_reason"])
