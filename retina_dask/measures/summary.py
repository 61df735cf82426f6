"""One vessel mask on the working grid to a row of measurements."""

import numpy as np

from retina_dask.arrays import Mask
from retina_dask.columns import Row
from retina_dask.measures.columns import MEASURE_COLUMNS


def measure_mask(mask: Mask, fov: Mask, diameter: float, pixel_um: float | None = None) -> Row:
    """The `MEASURE_COLUMNS` of `mask` inside `fov`, whose diameter is given in grid pixels."""
    row: Row = dict.fromkeys(column.name for column in MEASURE_COLUMNS)
    row["vessel_density"] = np.count_nonzero(mask & fov) / np.count_nonzero(fov)
    return row
