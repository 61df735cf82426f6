"""A field of view for a vessel mask that comes without one."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Mask
from retina_dask.imaging.circle import as_points
from retina_dask.imaging.fov import Field

# Vessels that span less of the frame's shorter side than this do not show where the rim is,
# unless they come near their circle all round, as they do in a picture with wide margins.
_LEAST_SPAN, _LEAST_SPAN_ALL_ROUND = 0.75, 0.3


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
        spokes = as_points(ends) - complex(tight_x, tight_y)
        near = np.angle(spokes[np.abs(spokes) > 0.85 * tight])
        all_round = np.count_nonzero(np.histogram(near, 12, (-np.pi, np.pi))[0]) >= 8
        if tight >= (_LEAST_SPAN_ALL_ROUND if all_round else _LEAST_SPAN) * radius:
            y, x, radius = tight_y, tight_x, tight + 0.5
        else:
            radius = max(radius, float(np.hypot(ends[:, 0] - x, ends[:, 1] - y).max()) + 0.5)
    half_chords = radius**2 - (np.arange(height) - y) ** 2
    mask = (np.arange(width) - x) ** 2 <= half_chords[:, None]
    for lines, field_lines in ((vessels, mask), (vessels.T, mask.T)):
        _cut_flat(lines, field_lines)
        _cut_flat(lines[::-1], field_lines[::-1])
    return Field(mask, y, x, 2 * radius, fit=0.0)


def _cut_flat(vessels: Mask, field: Mask) -> None:
    """Clear `field` above the vessels, if several stop on one row: the camera's frame was there."""
    top = int(vessels.any(axis=1).argmax())
    ends = vessels[top : top + 2].max(axis=0)
    if np.count_nonzero(ends[1:] & ~ends[:-1]) >= 4 and field[top].sum() > field.sum(1).max() / 2:
        field[:top] = False
