"""Thinning a mask to lines one pixel wide (Guo and Hall, CACM 32(3), 1989, algorithm A1)."""

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.compiled.kernel import kernel

# The eight neighbours as (dy, dx), anticlockwise from the east.
_AROUND = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])


def _removable() -> Mask:
    """For each of the two alternating passes, the neighbourhoods whose centre can go."""
    x = (np.arange(256) >> np.arange(8)[:, None]) & 1 > 0
    side, corner = x[0::2], x[1::2]
    next_side = np.roll(side, -1, axis=0)
    one_piece = (~side & (corner | next_side)).sum(axis=0) == 1
    occupied = np.minimum((side | corner).sum(axis=0), (corner | next_side).sum(axis=0))
    spare = one_piece & (occupied >= 2) & (occupied <= 3)
    sheltered = [(x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]]
    return spare & ~np.array(sheltered)


_REMOVABLE = _removable()


def thin(mask: Mask) -> Mask:
    """The skeleton of a mask whose outermost rows and columns are empty."""
    pixels = mask.astype(np.uint8).ravel()
    waiting = np.flatnonzero(mask)
    steps = _AROUND @ (mask.shape[1], 1)
    _peel(pixels, waiting, np.empty_like(waiting), np.zeros_like(pixels), steps, _REMOVABLE)
    return pixels.view(np.bool_).reshape(mask.shape)


@kernel
def _peel(
    pixels: Bytes, waiting: Array, doomed: Array, trials: Bytes, steps: Array, removable: Mask
) -> None:
    """Only pixels whose neighbourhood changed are tried again, so time is linear in the area."""
    count = len(waiting)
    for pixel in waiting:
        trials[pixel] = 2
    turn = 0
    while count:
        kept = removed = 0
        for i in range(count):
            pixel = waiting[i]
            code = 0
            for k in range(8):
                code |= pixels[pixel + steps[k]] << k
            trials[pixel] -= 1
            if removable[turn, code]:
                doomed[removed] = pixel
                removed += 1
            elif trials[pixel]:
                waiting[kept] = pixel
                kept += 1
        for i in range(removed):
            pixels[doomed[i]] = 0
        for i in range(removed):
            for k in range(8):
                pixel = doomed[i] + steps[k]
                if pixels[pixel]:
                    if not trials[pixel]:
                        waiting[kept] = pixel
                        kept += 1
                    trials[pixel] = 2
        count = kept
        turn = 1 - turn
