import numpy as np
import pytest

from retina_dask.knn.condense import condense
from retina_dask.knn.metric import checked_metric, embed, learn_metric, on_raw_features
from retina_dask.knn.search import ExactVote


def random_layers(*sizes):
    random = np.random.default_rng(0)
    return [random.normal(size=(sizes[i] + 1, sizes[i + 1])) for i in range(3)]


@pytest.mark.parametrize("rows", [0, 1, 17, 48, 205])
def test_the_kernel_is_a_plain_perceptron(rows):
    layers = random_layers(11, 18, 12, 6)
    values = features = np.random.default_rng(1).normal(size=(rows, 11)).astype(np.float32)
    for layer in layers[:2]:
        values = np.maximum(layer[0] + values @ layer[1:], 0)
    expected = (layers[2][0] + values @ layers[2][1:])[:, :3]
    np.testing.assert_allclose(embed(checked_metric(layers, 11), features), expected, atol=1e-3)


def test_standardising_folds_into_the_first_layer():
    metric = checked_metric(random_layers(4, 6, 6, 6), 4)
    mean, scale = np.float32([1, -2, 30, 0]), np.float32([0.1, 2, 5, 1])
    features = np.random.default_rng(2).normal(size=(50, 4)).astype(np.float32)
    folded = embed(on_raw_features(metric, mean, scale), features * scale + mean)
    np.testing.assert_allclose(folded, embed(metric, features), atol=1e-3)


@pytest.mark.parametrize("sizes", [(5, 6, 6, 6), (4, 7, 6, 6), (4, 6, 6, 3), (4, 6, 6, 0)])
def test_layers_that_the_kernel_would_overrun_are_refused(sizes):
    with pytest.raises(ValueError, match="does not fit"):
        checked_metric(random_layers(*sizes), 4)


def test_neighbours_in_the_learned_metric_beat_those_among_idle_features():
    features = np.random.default_rng(3).normal(size=(21_000, 30)).astype(np.float32)
    targets = np.hypot(*features.T[:2])[:, None] < [1.2, 1.6, 0.8]
    known, labels = features[1000:], targets[1000:, 0]
    metric = learn_metric(known, targets[1000:], (20, 10), epochs=20, seed=0)
    learned = ExactVote(embed(metric, known), labels, 15)(embed(metric, features[:1000]))
    plain = ExactVote(known, labels, 15)(features[:1000])
    assert ((learned > 0.5) == targets[:1000, 0]).mean() > 0.95
    assert ((plain > 0.5) == targets[:1000, 0]).mean() < 0.9


def test_condensed_cells_are_compact_and_keep_the_share_of_vessel():
    points = np.random.default_rng(4).random((8192, 3), np.float32)
    labels = points[:, 0] > 0.7
    centres, shares = condense(points, labels, 600)
    assert centres.shape == (512, 3)
    assert shares.mean() == pytest.approx(labels.mean())
    assert (shares[centres[:, 0] > 0.85] == 1).all()
    assert (shares[centres[:, 0] < 0.55] == 0).all()


def test_too_few_points_are_left_as_they_are():
    points = np.float32([[3, 0, 0], [1, 0, 0]])
    centres, shares = condense(points, np.array([1, 0]), 100)
    assert (centres[:, 0].tolist(), shares.tolist()) == ([1, 3], [0, 1])
