from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from retina_dask.basics.errors import UsageError
from retina_dask.knn.selection import Ranking, Selection
from retina_dask.methods.protocol import Samples
from retina_dask.methods.selecting import rank_features


def forward_selection(features, labels, image, k, selection, each=map):
    drawn = Samples(features, labels, image, mean=None, scale=None)
    return rank_features(SimpleNamespace(each=each), drawn, k, selection, seed=0)


def samples(count=900):
    """Column 2 tells most, column 0 some more, and columns 1 and 3 nothing."""
    features = np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32)
    return features, 2 * features[:, 2] + features[:, 0] > 0.5, np.arange(count) % 3


def test_features_are_added_by_worth_and_noise_is_left_out():
    ranking = forward_selection(*samples(), 15, Selection())
    assert ranking.best == (2, 0)
    assert sorted(ranking.order) == [0, 1, 2, 3]
    assert ranking.az[-1] == pytest.approx(ranking.az_of_all)


def test_the_criterion_is_the_mean_az_with_each_image_left_out():
    features, labels, image = samples()
    labels[image == 2] = False
    az = []
    for own in (image == 0, image == 1):
        peer = KNeighborsClassifier(15).fit(features[~own], labels[~own])
        az.append(roc_auc_score(labels[own], peer.predict_proba(features[own])[:, 1]))
    ranking = forward_selection(features, labels, image, 15, Selection(steps=1))
    assert ranking.az_of_all == pytest.approx(np.mean(az))


def test_a_dip_does_not_end_the_selection():
    assert Ranking((4, 1, 3, 0), (0.8, 0.79, 0.85, 0.84), 0.8).best == (4, 1, 3)


def test_each_step_hands_all_its_candidates_to_the_map():
    batches = []

    def each(function, subsets):
        batches.append(len(subsets))
        return map(function, subsets)

    ranking = forward_selection(*samples(), 15, Selection(steps=2, queries=300), each=each)
    assert batches == [4, 3]
    assert Ranking.from_arrays(ranking.arrays("set_"), "set_") == ranking


def test_one_image_is_too_few():
    features, labels, image = samples()
    with pytest.raises(UsageError, match="at least two images"):
        forward_selection(features, labels, image * 0, 15, Selection())
