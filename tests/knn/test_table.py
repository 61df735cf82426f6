import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from retina_dask.knn.search import ExactVote
from retina_dask.knn.table import VoteTable


@pytest.fixture(scope="module")
def vote():
    points = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 2, 1] + [0, 5, -3]
    return ExactVote(points, points[:, 0] + points[:, 2] > -2, 30)


@pytest.fixture(scope="module")
def table(vote):
    return VoteTable.build(vote, 32)


def test_look_up_is_trilinear_and_clamps_at_the_edges():
    random = np.random.default_rng(1)
    axes = np.array([[0, 1, -2], [1, 2, 0.5], [-0.8, -0.5, -0.9], [0.8, 0.9, 0.3]], np.float32)
    table = VoteTable(random.integers(0, 256, (9, 9, 9), np.uint8), axes)
    queries = random.standard_cauchy((1300, 3))
    z = (queries - axes[0]) / axes[1]
    positions = ((z / (1 + abs(z)) - axes[2]) / (axes[3] - axes[2]) * 8).clip(0, 8)
    expected = map_coordinates(table.levels / 255, positions.T, order=1)
    np.testing.assert_allclose(table(queries), expected, atol=3e-3)


def test_the_table_follows_the_exact_vote(vote, table):
    exact, looked_up = vote(vote.points), table(vote.points)
    assert np.mean((exact > 0.5) == (looked_up > 0.5)) >= 0.99
    assert np.abs(exact - looked_up).mean() < 0.01


def test_standardising_moves_the_axes(vote, table):
    mean, scale = np.array([3, -1, 100]), np.array([2, 0.1, 30])
    moved = table.standardising(mean, scale)(vote.points * scale + mean)
    np.testing.assert_allclose(moved, table(vote.points), atol=1e-4)


def test_a_table_survives_as_arrays_and_a_damaged_one_is_refused(vote, table):
    arrays = table.arrays()
    np.testing.assert_array_equal(VoteTable.from_arrays(arrays)(vote.points), table(vote.points))
    with pytest.raises(ValueError, match="shapes"):
        VoteTable.from_arrays(arrays | {"table_levels": table.levels[:, :3]})


def test_odd_queries_stay_inside_the_table(table):
    votes = table(np.array([[np.nan, np.inf, -np.inf], [1e38, -1e38, 0]]))
    assert ((votes >= 0) & (votes <= 1)).all()


def test_constant_features_and_one_class():
    points = np.random.default_rng(2).normal(size=(100, 3)) * [1, 0, 0]
    np.testing.assert_allclose(
        VoteTable.build(ExactVote(points, np.ones(100), 5), 8)(points), 1, 1e-6
    )
