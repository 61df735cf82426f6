"""Drawn vessels at every angle, against their formulas."""

import math

import numpy as np
import pytest

from retina_dask.imaging.placement import Placement
from retina_dask.measures.summary import measure_mask
from tests.measures import shapes
from tests.measures.shapes import DIAMETER, FRAME, SIDE, drawn, line, placed, star, stroke

ANGLES = [2, 11, 22.5, 30, 37, 52, 63, 79, 88, 100, 118, 143, 161, 177]
FEW_ANGLES = [0, 17, 45, 100]


def measured(mask):
    return measure_mask(mask, FRAME, DIAMETER)


@pytest.mark.parametrize("width", [3, 4.5, 6, 9.3, 12, 15])
def test_a_straight_line_has_its_width_and_length_and_no_tortuosity(width):
    for turn, degrees in enumerate(ANGLES):
        row = measured(stroke(placed(line(-150, 150), degrees), width, cut=turn % 2))
        assert row["calibre_mean"] * DIAMETER == pytest.approx(width, abs=0.1)
        assert row["vessel_length"] * DIAMETER == pytest.approx(300, rel=0.015)
        assert row["length_density"] == pytest.approx(300 * DIAMETER / SIDE**2, rel=0.015)
        assert 1 <= row["tortuosity_distance"] <= 1.0005
        assert row["tortuosity_curvature"] < 0.05
        assert row["tortuosity_density"] == 0
        assert (row["junction_count"], row["endpoint_count"], row["segment_count"]) == (0, 2, 1)


@pytest.mark.parametrize("degrees", [0, 45, 90, 135])
@pytest.mark.parametrize("width", [3, 5, 8, 15])
def test_along_the_lattice_the_width_is_that_of_the_pixels_drawn(width, degrees):
    mask = stroke(placed(line(-150, 150), degrees), width, cut=True)
    row = measured(mask)
    for name in ("calibre_mean", "calibre_median", "calibre_p90"):
        assert row[name] * DIAMETER == pytest.approx(mask.sum() / 300, abs=0.1)
    assert row["tortuosity_distance"] <= 1.0005


@pytest.mark.parametrize("degrees", [0, 22.5, 45])
@pytest.mark.parametrize(("side", "width"), [(300, 5), (1000, 7), (1500, 9), (2400, 2)])
def test_a_resampled_mask_keeps_its_width_and_area(side, width, degrees):
    curve = placed(line(-side / 4, side / 4), degrees, side / 2 * (1 + 1j))
    mask = stroke(curve, width, cut=True, side=side)
    row = measured(Placement(side, side, 0, 0, side, SIDE).mask_to_grid(mask))
    drawn_width = mask.sum() / (side / 2) * SIDE / side
    assert row["calibre_mean"] * DIAMETER == pytest.approx(drawn_width, abs=0.1)
    assert row["vessel_density"] == pytest.approx(mask.mean(), rel=0.01)
    assert row["segment_count"] == 1


CURVES = {
    "quarter circle": shapes.arc(200, 90),
    "half circle": shapes.arc(150, 180),
    "two thirds of a circle": shapes.arc(170, 240),
    "slow sine": shapes.sine(40, 200, 2),
    "sine": shapes.sine(20, 100, 4),
    "quick sine": shapes.sine(10, 50, 6),
    "deep sine": shapes.sine(30, 80, 4),
}


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("width", [3, 7])
def test_arcs_and_sine_waves_have_the_tortuosity_of_their_formula(name, width):
    curve = CURVES[name]
    steps, length = np.diff(curve), shapes.length(curve)
    bending = np.sum(np.angle(steps[1:] / steps[:-1]) ** 2 / np.abs(steps[1:])) / length
    for turn, degrees in enumerate(FEW_ANGLES):
        row = measured(stroke(placed(curve, degrees), width, cut=turn % 2))
        ratio = length / abs(curve[-1] - curve[0])
        assert row["tortuosity_distance"] == pytest.approx(ratio, rel=0.01)
        assert row["tortuosity_curvature"] == pytest.approx(bending * DIAMETER**2, rel=0.07)
        assert row["calibre_mean"] * DIAMETER == pytest.approx(width, abs=0.1)


