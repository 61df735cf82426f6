"""Forward selection for any method: what its `select` setting does to the samples that it drew."""

from dataclasses import replace

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.knn.selection import Ranking, Selection, forward_selection
from retina_dask.methods.protocol import Corpus, Samples

# Standardising with this scale leaves nothing of a feature.
_MUTED = np.float32(1e12)


def rank_features(
    corpus: Corpus, samples: Samples, k: int, selection: Selection, seed: int
) -> Ranking:
    """Rank the samples' columns, with each step's candidates spread over the workers."""
    return forward_selection(
        samples.features, samples.labels, samples.image, k, selection, seed, corpus.each
    )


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
