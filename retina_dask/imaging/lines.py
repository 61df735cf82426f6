"""Dark and bright lines in a small picture, found with no model."""

import math

import numpy as np

from retina_dask.basics.arrays import Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel

# Turns the smoothed curvature across a typical vessel into its depth in log green.
_DEPTH = 6.0


@kernel
def line_depths(smooth: Floats) -> tuple[Floats, Floats]:
    """The depth of dark lines and the height of bright ones; blobs and edges count for little."""
    dark, bright = np.zeros_like(smooth), np.zeros_like(smooth)
    gain, two = np.float32(_DEPTH / 4), np.float32(2)
    for y in range(1, len(smooth) - 1):
        up, row, down = smooth[y - 1], smooth[y], smooth[y + 1]
        depths, heights = dark[y, 1:], bright[y, 1:]
        for x in range(len(row) - 2):
            # Sobel's second derivatives.
            corners = up[x] + up[x + 2] + down[x] + down[x + 2]
            trace = two * corners - two * two * two * row[x + 1]
            skew = two * two * (row[x] + row[x + 2] - up[x + 1] - down[x + 1])
            twist = two * (up[x] + down[x + 2] - up[x + 2] - down[x])
            # The Hessian's eigenvalues sum to `trace` and differ by `gap`; on a line the two agree.
            gap = np.sqrt(skew * skew + twist * twist)
            depths[x] = gain * (gap - abs(trace - gap))
            heights[x] = gain * (gap - abs(trace + gap))
    return dark, bright


@kernel
def long_lines(marked: Mask, length: float) -> Bytes:
    """The connected parts, as 1, whose boxes have a diagonal of `length`. Borders must be clear."""
    side = marked.shape[1]
    left, long = marked.flatten(), np.zeros(marked.size, np.uint8)
    part = np.empty(marked.size, np.int32)
    for start in range(side + 1, marked.size - side - 1):
        if not left[start]:
            continue
        part[0], left[start], done, size = start, False, 0, 1
        while done < size:
            for row in (part[done] - side, part[done] + 0, part[done] + side):
                for near in range(row - 1, row + 2):
                    if left[near]:
                        part[size], left[near], size = near, False, size + 1
            done += 1
        if 2 * size > length:
            at = part[:size]
            if math.hypot(at.max() // side - start // side + 1, np.ptp(at % side) + 1) >= length:
                long[at] = 1
    return long.reshape(marked.shape)
