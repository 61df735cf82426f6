"""A field of view for a vessel mask that comes without one."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Mask
from retina_dask.imaging.fov import Field

# Vessels that span less of the frame's shorter side than this do not show where the rim is.
_LEAST_SPAN = 0.75


def field_around(vessels: Mask) -> Field:
    """The smallest circle round the vessels, which reach the rim of a real field.

    Where they span too little to tell, it is the circle that fills the frame and holds them.
    """
    height, width = vessels.shape
    y, x, radius = (height - 1) / 2, (width - 1) / 2, min(height, width) / 2
    rows = np.flatnonzero(vessels.any(axis=1))
    if len(rows):
        first, last = vessels[rows].argmax(axis=1), width - 1 - vessels[rows, ::-1].argmax(axis=1)
        ends = np.column_stack([np.r_[first, last], np.r_[rows, rows]]).astype(np.float32)
        (tight_x, tight_y), tight = cv2.minEnclosingCircle(ends)
        if tight >= _LEAST_SPAN * radius:
            y, x, radius = tight_y, tight_x, tight + 0.5
        else:
            radius = max(radius, float(np.hypot(ends[:, 0] - x, ends[:, 1] - y).max()) + 0.5)
    half_chords = radius**2 - (np.arange(height) - y) ** 2
    mask = (np.arange(width) - x) ** 2 <= half_chords[:, None]
    return Field(mask, y, x, 2 * radius, fit=0.0)
