"""The learned method: a U-Net's logits, a kNN vote among them, and agreement along each vessel."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.halving import halved
from retina_dask.imaging.levels import to_levels
from retina_dask.methods.learned import lessons
from retina_dask.methods.learned.agreement import arteries_and_veins
from retina_dask.methods.learned.familiarity import Unfamiliarity
from retina_dask.methods.learned.filters import Filters, peaks_on
from retina_dask.methods.learned.settings import Settings
from retina_dask.methods.learned.vote import learn_vote, voter
from retina_dask.methods.network.unet import Weights
from retina_dask.methods.protocol import Corpus, Example, Fitted, Journal, Prediction, Predictor

# What adapting does not take over from the model's own training.
ADAPTING = {"steps": 0, "shares": (), "thinnest": 0.0, "quorum": 0.4}
RESUMABLE = True


def fit(corpus: Corpus, settings: Settings, journal: Journal = Journal()) -> Fitted:  # noqa: B008
    """Learn the filters by gradient descent, then draw the voters."""
    if not settings.steps:
        raise UsageError("`steps` is 0, which only adapts a model; give more, or --from learned")
    return _trained(corpus, settings, journal, None)


def adapt(corpus: Corpus, settings: Settings, fitted: Fitted, journal: Journal) -> Fitted:
    """Add `corpus` to the voters. With `steps`, train the filters further and replace them all."""
    if settings.steps:
        return _trained(corpus, settings, journal, fitted)
    filters = _filters(fitted.arrays, settings)
    summaries, _ = _survey(corpus, filters, settings)
    seen = {"summaries": np.concatenate([fitted.arrays["summaries"], summaries])}
    arrays = {**fitted.arrays, **seen, **learn_vote(corpus, filters, settings, fitted.arrays)}
    return Fitted(arrays, fitted.features)


def planes(fitted: Fitted) -> tuple[str, ...]:
    """Arteries and veins only if the network was ever shown any."""
    kinds = ("artery", "vein") if fitted.arrays.get("knows_kinds") else ()
    return ("probability", "mask", "half_probability", *kinds)


def predictor(fitted: Fitted, settings: Settings, exact: bool) -> Predictor:
    """The vote is the table's unless `exact`."""
    filters = _filters(fitted.arrays, settings)
    try:
        vote = voter(fitted.arrays, settings, exact)
        unfamiliarity = Unfamiliarity(fitted.arrays["summaries"])
    except (KeyError, ValueError) as error:
        raise UsageError(f"this model is damaged ({error}); copy or train it again") from error

    shares = np.linspace(0, 1, 256, dtype=np.float32)
    for_vessel, against = shares * (1 - settings.quorum), (1 - shares) * settings.quorum
    weighted = to_levels(for_vessel / (for_vessel + against))

    def predict(image: GridImage) -> Prediction:
        response = filters(image)
        votes = np.zeros(image.fov.shape, np.uint8)
        votes.ravel()[response.pixels] = to_levels(vote(response.logits))
        # Neighbouring pixels pool their votes, which steadies edges and drops specks.
        levels: Array = cv2.LUT(cv2.GaussianBlur(votes, (3, 3), 0), weighted) * image.fov
        levels[[0, -1]] = levels[:, [0, -1]] = 0
        mask = levels >= 128
        found: dict[str, Array] = {"mask": mask, "half_probability": halved(levels)}
        if "artery" in planes(fitted):
            kinds = arteries_and_veins(mask, response.pixels, *response.logits[2:])
            found["artery"], found["vein"] = kinds
        distance = unfamiliarity(response.summary)
        return Prediction(found, {} if distance is None else {"unfamiliarity": distance})

    return predict


def _trained(corpus: Corpus, settings: Settings, journal: Journal, base: Fitted | None) -> Fitted:
    if not find_spec("torch"):
        raise UsageError(
            "training the filters needs PyTorch; install retina-dask[train], or do without it by "
            "--from learned or --method cascade"
        )
    from retina_dask.methods.learned.training import learn_filters

    start = _weights(settings.net.deepened(base.arrays), settings, peaks=False) if base else None
    weights = learn_filters(corpus, settings, journal, start)
    weights |= _peaks(corpus, weights, settings)
    filters = _filters(weights, settings)
    summaries, has_kinds = _survey(corpus, filters, settings)
    # Trained further without such labels, the artery and vein plane drifts into nonsense.
    seen = {"summaries": summaries, "knows_kinds": np.array(has_kinds)}
    arrays = weights | seen | learn_vote(corpus, filters, settings)
    return Fitted(arrays, lessons.PLANES[:3])


def _filters(arrays: Mapping[str, Array], settings: Settings) -> Filters:
    return Filters(settings.net, _weights(arrays, settings), settings.looks)


def _weights(arrays: Mapping[str, Array], settings: Settings, peaks: bool = True) -> Weights:
    try:
        return settings.net.checked(arrays, peaks)
    except ValueError as error:
        raise UsageError(f"the model's weights do not fit its `levels`: {error}") from error


def _peaks(corpus: Corpus, weights: Weights, settings: Settings) -> dict[str, Array]:
    """The range that each channel's bytes must cover. A rare larger value is cut off."""
    found = corpus.map(partial(_peaks_of, weights, settings))
    return {
        f"{layer}.peak": np.quantile([one[layer] for one in found], 0.9, axis=0).astype(np.float16)
        for layer in found[0]
    }


def _peaks_of(weights: Weights, settings: Settings, example: Example) -> dict[str, Floats]:
    return peaks_on(settings.net, weights, example.on_grid(settings.diameter)[0])


def _survey(corpus: Corpus, filters: Filters, settings: Settings) -> tuple[Array, bool]:
    """Each example's summary, and whether any has its arteries and veins labelled."""
    summaries, kinds = zip(*corpus.map(partial(_look, filters, settings.diameter)), strict=True)
    return np.array(summaries, np.float16), any(kinds)


def _look(filters: Filters, diameter: int, example: Example) -> tuple[Floats, bool]:
    return filters(example.on_grid(diameter)[0]).summary, example.kinds is not None
