"""The scale-space cascade: kNN votes in learned metrics, each stage refining the map of the last.

The first stage sees orientation-free measures of the scale space at every pixel. Later stages see
samples steered along the ridges of the earlier map, and only where that map is in doubt.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Annotated

import cv2
import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import decision_scores
from retina_dask.features.invariants import INVARIANTS
from retina_dask.features.steered import STEERED
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.condense import condense
from retina_dask.knn.metric import checked_metric, embed, learn_metric, on_raw_features
from retina_dask.knn.search import ExactVote
from retina_dask.knn.selection import Selection
from retina_dask.knn.table import VoteTable
from retina_dask.methods.cascade.stages import Passage, Stage
from retina_dask.methods.cascade.views import View, views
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

FEATURES = (*INVARIANTS, *STEERED)

# A stage learns from at most this many samples (700 MB), however many images there are.
_MOST_SAMPLES = 2_000_000
# Views offer this many times the samples that the corpus then selects.
_SURPLUS = 1.25
# A source holds out one pair of images in this many, if it has at least `_FEWEST` images.
_PAIRS, _FEWEST = 10, 8
_SELECTION_K = 101

Units = Annotated[int, msgspec.Meta(ge=1, le=512)]


class StageSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The two hidden layers of a stage's metric, and the probabilities that it looks at again.

    Those lie between `doubt` and `1 - doubt`. The first stage looks at the whole field.
    """

    hidden: tuple[Units, Units]
    doubt: Annotated[float, msgspec.Meta(ge=0, le=0.4)] = 0.0


class Settings(Parameters, frozen=True, kw_only=True):
    """Each stage draws `samples_per_image` pixels from `views` fresh views of each photograph.

    `augmentation` is how far views depart from the photograph. `widen` is the most by which the
    label of a vessel thinner than a pixel is raised. Samples are condensed to at most `neighbours`
    points, of which `k` vote. `table_nodes` is the side of each vote table. `select` thins the
    first stage's features.
    """

    diameter: Annotated[int, msgspec.Meta(ge=64, le=2048)] = 640
    stages: Annotated[tuple[StageSettings, ...], msgspec.Meta(min_length=1, max_length=8)] = (
        StageSettings((24, 12)),
        StageSettings((36, 18)),
        StageSettings((48, 24), 0.01),
        StageSettings((48, 24), 0.03),
    )
    views: Annotated[int, msgspec.Meta(ge=1, le=256)] = 12
    augmentation: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.3
    widen: Annotated[float, msgspec.Meta(ge=1, le=8)] = 1.0
    samples_per_image: Annotated[int, msgspec.Meta(ge=100)] = 80_000
    epochs: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 12
    neighbours: Count = 16_384
    k: Count = 24
    table_nodes: Annotated[int, msgspec.Meta(ge=8, le=128)] = 48
    select: Selection | None = None


def fit(corpus: Corpus, settings: Settings) -> Fitted:
    """Learn the stages in turn, then choose the threshold on images that none of them saw."""
    training, held_out = _hold_out(corpus)
    arrays: dict[str, Array] = {}
    for number in range(len(settings.stages)):
        arrays |= _learn_stage(training, settings, arrays, number)
    return Fitted(arrays, FEATURES, _choose_threshold(held_out, settings, arrays))


def adapt(corpus: Corpus, settings: Settings, fitted: Fitted) -> Fitted:
    """Keep every metric, and give the deciding vote to neighbours from `corpus`, as it is labelled.

    The earlier stages' votes are features of the last metric, so they stay too.
    """
    settings = msgspec.structs.replace(settings, views=1, augmentation=0.0, widen=1.0)
    training, held_out = _hold_out(corpus)
    *earlier, last = _loaded_stages(fitted)
    arrays = dict(fitted.arrays)
    place = partial(_labelled_points, settings, earlier, last, _quota(training, _MOST_SAMPLES))
    points, labels = map(np.concatenate, zip(*training.map(place), strict=True))
    arrays |= _named(len(earlier), _neighbours(points, labels, settings))
    return Fitted(arrays, FEATURES, _choose_threshold(held_out, settings, arrays))


def predictor(fitted: Fitted, settings: Settings, exact: bool) -> Predictor:
    """The vote of the last stage that a pixel reaches, from the tables unless `exact`."""
    stages = _loaded_stages(fitted, exact)

    def predict(image: GridImage) -> Floats:
        green: Array = cv2.extractChannel(image.rgb, 1)
        return Passage(green, image.fov, stages).probability

    return vessels_only(predict)


def _loaded_stages(fitted: Fitted, exact: bool = False) -> list[Stage]:
    """The stages of a model that may have come from anywhere."""
    if fitted.features != FEATURES:
        raise UsageError("this cascade was trained on another version's features; train it again")
    try:
        first, *later = _stages(fitted.arrays, exact)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"this cascade is damaged ({error}); train or copy it again") from error
    return [first, *later]


def _stages(arrays: Mapping[str, Array], exact: bool = False) -> list[Stage]:
    stages: list[Stage] = []
    for name in takewhile(lambda name: f"{name}k" in arrays, map(_prefix, count())):
        own = {key.removeprefix(name): arrays[key] for key in arrays if key.startswith(name)}
        layers = [own[f"layer{i}"] for i in range(3)]
        metric = checked_metric(layers, len(STEERED if stages else INVARIANTS))
        vote = _exact_vote(own) if exact else VoteTable.from_arrays(own)
        stages.append(Stage(metric, vote, float(own["doubt"]), bool(own["draft"])))
    return stages


