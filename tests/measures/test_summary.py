import math
import time

import numpy as np
import pytest
from scipy import ndimage

from retina_dask.imaging.placement import Placement
from retina_dask.measures.columns import MEASURE_COLUMNS, SEGMENT_COLUMNS
from retina_dask.measures.eye import Eye
from retina_dask.measures.segment_rows import measure_segments
from retina_dask.measures.summary import measure_mask
from tests.measures.shapes import DIAMETER, FRAME, SIDE, line, placed, sine, star, stroke

DISC = np.hypot(*np.mgrid[:SIDE, :SIDE] - 288) < 270
FORK = star([180, -30, 30], (9, 6, 4), 20)
PLACEMENT = Placement(2000, 3000, top=100, left=500, size=3 * SIDE, side=SIDE)


def test_an_empty_mask_has_density_zero_and_nothing_else():
    row = measure_mask(~FRAME, DISC, DIAMETER)
    assert list(row) == [column.name for column in MEASURE_COLUMNS]
    assert row.pop("vessel_density") == 0
    assert set(row.values()) == {None, "no_artery_vein"}
    assert measure_segments(Eye(~FRAME, DISC, DIAMETER), PLACEMENT) == []


def test_an_empty_region_has_no_density_either():
    assert set(measure_mask(FORK, ~FRAME, DIAMETER).values()) == {None, "no_artery_vein"}


def test_only_the_visible_field_counts():
    across = stroke(placed(line(-400, 400), 40), 6)
    row = measure_mask(across, DISC, DIAMETER)
    assert row["vessel_density"] == pytest.approx((across & DISC).sum() / DISC.sum())
    assert row["vessel_length"] == pytest.approx(1, abs=0.01)
    assert row["length_density"] == pytest.approx(4 / math.pi, rel=0.01)
    assert row == measure_mask(across & DISC, DISC, DIAMETER)


def test_calibre_is_weighted_by_length():
    mask = stroke(placed(line(-200, 200) - 120j, 44), 4) | stroke(placed(line(-55, 55), 5), 10)
    row = measure_mask(mask, FRAME, 1)
    assert row["calibre_mean"] == pytest.approx(5.2, abs=0.15)
    assert row["calibre_median"] == pytest.approx(4, abs=0.3)
    assert row["calibre_p90"] == pytest.approx(10, abs=0.3)


def test_one_hairpin_does_not_decide_the_tortuosity():
    mask = np.any([stroke(placed(sine(5, 100, 4) + 1j * y, 3), 4) for y in range(-200, 150, 40)], 0)
    hairpin = np.r_[
        line(-40 - 5j, -5j), 5 * np.exp(1j * np.linspace(-1.6, 1.6)), line(5j, -40 + 5j)
    ]
    before, after = (
        measure_mask(drawn, FRAME, DIAMETER)["tortuosity_distance"]
        for drawn in (mask, mask | stroke(placed(hairpin + 200j, 0), 3))
    )
    assert after == pytest.approx(before, abs=0.002)


@pytest.mark.parametrize("degrees", [0, 30, 45, 100])
def test_short_gaps_are_bridged_before_ends_are_counted(degrees):
    def counts(*pieces):
        mask = np.any([stroke(placed(line(*piece), degrees), 3) for piece in pieces], axis=0)
        row = measure_mask(mask, FRAME, DIAMETER)
        return row["endpoint_count"]

    assert counts((-100, -4), (4, 100)) == 2
    assert counts((-100, 100), (9j, 100j)) == 3
    assert counts((-100, 100), (50j, 58j)) == 2
    assert counts((-100, -15), (15, 100)) == 4
    assert counts((-100, 0), (-100 + 7j, 7j)) == 4


def test_moving_a_mask_changes_nothing():
    moved = np.roll(FORK, (13, -7), axis=(0, 1))
    assert measure_mask(moved, FRAME, DIAMETER) == pytest.approx(
        measure_mask(FORK, FRAME, DIAMETER), abs=1e-3
    )


def test_segments_add_up_to_the_image_and_lie_on_the_photograph():
    rows = measure_segments(Eye(FORK, DISC, DIAMETER), PLACEMENT, 10.0 * DIAMETER)
    assert list(rows[0]) == [column.name for column in SEGMENT_COLUMNS]
    total = measure_mask(FORK, DISC, DIAMETER)["vessel_length"]
    assert sum(row["length"] for row in rows) == pytest.approx(total)
    assert sorted(row["calibre_mean_um"] for row in rows) == pytest.approx([40, 60, 90], abs=1)

    widest = max(rows, key=lambda row: row["calibre_mean"])
    tip = "start" if widest["start_degree"] == 1 else "end"
    expected = 3 * placed(-120, 20) + (501 + 101j)
    assert abs(complex(widest[f"{tip}_x"], widest[f"{tip}_y"]) - expected) < 3
    forks = {r[f"{end}_node"] for r in rows for end in ("start", "end") if r[f"{end}_degree"] == 3}
    assert len(forks) == 1


@pytest.mark.filterwarnings("error")
def test_any_small_mask_gives_finite_numbers_or_nulls():
    random = np.random.default_rng(0)
    for _ in range(100):
        shape = random.integers(1, 60, 2)
        field = ndimage.gaussian_filter(random.random(shape), random.uniform(0, 3))
        mask = field >= np.quantile(field, random.random())
        region = np.ones(shape, bool)
        row = measure_mask(mask, region, 540)
        assert row["vessel_density"] == pytest.approx(mask.mean())
        assert all(value > -1e-9 for value in row.values() if isinstance(value, float))
        assert row["segment_count"] == len(measure_segments(Eye(mask, region, 540), PLACEMENT))


def spiral():
    turn = np.linspace(0, 120 * np.pi, 200_000)
    points = 288 * (1 + 1j) + turn * 0.7 * np.exp(1j * turn)
    mask = ~FRAME
    mask[points.imag.round().astype(int), points.real.round().astype(int)] = True
    return mask


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draw",
    [
        lambda: FRAME,
        lambda: np.random.default_rng(0).random(FRAME.shape) < 0.5,
        lambda: np.random.default_rng(0).random(FRAME.shape) < 0.95,
        lambda: np.indices(FRAME.shape).sum(axis=0) % 2 == 0,
        spiral,
    ],
    ids=["white", "noise", "pinholes", "chequers", "spiral"],
)
def test_masks_unlike_any_retina_take_little_time(draw):
    mask = draw()
    measure_mask(FORK, FRAME, DIAMETER)
    started = time.process_time()
    row = measure_mask(mask, FRAME, DIAMETER)
    assert time.process_time() - started < 2
    assert row["vessel_density"] == pytest.approx(mask.mean())
