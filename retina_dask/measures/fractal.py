"""The box-counting dimension of a mask."""

from collections.abc import Iterator

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Mask

# The finest box is about a vessel wide (4 pixels in a field of 640); three more double it.
FINEST_BOX = 1 / 165
OCTAVES = np.arange(4)


def fractal_dimension(mask: Mask, diameter: float) -> float:
    """Minus the slope of log box count on log box side, for a mask that is not empty.

    Trying every grid offset makes it independent of where the mask lies. The mean count is swollen
    by boxes that overhang the outline and the least favours shapes aligned with the grid, so the
    count is a blend of the two.
    """
    counts = box_counts(mask, max(1, round(FINEST_BOX * diameter)))
    typical = np.array([(2 * count.min() + count.mean()) / 3 for count in counts])
    centred = OCTAVES - OCTAVES.mean()
    return float(-(centred * np.log2(typical)).sum() / (centred**2).sum())


def box_counts(mask: Mask, finest: int) -> Iterator[Array]:
    """For each octave, (side, side): at each grid offset, the boxes that touch the mask."""
    largest = finest << int(OCTAVES[-1])
    height, width = (-size % largest for size in mask.shape)
    touched = cv2.copyMakeBorder(mask.view(np.uint8), largest, height, largest, width, 0)
    flat: Array = touched.ravel()
    reach, width = 1, touched.shape[1]
    for side in (finest << OCTAVES).tolist():
        while reach < side:  # What wraps round from the next row is its empty margin.
            step = min(reach, side - reach)
            flat[:-step] |= flat[step:]
            flat[: -step * width] |= flat[step * width :]
            reach += step
        by_row_offset = cv2.reduce(
            flat.reshape(-1, side * width), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S
        )
        yield by_row_offset.reshape(side, -1, side).sum(axis=1)
