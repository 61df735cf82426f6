"""Niemeijer et al. (2004): a kNN vote among 31 features, green and its Gaussian derivatives."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import msgspec
import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.features.jet import jet_features, jet_names
from retina_dask.features.salem import image_moments
from retina_dask.imaging.grid import GridImage
from retina_dask.methods.classifier import Classifier, VoteSettings, check_names, kept_names, learn
from retina_dask.methods.protocol import Corpus, Count, Example, Fitted, Predictor, vessels_only

Scale = Annotated[float, msgspec.Meta(ge=0.3, le=64)]


class Settings(VoteSettings, frozen=True, kw_only=True):
    """`scales` are in pixels of the working grid. `features` names some; all are used without."""

    k: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 60
    probes: Count = 32
    scales: Annotated[tuple[Scale, ...], msgspec.Meta(max_length=16)] = (1, 2, 4, 8, 16)
    features: tuple[str, ...] | None = None
    samples_per_image: Count = 5_000

    def __post_init__(self) -> None:
        check_names("features", self.candidates, jet_names(self.scales))

    @property
    def candidates(self) -> tuple[str, ...]:
        """The features that training starts from."""
        return jet_names(self.scales) if self.features is None else self.features


def fit(corpus: Corpus, settings: Settings) -> Fitted:
    """Keep a uniform sample of each field of view."""
    extract = partial(_labelled_pixels, settings=settings)
    samples = corpus.draw(extract, settings.samples_per_image, settings.seed)
    arrays = learn(corpus, samples, settings)
    return Fitted(arrays, kept_names(arrays, settings.candidates))


def predictor(fitted: Fitted, settings: Settings, exact: bool) -> Predictor:
    """The share of a pixel's neighbours that are vessel, from the fast search unless `exact`."""
    classify = Classifier(fitted.arrays, settings.candidates, settings)

    def predict(image: GridImage) -> Floats:
        probability = np.zeros(image.fov.shape, np.float32)
        if image.fov.any():
            probability[image.fov] = classify(features(image, settings, classify.names), exact)
        return probability

    return vessels_only(predict)


def features(image: GridImage, settings: Settings, names: Sequence[str]) -> Floats:
    """One row for each pixel of the field of view, standardised within this image."""
    columns = jet_features(image, settings.scales, names)
    mean, deviation = image_moments(columns)
    return (columns.T - mean) / deviation


def _labelled_pixels(example: Example, settings: Settings) -> tuple[Floats, Floats]:
    image, share = example.on_grid(settings.diameter)
    return features(image, settings, settings.candidates), share[image.fov]
