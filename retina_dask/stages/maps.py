"""The stage that makes a store's maps: a model's planes, a given mask's, or the scale space."""

from collections.abc import Collection
from functools import partial

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import Unavailable
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.levels import first_vessel_level, to_levels
from retina_dask.methods.model import Model
from retina_dask.stages.case import Case
from retina_dask.stages.stage import IMAGE, Made, Stage
from retina_dask.store.arrays import (
    ARTERY,
    HALF_PROBABILITY,
    LABEL,
    MASK,
    PROBABILITY,
    RGB,
    VEIN,
    Variable,
    scale_variable,
)
from retina_dask.store.columns import UNFAMILIARITY
from retina_dask.store.info import StoreSettings

# A model that has this plane makes its probabilities from that and its mask.
_HALF = "half_probability"


def vessel_stage(model: Model | None, planes: Collection[str], settings: StoreSettings) -> Stage:
    """The vote of a model that predicts `planes`. Without one, no map can be made again."""
    kinds = [kind for kind in (ARTERY, VEIN) if kind.name in planes]
    probability = HALF_PROBABILITY if _HALF in planes else PROBABILITY
    arrays = (*[probability] * settings.probabilities, MASK, *kinds)
    return Stage("maps", 1, partial(_predict, model), IMAGE, (UNFAMILIARITY,), arrays)


def _predict(model: Model | None, case: Case) -> Made:
    if model is None:
        raise Unavailable("model not given: run `segment` again with the store's --model")
    predicted = model.predict_for_store(case.image, exact=case.store.info.settings.exact)
    planes = dict(predicted.planes)
    if _HALF in planes:
        planes[PROBABILITY.name] = planes[_HALF]
    else:
        planes[PROBABILITY.name] = levels = to_levels(planes[PROBABILITY.name])
        planes[MASK.name] = levels >= first_vessel_level(model.threshold)
    return Made(predicted.values, planes)


def _resample(case: Case) -> Made:
    vessels = case.reach(lambda: case.mask_file)[0]
    # Kept as shares of each pixel, so that resampling moves no edge.
    share = case.placement.mask_to_grid(vessels.mask) * case.fov
    arrays: dict[str, Array] = {PROBABILITY.name: share, MASK.name: share >= 128}
    if vessels.artery.any() or vessels.vein.any():
        _, artery, vein = vessels.on_grid(case.placement)
        arrays |= {ARTERY.name: artery & case.fov, VEIN.name: vein & case.fov}
    return Made(arrays=arrays)


GIVEN_MAPS = Stage("maps", 1, _resample, IMAGE, arrays=(PROBABILITY, MASK, ARTERY, VEIN))


def scale_variables() -> tuple[Variable, ...]:
    from retina_dask.features.scale_space import PLANES

    return tuple(scale_variable(*plane) for plane in PLANES.items())


def scale_space_of(image: GridImage, scales: tuple[float, ...]) -> dict[str, Array]:
    """A photograph on the grid, with its green channel's scale space."""
    from retina_dask.features.scale_space import PLANES, scale_planes

    planes = scale_planes(image.rgb[..., 1].astype(np.float32), scales)
    return {RGB.name: image.rgb} | dict(zip(PLANES, planes, strict=True))


def cube_stage() -> Stage:
    arrays = (RGB, LABEL, *scale_variables())
    return Stage("maps", 1, _stack, (*IMAGE, "label_stamp"), arrays=arrays)


def _stack(case: Case) -> Made:
    settings = case.store.info.settings
    arrays = scale_space_of(case.image, settings.scales)
    label = case.original.decoded_for(case.row, settings.diameter).label
    if label is not None:
        arrays[LABEL.name] = case.photograph().placement.mask_to_grid(label)
    return Made(arrays=arrays)
