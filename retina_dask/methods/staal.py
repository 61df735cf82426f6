"""Staal et al. (2004): classify pieces of ridge, then each pixel beside the nearest piece."""

from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.basics.errors import UsageError
from retina_dask.features.primitives import Geometry, find_primitives
from retina_dask.features.region_features import PIXEL_FEATURES, pixel_features
from retina_dask.features.set_features import SET_FEATURES, set_features
from retina_dask.imaging.grid import GridImage
from retina_dask.methods.classifier import Classifier, VoteSettings, check_names, kept_names, learn
from retina_dask.methods.protocol import Corpus, Count, Example, Fitted, Predictor, vessels_only

Preset: TypeAlias = Literal["utrecht", "hoover", "all"]

# Tables I and II of the paper, in the order of selection.
SET_PRESETS = {
    "utrecht": ("lambda@2", "h", "kappa", "sigma_g", "lambda@1", "mu_g", "lambda@4"),
    "hoover": ("lambda@2", "d", "mu_g", "lambda@4", "lambda@1", "h_e"),
    "all": SET_FEATURES,
}
PIXEL_PRESETS = {
    "utrecht": (
        *("p", "g-g_c", "d_closest", "L1@1", "L2@2", "L22@1"),
        *("L11@2", "g/r", "L22@2", "L2@1", "g"),
    ),
    "hoover": ("p", "g/g_c", "d_closest", "L11@2", "L22@2", "r/r_c", "L1@1"),
    "all": PIXEL_FEATURES,
}
# The two classifiers' arrays start with these.
SETS, PIXELS = "set_", "pixel_"


class Settings(VoteSettings, frozen=True, kw_only=True):
    """A stage's features are a preset or a list of names; without either, `select` tries all.

    Training keeps every `set_stride`-th convex set, and every `pixel_stride`-th row and column.
    """

    geometry: Geometry = Geometry()
    set_features: Preset | tuple[str, ...] | None = None
    pixel_features: Preset | tuple[str, ...] | None = None
    set_stride: Count = 4
    pixel_stride: Count = 4

    def __post_init__(self) -> None:
        check_names("set_features", self.set_candidates, SET_FEATURES)
        check_names("pixel_features", self.pixel_candidates, PIXEL_FEATURES)

    @property
    def set_candidates(self) -> tuple[str, ...]:
        """The features that the first stage starts from."""
        return self._listed(self.set_features, SET_PRESETS)

    @property
    def pixel_candidates(self) -> tuple[str, ...]:
        """The features that the second stage starts from."""
        return self._listed(self.pixel_features, PIXEL_PRESETS)

    def _listed(
        self, choice: str | tuple[str, ...] | None, presets: dict[str, tuple[str, ...]]
    ) -> tuple[str, ...]:
        if choice is None:
            choice = "utrecht" if self.select is None else "all"
        return presets[choice] if isinstance(choice, str) else choice


def fit(corpus: Corpus, settings: Settings) -> Fitted:
    """Train the set classifier, then the pixel classifier on its leave-one-image-out output."""
    if len(corpus.sources) < 2:
        raise UsageError("staal leaves one image out at a time; give at least two labelled images")
    sets = corpus.draw(partial(_labelled_sets, settings=settings), None, settings.seed)
    arrays = learn(corpus, sets, settings, SETS)
    classify_sets = Classifier(arrays, settings.set_candidates, settings, SETS)
    extract = partial(_labelled_pixels, settings=settings, classify_sets=classify_sets)
    arrays |= learn(corpus, corpus.draw(extract, None, settings.seed), settings, PIXELS)
    set_names = (f"set {name}" for name in classify_sets.names)
    return Fitted(arrays, (*set_names, *kept_names(arrays, settings.pixel_candidates, PIXELS)))


def predictor(fitted: Fitted, settings: Settings, exact: bool) -> Predictor:
    """Both stages' votes, from the fast search unless `exact`. No ridges means no vessels."""
    classify_sets = Classifier(fitted.arrays, settings.set_candidates, settings, SETS)
    classify_pixels = Classifier(fitted.arrays, settings.pixel_candidates, settings, PIXELS)

    def predict(image: GridImage) -> Floats:
        probability = np.zeros(image.fov.shape, np.float32)
        primitives = find_primitives(image, settings.geometry)
        if len(primitives.sets):
            of_sets = classify_sets(set_features(primitives, classify_sets.names), exact)
            rows = pixel_features(primitives, of_sets, image.fov, classify_pixels.names)
            probability[image.fov] = classify_pixels(rows, exact)
        return probability

    return vessels_only(predict)


def _labelled_sets(example: Example, settings: Settings) -> tuple[Floats, Floats]:
    image, share = example.on_grid(settings.diameter)
    primitives = find_primitives(image, settings.geometry)
    sets = primitives.sets
    if not len(sets):
        return _no_rows(settings.set_candidates)
    labels = (sets.mean(sets.read(share)) > 0.5).astype(np.float32)
    rows = set_features(primitives, settings.set_candidates)
    return rows[:: settings.set_stride], labels[:: settings.set_stride]


def _labelled_pixels(
    example: Example, settings: Settings, classify_sets: Classifier
) -> tuple[Floats, Floats]:
    image, share = example.on_grid(settings.diameter)
    primitives = find_primitives(image, settings.geometry)
    if not len(primitives.sets):
        return _no_rows(settings.pixel_candidates)
    of_sets = classify_sets(
        set_features(primitives, classify_sets.names), without_image=example.index
    )
    lattice = np.s_[:: settings.pixel_stride, :: settings.pixel_stride]
    where = np.zeros_like(image.fov)
    where[lattice] = image.fov[lattice]
    return pixel_features(primitives, of_sets, where, settings.pixel_candidates), share[where]


def _no_rows(names: tuple[str, ...]) -> tuple[Floats, Floats]:
    return np.empty((0, len(names)), np.float32), np.empty(0, np.float32)
