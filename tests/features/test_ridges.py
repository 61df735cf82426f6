"""Staal's primitives and features on drawn shapes."""

import numpy as np
import pytest
from scipy import ndimage

from retina_dask.features.convex_sets import closest_points, group_ridges
from retina_dask.features.jet import jet_features, jet_names
from retina_dask.features.normalisation import normalise_locally
from retina_dask.features.primitives import Channel, Geometry, Primitives, find_primitives
from retina_dask.features.profiles import mean_profiles
from retina_dask.features.region_features import PIXEL_FEATURES, pixel_features
from retina_dask.features.ridges import Ridges, find_ridges
from retina_dask.features.set_features import SET_FEATURES, set_features
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.simulate import draw_fundus

SIDE = 96
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32) - SIDE // 2
DISC = np.hypot(Y, X) < 36
ANGLES = [0, 10, 30, 45, 77, 90, 135]
EPSILON = Geometry().epsilon


def offset(degrees, y=Y, x=X):
    """The signed distance from the line through the middle at this angle."""
    return y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees))


def lines(degrees, shifts=(0,), deviation=1.5):
    dips = sum(np.exp(-0.5 * ((offset(degrees) - shift) / deviation) ** 2) for shift in shifts)
    return (150 - 60 * dips).astype(np.float32)


def unnormalised(plane, **geometry):
    """Primitives whose green is `plane` as it stands, and whose red is 200 everywhere."""
    sets = group_ridges(find_ridges(plane, DISC, 1.5, EPSILON))
    red = np.full_like(plane, 200)
    return Primitives(Geometry(**geometry), DISC, Channel(red, red), Channel(plane, plane), sets)


def texture():
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 1).astype("f4")


@pytest.mark.parametrize("degrees", ANGLES)
@pytest.mark.parametrize("shift", [0, 0.5])
def test_a_line_gives_one_ridge(degrees, shift):
    ridges = find_ridges(lines(degrees, [shift]), DISC, 1.5, EPSILON)
    drawn = np.zeros_like(DISC)
    drawn[tuple(ridges.points.T)] = True
    assert ndimage.label(drawn, np.ones((3, 3)))[1] == 1
    assert np.abs(offset(degrees) - shift)[drawn].max() <= EPSILON + 0.01
    assert np.hypot(*np.ptp(ridges.points, axis=0)) > 68
    assert np.abs(offset(degrees, *ridges.across.T)).min() > 0.999


@pytest.mark.parametrize(
    "plane", [X * 0, X * 0 + 137, X + 2 * Y, 100 + 50 * np.tanh(X / 3), 300 - lines(30)]
)
def test_flats_ramps_edges_and_bright_lines_give_no_ridge(plane):
    ridges = find_ridges(plane, DISC, 1.5, EPSILON)
    assert len(ridges) == len(group_ridges(ridges)) == 0


@pytest.mark.parametrize("degrees", ANGLES)
@pytest.mark.parametrize("gap", [3, 4, 6])
def test_close_parallel_lines_are_never_grouped(degrees, gap):
    plane = lines(degrees, [0.2 - gap / 2, 0.2 + gap / 2], deviation=0.7)
    sets = group_ridges(find_ridges(plane, DISC, 0.8, EPSILON), max_size=1000)
    assert set(sets.mean(sets.read(offset(degrees)) > 0.2)) == {0, 1}
    assert sets.sizes.max() > 25


def test_only_the_parallelism_rule_keeps_ridges_within_the_radius_apart():
    points = np.int32([(y, x) for y in (0, 2) for x in range(10)])
    ridges = Ridges(points, np.float32([[1, 0]] * 20), np.ones(20, np.float32))
    assert len(group_ridges(ridges)) == 2
    assert len(group_ridges(ridges, parallelism=0)) == 1


