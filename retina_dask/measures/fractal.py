"""The box-counting dimension of a mask."""

import cv2
import numpy as np

from retina_dask.arrays import Mask

# In pixels of a 540-pixel field: from a small vessel's width to the gaps between vessels.
BOX_SIDES = (3, 6, 12, 24)
REFERENCE_DIAMETER = 540


def fractal_dimension(mask: Mask, diameter: float) -> float:
    """Minus the slope of log box count on log box side, for a mask that is not empty."""
    finest = max(1, round(BOX_SIDES[0] * diameter / REFERENCE_DIAMETER))
    sides = [finest * side // BOX_SIDES[0] for side in BOX_SIDES]
    x = np.log(sides) - np.log(sides).mean()
    return float(-(x * np.log([fewest_boxes(mask, side) for side in sides])).sum() / (x * x).sum())


def fewest_boxes(mask: Mask, side: int) -> int:
    """The boxes of a grid that the mask touches, at the best of all side x side offsets.

    Trying every offset makes the count independent of where the mask lies. Their least, unlike
    their mean, is not swollen by boxes that merely overhang the mask's outline.
    """
    padded = np.pad(mask.view(np.uint8), [(side, -size % side) for size in mask.shape])
    touched = cv2.dilate(padded, np.ones((side, side), np.uint8), anchor=(0, 0))
    by_row_offset = touched.reshape(-1, side, touched.shape[1]).sum(axis=0, dtype=np.uint16)
    return int(by_row_offset.reshape(side, -1, side).sum(axis=1).min())
