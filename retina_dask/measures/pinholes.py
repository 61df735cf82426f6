"""The small holes that a light reflex leaves in a vessel. Each would count as two junctions."""

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.compiled.kernel import kernel

# The most pixels that a pinhole has.
LARGEST = 12


def pinholes(mask: Mask) -> Array:
    """The flat positions of the small 4-connected parts of the background.

    The mask's outermost rows and columns must be empty.
    """
    flat, width = mask.ravel(), mask.shape[1]
    # Only where there is vessel above and to the left can a hole begin.
    starts = width + np.flatnonzero(flat[:-width] & flat[width - 1 : -1] > flat[width:])
    found = np.empty(LARGEST * (len(starts) + 1), np.intp)
    return found[: _flood(flat, width, starts, found)]


@kernel
def _flood(mask: Mask, width: int, starts: Array, found: Array) -> int:
    """Spread from each start, and give up once that goes too far, or back before the start."""
    count = 0
    for start in starts:
        hole, size, done = found[count:], 1, 0
        hole[0] = start
        while done < size <= LARGEST:
            at = hole[done]
            done += 1
            for beside in (at + 1, at + width, at - 1, at - width):
                if not start <= beside < len(mask):
                    size += LARGEST * (beside >= len(mask) or not mask[beside])
                elif size <= LARGEST and not mask[beside] and beside not in hole[:size]:
                    hole[size] = beside
                    size += 1
        count += size * (size <= LARGEST)
    return count