def test_grouping_is_that_of_the_plain_rules():
    ridges = find_ridges(texture(), DISC, 1.5, EPSILON)
    free, expected = set(range(len(ridges))), set()
    for seed in np.argsort(-ridges.strength, kind="stable"):
        members = [seed] if seed in free else []
        free.discard(seed)
        for grouped in members:
            steps, (vy, vx) = ridges.points - ridges.points[grouped], ridges.across[grouped]
            lengths = np.hypot(*steps.T)
            alike = np.abs(ridges.across @ (vy, vx)) >= 0.95
            in_line = np.abs(steps @ (vx, -vy)) >= 0.95 * lengths
            near = free.intersection(np.flatnonzero((lengths <= 3) & alike & in_line))
            members += sorted(near, key=lambda other: (lengths[other], other))[: 8 - len(members)]
            free -= set(members)
        expected.add(frozenset(map(tuple, ridges.points[members])))
    sets = group_ridges(ridges, max_size=8)
    found = {frozenset(map(tuple, sets.points[sets.owner == i])) for i in range(len(sets))}
    assert found == expected - {frozenset()}
    assert sets.sizes.max() == 8


def test_each_pixel_belongs_to_its_nearest_ridge_pixel():
    sets = unnormalised(texture()).sets
    pixels = np.argwhere(DISC)
    distances = np.linalg.norm(pixels[:, None] - sets.points, axis=2)
    chosen = distances[np.arange(len(pixels)), closest_points(sets, DISC.shape)[DISC]]
    np.testing.assert_array_equal(chosen, distances.min(axis=1))


def test_profiles_are_those_of_scipy():
    plane = texture()
    sets = unnormalised(plane).sets
    at = sets.points[..., None] + sets.across[..., None] * np.arange(-22, 23)
    samples = ndimage.map_coordinates(plane, at.swapaxes(0, 1), order=1, mode="nearest")
    expected = [[sets.mean(column) for column in values.T] for values in (samples, samples**2)]
    np.testing.assert_allclose(
        np.swapaxes(mean_profiles(plane, sets, 22), 1, 2), expected, atol=1e-5
    )


@pytest.mark.parametrize("degrees", ANGLES)
@pytest.mark.parametrize("deviation", [2, 3, 5])
def test_a_known_profile_gives_its_known_width(degrees, deviation):
    primitives = unnormalised(lines(degrees, deviation=deviation))
    widths = set_features(primitives, ["w"])[primitives.sets.sizes > 8]
    # A Gaussian is steepest one deviation to each side.
    assert np.median(widths) == 2 * deviation
    assert np.abs(widths - 2 * deviation).max() <= 1


def test_the_18_features_of_a_straight_gaussian_vessel():
    primitives = unnormalised(lines(0, deviation=4))
    row = set_features(primitives)[primitives.sets.sizes.argmax()]
    profile = 150 - 60 * np.exp(-0.5 * (np.arange(7) / 4) ** 2)
    patch, strength = np.r_[profile, profile[1:]], profile[5] - profile[3]
    expected = {"h": 90, "w": 8, "h/w": 90 / 8, "s_e": strength, "s_e/w": strength / 8}
    expected |= {"h_e": profile[4], "h-h_e": 90 - profile[4], "h/h_e": 90 / profile[4]}
    expected |= {"d": 24, "l": 24, "kappa": 24, "mu_g": patch.mean(), "sigma_g": patch.std()}
    expected |= {"g/r": 0.45} | {f"lambda@{s}": 240 / (16 + s**2) ** 1.5 for s in (0.5, 1, 2, 4)}
    assert len(expected) == 18
    assert dict(zip(SET_FEATURES, row, strict=True)) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("degrees", "pixel"), [(0, (51, 48)), (0, (45, 48)), (90, (48, 51))])
