"""Salem and Nandi (2006): three scale-space features, a kNN vote, and small segments removed."""

from functools import partial
from typing import Annotated

import msgspec
import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.features.salem import FEATURES, image_moments, salem_features
from retina_dask.imaging.cleanup import remove_small_segments
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import ExactVote
from retina_dask.knn.selection import Selection
from retina_dask.knn.table import VoteTable
from retina_dask.methods.protocol import (
    Corpus,
    Count,
    Example,
    Fitted,
    Parameters,
    Predictor,
    vessels_only,
)
from retina_dask.methods.selecting import mute_unselected

Scale = Annotated[float, msgspec.Meta(ge=0.3, le=64)]


class Settings(Parameters, frozen=True, kw_only=True):
    """Lengths and areas are in pixels of the working grid.

    `scales` are the Gaussians' standard deviations. Segments of fewer than `min_segment` pixels
    are removed, so 0 gives the classifier's own output. `table_nodes` is the vote table's side.
    `select` turns on forward selection among the three features.
    """

    scales: Annotated[tuple[Scale, ...], msgspec.Meta(min_length=1, max_length=32)] = (
        1.75,
        2.5,
        3.5,
    )
    k: Count = 60
    samples_per_image: Count = 10_000
    min_segment: Annotated[int, msgspec.Meta(ge=0, le=2**22)] = 15
    table_nodes: Annotated[int, msgspec.Meta(ge=8, le=256)] = 64
    select: Selection | None = None


def fit(corpus: Corpus, settings: Settings) -> Fitted:
    """Sample pixels uniformly in each field of view, and tabulate their vote."""
    extract = partial(_labelled_pixels, settings=settings)
    samples = corpus.draw(extract, settings.samples_per_image, settings.seed)
    samples, ranking = mute_unselected(corpus, samples, settings.k, settings.select, settings.seed)
    vote = ExactVote(samples.features, samples.labels, settings.k)
    arrays = {
        "points": samples.features,
        "labels": samples.labels,
        "mean": samples.mean,
        "scale": samples.scale,
    }
    table = VoteTable.build(vote, settings.table_nodes)
    return Fitted(arrays | table.arrays() | ranking, FEATURES)


def predictor(fitted: Fitted, settings: Settings, exact: bool) -> Predictor:
    """The share of a pixel's neighbours that are vessel, from the table unless `exact`."""
    arrays = fitted.arrays
    table = VoteTable.from_arrays(arrays)
    vote = ExactVote(arrays["points"], arrays["labels"], settings.k) if exact else None

    def predict(image: GridImage) -> Floats:
        probability = np.zeros(image.fov.shape, np.float32)
        if not image.fov.any():
            return probability
        features, mean, scale = _features(image, settings)
        # The image's own standardisation and then the training set's, as one step.
        mean, scale = mean + scale * arrays["mean"], scale * arrays["scale"]
        if vote is None:
            probability[image.fov] = table.standardising(mean, scale)(features)
        else:
            probability[image.fov] = vote((features - mean) / scale)
        if settings.min_segment <= 1:
            return probability
        opened = remove_small_segments(to_levels(probability), settings.min_segment)
        return np.divide(opened, 255, out=probability, dtype=np.float32)

    return vessels_only(predict)


def _features(image: GridImage, settings: Settings) -> tuple[Floats, Floats, Floats]:
    """The (n, 3) features in the field of view, with their mean and deviation in this image."""
    features = salem_features(image, settings.scales)
    return features.T, *image_moments(features)


def _labelled_pixels(example: Example, settings: Settings) -> tuple[Floats, Floats]:
    image, share = example.on_grid(settings.diameter)
    features, mean, scale = _features(image, settings)
    return (features - mean) / scale, share[image.fov]
