import numpy as np
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.knn.search import CellVote, ExactVote


def plain_vote(points, labels, queries, k, groups=None, skip=None):
    distances = ((queries[:, None].astype(float) - points) ** 2).sum(axis=2)
    if groups is not None:
        distances[skip[:, None] == groups] = np.inf
    nearest = np.argsort(distances, axis=1)[:, :k]
    real = np.isfinite(np.take_along_axis(distances, nearest, axis=1))
    return labels[nearest].mean(axis=1, where=real)


def cloud(count, dimensions, seed=0):
    """Correlated, heavy-tailed points, as image derivatives are, with shares for labels."""
    mixing = np.random.default_rng(dimensions).normal(size=(dimensions, dimensions))
    random = np.random.default_rng(seed)
    hidden = random.laplace(size=(count, dimensions)) * 0.8 ** np.arange(dimensions)
    labels = 1 / (1 + np.exp(random.normal(size=count) - 2 * hidden[:, 0]))
    return (hidden @ mixing).astype(np.float32), labels.astype(np.float32)


@pytest.mark.parametrize(
    ("count", "dimensions", "k"),
    [
        (1, 7, 1),
        (63, 7, 63),
        (65, 2, 3),
        (3000, 1, 30),
        (5000, 3, 60),
        (4096, 11, 101),
        (9001, 31, 60),
    ],
)
def test_the_exact_vote_is_that_of_brute_force(count, dimensions, k):
    points, labels = cloud(count, dimensions)
    queries = cloud(150, dimensions, seed=1)[0]
    queries[:5] *= 30
    votes = ExactVote(points, labels, k)(queries)
    np.testing.assert_allclose(votes, plain_vote(points, labels, queries, k), atol=1e-5)


def test_the_fast_vote_nears_the_exact_one_as_it_looks_at_more_cells():
    points, labels = cloud(30_000, 20)
    queries = cloud(1000, 20, seed=1)[0]
    exact = CellVote(points, labels, 30)(queries, exact=True)
    few, default, every = (
        np.abs(CellVote(points, labels, 30, probes=probes)(queries) - exact).mean()
        for probes in (4, 16, 1000)
    )
    assert every < 1e-6 < default < min(few, 0.02)


@pytest.mark.parametrize("k", [20, 1500])
def test_a_query_never_meets_its_own_group(k):
    points, labels = cloud(2000, 8)
    groups = np.arange(2000) % 3
    expected = plain_vote(points, labels, points[:100], k, groups, groups[:100])
    vote = CellVote(points, labels, k, groups, probes=32)
    for exact in (True, False):
        votes = vote(points[:100], exact=exact, skip=groups[:100])
        np.testing.assert_allclose(votes, expected, atol=1e-5)


def test_the_fast_search_looks_further_when_its_own_group_fills_the_nearest_cells():
    points, labels = cloud(4000, 7)
    groups = np.arange(4000) // 2000
    points[groups == 1] += 100
    votes = CellVote(points, labels, 10, groups, probes=2)(points[:50], skip=0)
    expected = plain_vote(points, labels, points[:50], 10, groups, groups[:50])
    np.testing.assert_allclose(votes, expected, atol=1e-5)


def test_tied_points_share_the_last_places():
    points = np.float32([[0, 0]] * 2 + [[1, 0]] * 500 + [[9, 0]] * 50)
    labels = np.float32([1] * 2 + [0, 0, 0, 1] * 125 + [1] * 50)
    vote = CellVote(points, labels, 10)(np.float32([[0, 0]]), exact=True)
    assert vote == pytest.approx((2 + 8 * 0.25) / 10)


def test_identical_points_and_no_queries_are_handled():
    vote = CellVote(np.ones((300, 7), np.float32), np.arange(300) % 2, 5)
    assert vote(np.zeros((2, 7), np.float32)) == pytest.approx(0.5)
    assert vote(np.zeros((0, 7), np.float32), exact=True).shape == (0,)


def test_a_vote_does_not_depend_on_the_other_queries():
    points, labels = cloud(20_000, 11)
    vote, queries = CellVote(points, labels, 101), cloud(2000, 11, seed=1)[0]
    np.testing.assert_array_equal(vote(queries)[::-7], vote(queries[::-7]))


def test_rows_that_a_kernel_would_misread_are_refused():
    points, labels = cloud(100, 7)
    with pytest.raises(ValueError, match="label"):
        CellVote(points, labels[:10], 5)
    with pytest.raises(ValueError, match="finite"):
        CellVote(points, labels, 5)(points * np.nan)
    with pytest.raises(ValueError, match="expected"):
        CellVote(points, labels, 5)(points[:, :3])
    with pytest.raises(UsageError, match="k is 101 with 100"):
        ExactVote(points, labels, 101)
