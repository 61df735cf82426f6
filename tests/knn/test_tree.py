import numpy as np
import pytest
from scipy.spatial.distance import cdist

from retina_dask.basics.errors import UsageError
from retina_dask.knn.tree import ExactVote


def brute_force(points, labels, k, queries):
    nearest = np.argsort(cdist(queries, points, "sqeuclidean"), axis=1, kind="stable")[:, :k]
    return labels[nearest].mean(axis=1)


CLOUDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "duplicates": lambda random, shape: random.integers(0, 4, shape),
    "one point": lambda random, shape: np.ones(shape),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "far from zero": lambda random, shape: 1e6 + random.normal(size=shape),
    "tiny": lambda random, shape: 1e-22 * random.normal(size=shape),
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize(
    ("count", "dimensions", "k"),
    [
        (1, 3, 1),
        (16, 1, 16),
        (17, 2, 5),
        (300, 3, 300),
        (5000, 3, 60),
        (4097, 3, 1),
        (900, 11, 101),
    ],
)
def test_the_vote_equals_brute_force(cloud, count, dimensions, k):
    random = np.random.default_rng(count)
    points = CLOUDS[cloud](random, (count, dimensions)).astype(np.float32)
    others = CLOUDS[cloud](random, (100, dimensions)).astype(np.float32)
    queries = np.concatenate([others, points[:20], others[:20] * 50])
    labels = random.random(count)  # Distinct, so that one wrong neighbour shows.
    found = ExactVote(points, labels, k)(queries)
    np.testing.assert_allclose(found, brute_force(points, labels, k, queries), atol=1e-6)


def test_a_vote_does_not_depend_on_the_other_queries():
    random = np.random.default_rng(0)
    vote = ExactVote(random.normal(size=(3000, 3)), random.random(3000), 60)
    queries = random.normal(size=(200, 3))
    np.testing.assert_array_equal(vote(queries), [vote(query[None])[0] for query in queries])
    assert vote(queries[:0]).shape == (0,)


def test_wrong_arguments_are_refused():
    points, labels = np.zeros((5, 3)), np.zeros(5)
    with pytest.raises(UsageError, match="k is 6 with 5"):
        ExactVote(points, labels, 6)
    with pytest.raises(ValueError, match="labels"):
        ExactVote(points, labels[1:], 2)
    with pytest.raises(ValueError, match="finite"):
        ExactVote(points, labels, 2)(np.full((1, 3), np.nan))
    with pytest.raises(ValueError, match="queries"):
        ExactVote(points, labels, 2)(np.zeros((1, 2)))