def _prefix(number: int) -> str:
    return f"stage{number + 1}_"


def _named(number: int, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {_prefix(number) + name: array for name, array in arrays.items()}


def _exact_vote(arrays: Mapping[str, Array]) -> ExactVote:
    return ExactVote(arrays["points"], arrays["labels"], int(arrays["k"]))


def _hold_out(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Images to learn from, and images for the threshold; the same ones if there are too few.

    Images go in pairs, because a person's two eyes usually follow each other in a listing.
    """
    held: list[int] = []
    for source in set(corpus.sources.values()):
        members = [index for index, origin in corpus.sources.items() if origin == source]
        if len(members) >= _FEWEST:
            held += [index for at, index in enumerate(members) if at // 2 % _PAIRS == 2]
    kept = corpus.subset(set(corpus.sources) - set(held))
    return kept, corpus.subset(held) if held else kept


def _quota(corpus: Corpus, wanted: int) -> int:
    return min(wanted, _MOST_SAMPLES // len(corpus.sources))


def _learn_stage(
    corpus: Corpus, settings: Settings, earlier: Mapping[str, Array], number: int
) -> dict[str, Array]:
    plan, quota = settings.stages[number], _quota(corpus, settings.samples_per_image)
    extract = partial(_labelled_features, settings, _stages(earlier), plan.doubt, quota)
    samples = corpus.draw(extract, quota, settings.seed)
    targets, samples = samples.labels >= 0.5, replace(samples, labels=samples.labels[:, 0])
    selection = None if number else settings.select
    samples, ranking = mute_unselected(corpus, samples, _SELECTION_K, selection, settings.seed)
    metric = learn_metric(samples.features, targets, plan.hidden, settings.epochs, settings.seed)
    arrays = _neighbours(embed(metric, samples.features), samples.labels, settings)
    for i, layer in enumerate(on_raw_features(metric, samples.mean, samples.scale)):
        arrays[f"layer{i}"] = layer
    draft = number < max(1, len(settings.stages) - 1)
    return ranking | _named(
        number, arrays | {"doubt": np.array(plan.doubt), "draft": np.array(draft)}
    )


def _neighbours(points: Floats, labels: Floats, settings: Settings) -> dict[str, Array]:
    """The points that vote, and the table of their vote."""
    if not labels.any() or labels.all():
        raise UsageError("the labels must mark both vessel and background; check the label files")
    # Cells of at least sixteen samples keep a vote steady when there are few images.
    points, labels = condense(points, labels, min(settings.neighbours, len(points) // 16 + 1))
    arrays = {"points": points, "labels": labels, "k": np.array(min(settings.k, len(points)))}
    return arrays | VoteTable.build(_exact_vote(arrays), settings.table_nodes).arrays()


def _views(example: Example, settings: Settings, draw: int) -> Iterator[View]:
    random = np.random.default_rng([settings.seed, example.index, draw])
    how = settings.diameter, settings.views, settings.augmentation, settings.widen
    return views(example, *how, random)


def _some(pixels: Array, most: int, seed: Sequence[int]) -> Array:
    chosen = np.random.default_rng(seed).choice(pixels, min(most, len(pixels)), replace=False)
    return np.sort(chosen)


def _labelled_features(
    settings: Settings, earlier: Sequence[Stage], doubt: float, quota: int, example: Example
) -> tuple[Floats, Floats]:
    """The next stage's features and targets, at pixels of fresh views that would reach it."""
    features, targets = [], []
    for number, view in enumerate(_views(example, settings, len(earlier))):
        passage = Passage(view.green, view.fov, earlier)
        most = int(_SURPLUS * quota / settings.views) + 1
        pixels = _some(passage.in_doubt(doubt), most, [settings.seed, example.index, number])
        features.append(passage.features(pixels))
        targets.append(passage.at(view.targets(), pixels))
    return np.concatenate(features), np.concatenate(targets)


def _labelled_points(
    settings: Settings, earlier: Sequence[Stage], last: Stage, quota: int, example: Example
) -> tuple[Floats, Floats]:
    """Where the last metric puts the pixels that reach it, and their labels."""
    (view,) = _views(example, settings, 0)
    passage = Passage(view.green, view.fov, earlier)
    pixels = _some(passage.in_doubt(last.doubt), quota, [settings.seed, example.index])
    return passage.points(last.metric, pixels), passage.at(view.label, pixels)


def _choose_threshold(corpus: Corpus, settings: Settings, arrays: Mapping[str, Array]) -> float:
    """Midway between the threshold with the best Dice over fresh views, and half that Dice.

    The first follows the few held-out images' quirks. The second is the best threshold for any
    calibrated probability, which a vote nearly is.
    """
    counts = np.sum(corpus.map(partial(_level_counts, settings, _stages(arrays))), axis=0)
    thresholds = np.arange(5, 96) / 100
    dice = np.nan_to_num([decision_scores(counts, threshold)["dice"] for threshold in thresholds])
    return round(float(thresholds[dice.argmax()] + dice.max() / 2) / 2, 2)


def _level_counts(settings: Settings, stages: Sequence[Stage], example: Example) -> Array:
    counts = np.zeros((2, 256), np.int64)
    for view in _views(example, settings, len(stages)):
        levels = to_levels(Passage(view.green, view.fov, stages).probability)
        counts += count_levels(levels, view.label >= 0.5, view.fov)
    return counts
