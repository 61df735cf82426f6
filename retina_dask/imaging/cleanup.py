"""Salem and Nandi's removal of small segments at every threshold: a greyscale area opening."""

import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import lowest_bit

# What is known of a pixel as the threshold falls, besides 0 for "still below it".
_SMALL, _LARGE = 1, 256


def remove_small_segments(levels: Bytes, min_pixels: int) -> Bytes:
    """Lower each pixel to the highest level at which its 8-connected segment has `min_pixels`.

    Thresholding the result at any level gives the thresholded input without its small segments.
    """
    framed = np.zeros((levels.shape[0] + 2, levels.shape[1] + 2), np.uint8)
    framed[1:-1, 1:-1] = levels
    opened = np.zeros_like(framed)
    flat = framed.reshape(-1)
    _open(flat, _falling_order(flat), framed.shape[1], min_pixels, opened.reshape(-1))
    return opened[1:-1, 1:-1].copy()


@kernel
def _falling_order(levels: Bytes) -> Array:
    """The positions of the pixels above zero, highest first, by a counting sort."""
    lit = np.empty(len(levels), np.uint32)
    count = np.uintp(0)
    for pixel in range(len(levels)):
        lit[count] = pixel
        count += np.uintp(levels[pixel] > 0)
    slots = np.zeros(256, np.uint32)
    for i in range(count):
        slots[levels[lit[i]]] += 1
    total = 0
    for level in range(255, 0, -1):
        slots[level], total = total, total + slots[level]
    order = np.empty(count, np.uint32)
    for i in range(count):
        level = levels[lit[i]]
        order[slots[level]] = lit[i]
        slots[level] += 1
    return order


@kernel
def _open(levels: Bytes, order: Array, width: int, min_pixels: int, opened: Bytes) -> None:
    """Grow segments as the threshold falls; each takes the level at which it becomes large.

    A small segment is a ring of pixels, linked by `following`, that all name one `leader`.
    """
    state = np.zeros(len(levels), np.uint16)
    following = np.empty(len(levels), np.uint32)
    leader = np.empty(len(levels), np.uint32)
    size = np.empty(len(levels), np.uint32)
    steps = np.array([-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1])
    for pixel in order:
        around = 0  # Bits 0 to 7 mark neighbours in small segments, and 8 to 15 in large ones.
        for side in range(8):
            around |= state[np.uintp(pixel + steps[side])] << side
        large, small = around >= _LARGE, around & (_LARGE - 1)
        if large and not small:
            state[pixel], opened[pixel] = _LARGE, levels[pixel]
            continue
        state[pixel], following[pixel], leader[pixel], size[pixel] = _SMALL, pixel, pixel, 1
        own = pixel
        while small:
            other = leader[np.uintp(pixel + steps[lowest_bit(small)])]
            small &= small - 1
            if other == own:
                continue
            if size[other] < size[own]:
                own, other = other, own
            member = own
            for _ in range(size[own]):
                leader[member] = other
                member = following[member]
            following[own], following[other] = following[other], following[own]
            size[other] += size[own]
            own = other
        if large or size[own] >= min_pixels:
            for _ in range(size[own]):
                state[own], opened[own] = _LARGE, levels[pixel]
                own = following[own]
