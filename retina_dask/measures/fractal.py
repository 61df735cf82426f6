"""The box-counting dimension of a mask."""

import cv2
import numpy as np

from retina_dask.arrays import Array, Mask

# The finest box is about a vessel wide (4 pixels in a field of 540); three more double it.
FINEST_BOX = 4 / 540
OCTAVES = np.arange(4)


def fractal_dimension(mask: Mask, region: Mask, diameter: float) -> float:
    """Minus the slope of log box count on log box side; NaN if there is nothing to count.

    Trying every grid offset makes it independent of where the mask lies. The mean count is swollen
    by boxes that overhang the outline and the least favours shapes aligned with the grid, so the
    count is a blend of the two.
    """
    sides = max(1, round(FINEST_BOX * diameter)) << OCTAVES
    counts = [box_counts(mask, region, int(side)) for side in sides]
    typical = np.array([0.6 * count.min() + 0.4 * count.mean() for count in counts])
    if not typical.all():
        return np.nan
    centred = OCTAVES - OCTAVES.mean()
    return float(-(centred * np.log2(typical)).sum() / (centred**2).sum())


def box_counts(mask: Mask, region: Mask, side: int) -> Array:
    """(side, side): at each grid offset, the boxes centred in `region` that touch the mask."""
    touched = cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)) & region
    touched = np.pad(touched, [(0, -size % side) for size in mask.shape])
    by_row_offset = touched.reshape(-1, side, touched.shape[1]).sum(axis=0, dtype=np.uint16)
    return by_row_offset.reshape(side, -1, side).sum(axis=1)
