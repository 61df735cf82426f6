"""Forward selection for any method: what its `select` setting does to the samples that it drew."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import PROBES, CellVote
from retina_dask.knn.selection import Ranking, Selection, Subset, forward_selection
from retina_dask.methods.protocol import Corpus, Samples

_EVERY_ROW = slice(None)
# Standardising with this scale leaves nothing of a feature.
_MUTED = np.float32(1e12)


def left_out_counts(
    points: Floats,
    labels: Array,
    image: Array,
    k: int,
    rows: Array | slice = _EVERY_ROW,
    probes: int = PROBES,
) -> Array:
    """For each image, the (2, 256) counts of its `rows`, voted on by the other images' points."""
    own, vessel = image[rows], labels[rows] > 0.5
    levels = to_levels(CellVote(points, labels, k, image, probes)(points[rows], skip=own))
    return np.array([count_levels(levels, vessel, own == one) for one in np.unique(own)])


def mean_auc(counts: Iterable[Array]) -> float:
    """The mean of each image's Az. An image with one class only has none, and is passed over."""
    return float(np.nanmean([auc(one) for one in counts]))


def rank_features(
    corpus: Corpus, samples: Samples, k: int, selection: Selection, seed: int
) -> Ranking:
    """Rank the samples' columns by leave-one-image-out Az, a step's candidates in parallel."""
    rows = np.sort(
        np.random.default_rng(seed).permutation(len(samples.labels))[: selection.queries]
    )
    image, vessel = samples.image[rows], samples.labels[rows] > 0.5
    if len(np.intersect1d(image[vessel], image[~vessel])) < 2:
        raise UsageError(
            "feature selection leaves one image out at a time; "
            "give at least two images that show both vessel and background"
        )
    criterion = partial(_left_out_az, samples, k, rows)
    return forward_selection(criterion, samples.features.shape[1], selection.steps, corpus.each)


def _left_out_az(samples: Samples, k: int, rows: Array, columns: Subset) -> float:
    points = samples.features[:, columns]
    return mean_auc(left_out_counts(points, samples.labels, samples.image, k, rows))


def mute_unselected(
    corpus: Corpus, samples: Samples, k: int, selection: Selection | None, seed: int
) -> tuple[Samples, dict[str, Array]]:
    """For a method with a fixed number of inputs: zero the features that selection leaves out.

    The samples' `scale` then does the same to queries. The arrays record the ranking.
    """
    if selection is None:
        return samples, {}
    ranking = rank_features(corpus, samples, k, selection, seed)
    kept = np.isin(np.arange(len(samples.scale)), ranking.best)
    scale = np.where(kept, samples.scale, _MUTED)
    return replace(samples, features=samples.features * kept, scale=scale), ranking.arrays()
