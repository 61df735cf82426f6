"""The kNN vote among labelled pixels, in the space of the network's first three logits."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import ExactVote
from retina_dask.knn.table import VoteTable
from retina_dask.methods.learned.filters import Filters
from retina_dask.methods.learned.lessons import band, from_centrelines
from retina_dask.methods.learned.settings import Settings
from retina_dask.methods.protocol import Corpus, Example

# How much each standardised feature counts in a distance.
_METRIC = np.array([1, 0.5, 0.05], np.float32)
# Of the pixels that were voting before a model was adapted, one in so many stays.
_KEPT = 4


def learn_vote(
    corpus: Corpus, filters: Filters, settings: Settings, earlier: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """The voters drawn from `corpus`, with some of the `earlier` ones, and their table."""
    quota = -(-settings.samples // len(corpus.sources))
    drawn = corpus.draw(partial(_candidates, filters, settings), quota, settings.seed)
    mean, scale = drawn.mean, drawn.scale / _METRIC
    points, labels = drawn.features * _METRIC, np.rint(255 * drawn.labels)
    if earlier:
        old = earlier["points"][::_KEPT] * earlier["scale"] + earlier["mean"]
        points = np.concatenate([points, (old - mean) / scale])
        labels = np.concatenate([labels, earlier["labels"][::_KEPT]])
    arrays = {
        "points": points.astype(np.float16),
        "labels": labels.astype(np.uint8),
        "mean": mean,
        "scale": scale,
    }
    return arrays | VoteTable.build(_exact(arrays, settings), settings.table_nodes).arrays()


def voter(
    arrays: Mapping[str, Array], settings: Settings, exact: bool
) -> Callable[[Floats], Floats]:
    """A function from a response's logits to vessel probabilities."""
    mean, scale = arrays["mean"], arrays["scale"]
    if exact:
        vote = _exact(arrays, settings)
        return lambda logits: vote((logits[:3].T - mean) / scale)
    table = VoteTable.from_arrays(arrays).standardising(mean, scale)
    return lambda logits: table(logits[:3].T)


def _exact(arrays: Mapping[str, Array], settings: Settings) -> ExactVote:
    return ExactVote(arrays["points"].astype(np.float32), arrays["labels"] / 255, settings.k)


def _candidates(filters: Filters, settings: Settings, example: Example) -> tuple[Floats, Floats]:
    """Pixels, thinned out where background abounds.

    The choice looks at features and never at labels, so it leaves each vote's expectation alone.
    """
    image, share = example.on_grid(settings.diameter)
    lines = band(from_centrelines(to_levels(share)), settings.thinnest)
    share = np.maximum(share, lines / np.float32(255))
    response = filters(image)
    random = np.random.default_rng([settings.seed, example.index])
    chosen = random.random(len(response.pixels)) < np.exp(
        0.3 * np.minimum(response.logits[0] + 1, 0)
    )
    return response.logits[:3, chosen].T, share.ravel()[response.pixels[chosen]]
