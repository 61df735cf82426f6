"""What the network sees: each colour's log contrast with its surroundings, at a standard size."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel

# The offset keeps the noise of dark pixels from being blown up.
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)
# The surroundings are smooth, so they are taken over cells of this many pixels each way.
_CELL = 8
_SIGMA = 20 / _CELL
_LEAST_SPREAD = 0.004
_LIMIT = 6.0


def contrast(rgb: Bytes, fov: Mask) -> Floats:
    """(3, y, x) planes, zero outside `fov`, whose sides must be multiples of 8.

    One scale serves all three colours, because their ratios tell arteries from veins.
    """
    height, width = fov.shape
    sums = _cell_sums(rgb, fov, _LOG)
    smooth: Array = cv2.GaussianBlur(sums, (0, 0), _SIGMA, borderType=cv2.BORDER_CONSTANT)
    coarse = smooth[..., :3] / np.maximum(smooth[..., 3:], 1e-6)
    rows: Array = np.stack([cv2.resize(coarse[..., c], (width, len(coarse))) for c in range(3)])
    planes = np.empty((3, height, width), np.float32)
    _subtract(rgb, fov, _LOG, rows, planes)
    return planes


@kernel
def _cell_sums(rgb: Bytes, fov: Mask, log: Floats) -> Floats:
    """The sum of each log colour, and the count, over a quarter of each cell's pixels."""
    height, width = fov.shape
    sums = np.zeros((height // _CELL, width // _CELL, 4), np.float32)
    for y in range(height):
        for x in range(2 * (y & 1) + (y >> 1 & 1), width, 4):
            if fov[y, x]:
                for c in range(3):
                    sums[y // _CELL, x // _CELL, c] += log[rgb[y, x, c]]
                sums[y // _CELL, x // _CELL, 3] += 1
    return sums


@kernel
def _subtract(rgb: Bytes, fov: Mask, log: Floats, rows: Floats, planes: Floats) -> None:
    """Take the surroundings, interpolated between `rows`, from the log colours; then scale."""
    height, width = fov.shape
    spreads = np.zeros(3)
    for y in range(height):
        at = min(max((y + 0.5) / _CELL - 0.5, 0.0), rows.shape[1] - 1.0)
        share = np.float32(at - int(at))
        inside, colours = fov[y], rgb[y].ravel()
        for c in range(3):
            above, below = rows[c, int(at)], rows[c, min(int(at) + 1, rows.shape[1] - 1)]
            row = planes[c, y]
            for x in range(width):
                row[x] = log[colours[3 * x + c]]
            total = np.float32(0)
            for x in range(width):
                row[x] = (row[x] - above[x] - share * (below[x] - above[x])) * np.float32(inside[x])
                total += abs(row[x])
            spreads[c] += total
    # Green sets the scale, unless a filter or an editor has all but emptied it.
    spread = max(spreads[1], 0.3 * spreads.max()) / max(np.count_nonzero(fov), 1)
    gain, limit = np.float32(0.5 / max(spread, _LEAST_SPREAD)), np.float32(_LIMIT)
    flat = planes.ravel()
    for i in range(len(flat)):
        flat[i] = min(max(flat[i] * gain, -limit), limit)
