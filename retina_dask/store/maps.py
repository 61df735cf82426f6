"""A store's vessel maps at their photographs' own size: what is exported, and what is scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.store.reader import Store
from retina_dask.store.schema import (
    FOV,
    MAP_COLUMNS,
    MASK,
    PLACEMENT_COLUMNS,
    PROBABILITY,
    placement_of,
)

# What a row needs for the functions below.
ROW_COLUMNS = (*MAP_COLUMNS, *PLACEMENT_COLUMNS)


def has_probabilities(store: Store) -> bool:
    """Whether the store kept more than its masks."""
    return PROBABILITY.name in store.info.arrays


def threshold_of(store: Store) -> float:
    """The share of 255 above which `vessel_levels` is vessel."""
    model = store.info.model
    return model.threshold if model and has_probabilities(store) else 0.5


def vessel_levels(store: Store, row: Mapping[str, Any]) -> Bytes:
    """Probability x 255, or else the mask x 255.

    Masks are thresholded from this, after resampling, which keeps their edges smooth.
    """
    if has_probabilities(store):
        levels = store.read_map(PROBABILITY.name, row)
    else:
        levels = store.read_map(MASK.name, row) * np.uint8(255)
    return placement_of(row, store.info.side).to_photograph(levels)


def stored_fov(store: Store, row: Mapping[str, Any]) -> Mask:
    """The field of view in which the image was segmented."""
    fov = store.read_map(FOV.name, row) * np.uint8(255)
    return placement_of(row, store.info.side).to_photograph(fov) >= 128
