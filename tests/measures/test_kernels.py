"""Each compiled loop against a plain reference."""

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse, special
from skimage import morphology

from retina_dask.measures import gaps, graph
from retina_dask.measures.bands import fit_bands
from retina_dask.measures.curves import smooth, winding
from retina_dask.measures.edges import distance_to_edge
from retina_dask.measures.fractal import box_counts
from retina_dask.measures.pinholes import LARGEST, pinholes
from retina_dask.measures.profiles import ACROSS, Profiles
from retina_dask.measures.runs import Runs
from retina_dask.measures.skeleton import depths, thin

pytestmark = pytest.mark.parametrize("seed", range(5))


def blobs(seed):
    noise = np.random.default_rng(seed).normal(size=(70, 90))
    return np.pad(ndimage.gaussian_filter(noise, seed) > 0, 1)


def test_thinning_is_guo_and_halls(seed):
    assert np.array_equal(thin(blobs(seed)), morphology.thin(blobs(seed)))


def test_depths_are_the_distance_transform(seed):
    mask = blobs(3 * seed)
    found = depths(mask, np.flatnonzero(mask))
    np.testing.assert_allclose(found, ndimage.distance_transform_edt(mask)[mask])


def test_pinholes_are_the_small_parts_of_the_background(seed):
    mask = np.pad(np.random.default_rng(seed).random((70, 90)) < 0.4 + seed / 10, 1)
    parts, _ = ndimage.label(~mask)
    small = (np.bincount(parts.ravel()) <= LARGEST)[parts] & ~mask
    assert sorted(pinholes(mask)) == np.flatnonzero(small).tolist() != []


def test_chains_use_every_link_once_and_stop_only_at_nodes(seed):
    pairs = np.random.default_rng(seed).integers(0, 60, (60, 2))
    links = np.vstack([pairs, [(60, 61), (61, 62), (62, 60)]])
    found = graph.connect(np.zeros(63, complex), np.zeros(63), links)
    walked = found.links(np.ones(len(found.chains), bool))
    assert sorted(map(sorted, walked.tolist())) == sorted(map(sorted, links.tolist()))
    assert (found.degree[np.delete(found.path, found.chains.ends.ravel())] == 2).all()
    rings = found.nodes[0] == found.nodes[1]
    assert (found.degree[found.nodes[:, ~rings]] != 2).all()


def test_union_find_gives_connected_components(seed):
    first, second = np.random.default_rng(seed).integers(0, 200, (2, 150))
    group = np.arange(200)
    graph._unite(group, first, second)
    joined = sparse.coo_array((np.ones(150), (first, second)), shape=(200, 200))
    labels = sparse.csgraph.connected_components(joined, directed=False)[1]
    assert np.array_equal(group[:, None] == group, labels[:, None] == labels)


def test_smoothing_solves_the_penalised_least_squares(seed):
    random = np.random.default_rng(seed)
    curves = Runs.of_sizes([40, 1, 3, 4, 5, 25])
    points = random.normal(size=(78, 2)).cumsum(axis=0) @ (1, 1j)
    scales = random.uniform(1, 8, len(curves))
    found = smooth(points, curves, scales)
    for curve, (size, scale) in enumerate(zip(curves.sizes, scales, strict=True)):
        third = np.diff(np.eye(size), 3, axis=0)
        own = curves.owner == curve
        expected = np.linalg.solve(np.eye(size) + scale**6 * third.T @ third, points[own])
        np.testing.assert_allclose(found[own], expected, atol=1e-6)


def test_winding_of_alternating_arcs(seed):
    sweeps = np.random.default_rng(seed).uniform(0.5, 2.5, seed + 1)
    bends = np.repeat(sweeps / 400 * (-1) ** np.arange(len(sweeps)), 400)
    points = np.exp(1j * bends.cumsum()).cumsum()
    expected = seed / (seed + 1) * np.sum(sweeps / (2 * np.sin(sweeps / 2)) - 1)
    found = winding(np.tile(points, 2), Runs.of_sizes([len(points)] * 2))
    assert found == pytest.approx([expected] * 2, rel=0.01)


def test_rays_integrate_the_interpolated_mask(seed):
    cover = (np.hypot(*np.mgrid[-20:21, -20:21]) < 5 + 2 * seed) * np.uint8(255)
    directions = np.exp(1j * np.linspace(0, 6, 30))
    along = 20.3 + 19.6j + directions[:, None] * np.arange(0.005, 18, 0.01)
    values = ndimage.map_coordinates(cover / 255, [along.imag, along.real], order=1)
    found = distance_to_edge(cover, np.array(20.3 + 19.6j), directions, np.array(18))
    np.testing.assert_allclose(found, values.sum(axis=1) * 0.01, atol=0.06)
    assert np.isnan(distance_to_edge(cover, np.array(20 + 20j), directions, np.array(2))).all()


def test_box_counts_are_those_of_each_shifted_grid(seed):
    mask = thin(blobs(seed))[1:-1, 1:-1]
    y, x = np.nonzero(mask)
    for octave, found in enumerate(box_counts(mask, seed % 3 + 2)):
        side = seed % 3 + 2 << octave
        boxes = ((y + dy) // side * 99 + (x + dx) // side for dy, dx in np.ndindex(side, side))
        assert sorted(found.ravel()) == sorted(len(np.unique(touched)) for touched in boxes)


def test_bands_are_the_least_squares_fit_with_one_blur(seed):
    random = np.random.default_rng(seed)
    widths, spacing = np.linspace(5, 14, 6), np.linspace(0.8, 1.2, 6)
    x = spacing[:, None] * ACROSS

    def drawn(parameters):
        level, slope, centre, depth, width = parameters[:-1].reshape(5, -1, 1)
        near, far = (special.ndtr((x - centre + s * width / 2) / parameters[-1]) for s in (1, -1))
        return level + slope * x - depth * (near - far)

    truth = np.r_[np.repeat([1, 0.003, 0.4, 0.3], 6), widths, 1 + seed / 4]
    seen = drawn(truth) + random.normal(0, 0.002, x.shape)

    def whitened(parameters):
        residual = seen - drawn(parameters)
        return (residual[:, 1:] - 0.9 * residual[:, :-1]).ravel()

    profiles = Profiles(*(np.float32(a) for a in (seen, np.ones_like(x), spacing, 1.3 * widths)))
    found = fit_bands(profiles, np.empty((6, 0)), 1.5, steps=8)
    expected = optimize.least_squares(lambda own: whitened(np.r_[own, found.blur]), truth[:-1]).x
    assert found.squared_width**0.5 == pytest.approx(expected[-6:], rel=0.005)
    assert found.blur == pytest.approx(truth[-1], rel=0.02)


def test_a_free_end_meets_the_item_that_seems_nearest(seed):
    random = np.random.default_rng(seed)
    y, x = np.nonzero(random.random((30, 30)) < 0.02)
    items, line = np.full((30, 30), -1, np.int32), x + 1j * y
    items[y, x] = tips = np.arange(len(line))
    heading, met = np.exp(1j * random.uniform(0, 7, len(line))), np.full(len(line), -1)
    gaps._look_ahead(items, tips, line, tips, heading, np.full(len(line), 12.0), met)
    steps = np.arange(2, 13)[:, None]
    places = (line[:, None, None] + heading[:, None, None] * steps * gaps._TURNS).round()
    seems = np.where(places[..., None] == line, (steps * gaps._SEEMS)[..., None], 99).min((1, 2))
    assert np.array_equal(met >= 0, seems.min(axis=1) <= 12)
    assert seems[tips, met][met >= 0] == pytest.approx(seems.min(axis=1)[met >= 0])
