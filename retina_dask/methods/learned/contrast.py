"""What the network sees: each colour's log contrast with its surroundings, at a standard size.

Each pixel is worked out in whole numbers, so that it is the same on every processor.
"""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.methods.network.eight_bit import ZERO

# What one level of the result stands for, where green's mean size is a half.
UNIT = 6 / 127
# Logs are in these parts of one. The offset keeps the noise of dark pixels from being blown up.
_PARTS = 4096
_LOG = np.rint(_PARTS * np.log(np.arange(256) + 8.0)).astype(np.int16)
# The surroundings are smooth, so they are taken over cells of this many pixels each way.
_CELL = 8
_SIGMA = 20 / _CELL
_LEAST_SPREAD = 0.004 * _PARTS


def contrast(rgb: Bytes, fov: Mask) -> Bytes:
    """(y, x, 3) bytes, `ZERO` outside `fov`, whose sides must be multiples of 8.

    One scale serves all three colours, because their ratios tell arteries from veins.
    """
    logs: Array = cv2.LUT(rgb, _LOG)
    sums = _cell_sums(logs, fov)
    smooth: Array = cv2.GaussianBlur(sums, (0, 0), _SIGMA, borderType=cv2.BORDER_CONSTANT)
    coarse = np.rint(smooth[..., :3] / np.maximum(smooth[..., 3:], 1e-6)).astype(np.int16)
    rows = cv2.resize(coarse, (fov.shape[1], len(coarse)), interpolation=cv2.INTER_LINEAR_EXACT)
    inside = cv2.cvtColor(fov.view(np.uint8), cv2.COLOR_GRAY2RGB)
    lines: list[Array] = [x.reshape(len(x), -1) for x in (logs, inside, rows)]
    spreads = _subtract(*lines)
    spreads = spreads.reshape(-1, 3).sum(axis=0) / max(np.count_nonzero(fov), 1)
    # Green sets the scale, unless a filter or an editor has all but emptied it.
    spread = max(spreads[1], 0.3 * spreads.max(), _LEAST_SPREAD)
    levels = np.empty(rgb.shape, np.uint8)
    _scale(logs.ravel(), round(2**16 * 0.5 / spread / UNIT), levels.ravel())
    return levels


def as_numbers(levels: Bytes) -> Floats:
    """What the bytes stand for."""
    return np.asarray(cv2.LUT(levels, UNIT * (np.arange(256, dtype=np.float32) - ZERO)))


@kernel
def _cell_sums(logs: Array, fov: Mask) -> Array:
    """The sum of each log colour, and the count, over a quarter of each cell's pixels."""
    height, width = fov.shape
    sums = np.zeros((height // _CELL, width // _CELL, 4))
    for y in range(height):
        for x in range(2 * (y & 1) + (y >> 1 & 1), width, 4):
            if fov[y, x]:
                for c in range(3):
                    sums[y // _CELL, x // _CELL, c] += logs[y, x, c]
                sums[y // _CELL, x // _CELL, 3] += 1
    return sums


@kernel
def _subtract(logs: Array, inside: Bytes, rows: Array) -> Array:
    """Take away the surroundings, interpolated between `rows`; return each column's total size."""
    sizes = np.zeros(logs.shape[1], np.int32)
    for y in range(len(logs)):
        cell, share = divmod(max(2 * y + 1 - _CELL, 0), 2 * _CELL)
        above, below = rows[cell], rows[min(cell + 1, len(rows) - 1)]
        row, seen = logs[y], inside[y]
        for x in range(len(row)):
            rise = np.int32(np.int32(share) * np.int32(below[x] - above[x])) // (2 * _CELL)
            row[x] = (row[x] - above[x] - rise) * seen[x]
            sizes[x] += abs(row[x])
    return sizes


@kernel
def _scale(logs: Array, gain: int, levels: Bytes) -> None:
    for i in range(len(logs)):
        level = np.int32(logs[i] * np.int32(gain) + np.int32((2 * ZERO + 1) << 15)) >> 16
        levels[i] = min(max(np.int32(level), np.int32(1)), np.int32(255))
