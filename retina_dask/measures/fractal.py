"""The box-counting dimension of a mask."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Mask

# The finest box is about a vessel wide (3 pixels in a field of 540); three more double it.
FINEST_BOX = 3 / 540
OCTAVES = np.arange(4)


def fractal_dimension(mask: Mask, diameter: float) -> float:
    """Minus the slope of log box count on log box side, for a mask that is not empty.

    Trying every grid offset makes it independent of where the mask lies. The mean count is swollen
    by boxes that overhang the outline and the least favours shapes aligned with the grid, so the
    count is a blend of the two.
    """
    sides = max(1, round(FINEST_BOX * diameter)) << OCTAVES
    counts = [box_counts(mask, int(side)) for side in sides]
    typical = np.array([(2 * count.min() + count.mean()) / 3 for count in counts])
    centred = OCTAVES - OCTAVES.mean()
    return float(-(centred * np.log2(typical)).sum() / (centred**2).sum())


def box_counts(mask: Mask, side: int) -> Array:
    """(side, side): at each grid offset, the boxes that touch the mask."""
    padded = np.pad(mask.view(np.uint8), [(side, -size % side) for size in mask.shape])
    touched = cv2.dilate(padded, np.ones((side, side), np.uint8), anchor=(0, 0))
    by_row_offset = touched.reshape(-1, side, touched.shape[1]).sum(axis=0, dtype=np.uint16)
    return by_row_offset.reshape(side, -1, side).sum(axis=1)