def test_the_27_features_of_a_pixel_three_from_a_vessel(degrees, pixel):
    primitives, where = unnormalised(lines(degrees, deviation=4)), np.zeros_like(DISC)
    where[pixel] = True
    of_sets = np.arange(len(primitives.sets), dtype=np.float32)
    found = dict(zip(PIXEL_FEATURES, pixel_features(primitives, of_sets, where)[0], strict=True))
    green, region = 150 - 60 * np.exp(-9 / 32), primitives.regions()[48, 48]
    centroid = primitives.sets.points[primitives.sets.owner == region].mean(axis=0)
    expected = {"r": 200, "g": green, "g/r": green / 200, "p": region, "d_closest": 3}
    expected |= {"r-r_c": 0, "r/r_c": 1, "g-g_c": green - 90, "g/g_c": green / 90}
    expected |= {"x1": np.hypot(*(centroid - 48)), "x2": 3}
    for sigma in (0.5, 1, 2, 4):
        variance = 16 + sigma**2
        dip = 240 / variance**1.5 * np.exp(-4.5 / variance)
        expected |= {f"L1@{sigma}": 0, f"L2@{sigma}": 3 * dip}
        expected |= {f"L11@{sigma}": 0, f"L22@{sigma}": (1 - 9 / variance) * dip}
    assert len(expected) == 27
    assert found == pytest.approx(expected, rel=0.03, abs=0.01)


def test_fixed_axes_tell_the_two_sides_of_an_oblique_vessel_apart():
    primitives = unnormalised(lines(30, deviation=3), axes="fixed")
    beside = (np.abs(np.abs(offset(30)) - 3) < 0.5) & (np.hypot(Y, X) < 25)
    of_sets = np.zeros(len(primitives.sets), np.float32)
    along, across = pixel_features(primitives, of_sets, beside, ["L1@1", "L2@1"]).T
    np.testing.assert_array_equal(across > 0, offset(30)[beside] > 0)
    assert np.median(np.abs(along / across)) < 0.15


@pytest.mark.parametrize("ratios_of", ["normalised", "raw"])
def test_features_stay_finite_where_red_is_saturated_or_black(ratios_of):
    rgb, _, fov = draw_fundus(0, 128)
    rgb[:64, :, 0], rgb[64:, :, 0] = 255, 0
    primitives = find_primitives(GridImage(rgb, fov), Geometry(ratios_of=ratios_of))
    of_sets = np.zeros(len(primitives.sets), np.float32)
    for rows in set_features(primitives), pixel_features(primitives, of_sets, fov):
        assert rows.dtype == np.float32
        assert np.isfinite(rows).all()


def test_undamped_normalisation_is_equation_7_and_any_ignores_exposure():
    plane = 100 + 40 * texture() * (1.5 + X / 48)
    mean, square = (ndimage.gaussian_filter(plane.astype(float) ** n, 8) for n in (1, 2))
    expected = (plane - mean) / np.sqrt(square - mean**2)
    np.testing.assert_allclose(normalise_locally(plane, DISC, 8), expected, atol=1e-3)
    damped = normalise_locally(plane, DISC, 8, 0.9)
    np.testing.assert_allclose(normalise_locally(plane / 2 + 30, DISC, 8, 0.9), damped, atol=1e-3)
    assert damped[:, :24].std() < 0.6 * damped[:, -24:].std()


def test_the_31_features_are_green_and_its_gaussian_derivatives():
    green, scales = (128 + 200 * texture()).clip(0, 255).astype(np.uint8), (1, 2, 4, 8, 16)
    names = jet_names(scales)
    found = dict(
        zip(
            names, jet_features(GridImage(np.dstack([green] * 3), DISC), scales, names), strict=True
        )
    )
    assert len(found) == 31
    np.testing.assert_array_equal(found["g"], green[DISC])
    for name, sigma, order in ("L@16", 16, 0), ("Lx@1", 1, (0, 1)), ("Lyy@4", 4, (2, 0)):
        expected = ndimage.gaussian_filter(green - 128.0, sigma, order) + 128 * (order == 0)
        np.testing.assert_allclose(found[name], expected[DISC], atol=0.02)