@pytest.mark.parametrize("degrees", FEW_ANGLES)
def test_tortuosity_density_counts_the_turns_between_inflections(degrees):
    wave, turns = shapes.sine(20, 100, 4), 8
    length = shapes.length(wave)
    expected = (turns - 1) / turns * DIAMETER / length * turns * (length / 400 - 1)
    found = measured(stroke(placed(wave, degrees), 4))["tortuosity_density"]
    assert found == pytest.approx(expected, rel=0.03)
    assert measured(stroke(placed(shapes.arc(100, 180), degrees), 4))["tortuosity_density"] == 0


@pytest.mark.parametrize("widths", [3, 6, 15, (9, 7, 4)])
@pytest.mark.parametrize("daughters", [(-15, 15), (-35, 35), (-55, 55), (0, 60), (0, 90)])
def test_a_bifurcation_is_one_junction_with_its_angle(daughters, widths):
    for degrees in ANGLES[::3]:
        row = measured(star([180, *daughters], widths, degrees))
        assert (row["junction_count"], row["bifurcation_count"], row["crossing_count"]) == (1, 1, 0)
        assert (row["endpoint_count"], row["segment_count"]) == (3, 3)
        assert row["branching_angle"] == pytest.approx(daughters[1] - daughters[0], abs=3)
        assert row["tortuosity_distance"] <= 1.001


@pytest.mark.parametrize("widths", [3, 6, 15, (9, 4, 9, 4)])
@pytest.mark.parametrize("between", [30, 45, 60, 90])
def test_a_crossing_is_one_junction_and_not_a_bifurcation(between, widths):
    for degrees in ANGLES[::3]:
        row = measured(star([0, between, 180, 180 + between], widths, degrees))
        assert (row["junction_count"], row["bifurcation_count"], row["crossing_count"]) == (1, 0, 1)
        assert (row["endpoint_count"], row["branching_angle"]) == (4, None)


@pytest.mark.parametrize("degrees", FEW_ANGLES)
def test_side_branches_three_widths_apart_are_each_counted(degrees):
    mask = stroke(placed(line(-150, 150), degrees), 6)
    for number, x in enumerate(range(-90, 91, 18)):
        mask |= stroke(placed(line(x, x + 60j * (-1) ** (number // 2)), degrees), 4)
    row = measured(mask)
    assert (row["bifurcation_count"], row["crossing_count"], row["endpoint_count"]) == (11, 0, 13)


@pytest.mark.parametrize("degrees", FEW_ANGLES)
def test_bumps_and_pinholes_are_not_junctions(degrees):
    mask = stroke(placed(line(-150, 150), degrees), 9)
    for x in range(-100, 101, 50):
        mask |= stroke(placed(line(x, x + 6j), degrees), 3)
        hole = placed(x + 25, degrees)
        mask[round(hole.imag), round(hole.real)] = False
    row = measured(mask)
    assert (row["junction_count"], row["endpoint_count"]) == (0, 2)
    assert row["calibre_median"] * DIAMETER == pytest.approx(9, abs=0.3)


def test_a_ring_has_curvature_but_no_chord():
    row = measured(stroke(placed(shapes.arc(100, 360), 0), 5))
    assert row["tortuosity_distance"] is None
    assert row["tortuosity_curvature"] == pytest.approx((DIAMETER / 100) ** 2, rel=0.03)
    assert (row["junction_count"], row["endpoint_count"]) == (0, 0)


FRACTALS = {
    "line": (1, [-220, 220], 1),
    "Koch curve": (math.log(4, 3), 450 * shapes.koch(), 1),
    "Sierpinski triangle": (math.log2(3), 460 * shapes.gasket(), 0),
}


@pytest.mark.parametrize("name", FRACTALS)
@pytest.mark.parametrize("degrees", FEW_ANGLES)
def test_known_fractals_have_their_dimension(name, degrees):
    dimension, points, width = FRACTALS[name]
    row = measured(drawn(placed(points, degrees), width))
    assert row["fractal_dimension"] == pytest.approx(dimension, abs=0.05)


def test_dense_sets_have_their_dimension():
    carpet = drawn(placed(486 * shapes.carpet(), 0))
    assert measured(carpet)["fractal_dimension"] == pytest.approx(math.log(8, 3), abs=0.05)
    disc = np.hypot(*np.mgrid[:SIDE, :SIDE] - 288) < 270
    assert measure_mask(disc, disc, DIAMETER)["fractal_dimension"] == pytest.approx(2, abs=0.05)
