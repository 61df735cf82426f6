"""Shrinking a square of a photograph by averaging areas, without first copying the square."""

import math
from functools import lru_cache

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.compiled.kernel import kernel


def shrink(
    pixels: Bytes, top: int, left: int, size: int, side: int, repeat_border: bool, gain: int = 1
) -> Bytes:
    """`gain` times the mean under each of `side` x `side` cells of a square, `size` pixels across.

    `pixels` is (h, w) or (h, w, 3). Beyond the frame it is zero, unless `repeat_border`. This is
    OpenCV's INTER_AREA, which takes several times longer when the factor is not a whole number.
    """
    height, width, *colours = pixels.shape
    if colours not in ([], [3]) or pixels.dtype != np.uint8:
        raise ValueError(f"give 8-bit grey or RGB pixels, not {pixels.dtype} {pixels.shape}")
    channels = math.prod(colours)
    rows, row_weights = _overlaps(top, size, side, height, repeat_border)
    columns, column_weights = _overlaps(left, size, side, width, repeat_border)
    flat = np.ascontiguousarray(pixels).reshape(height, -1)
    flat.flags.writeable = False  # Decoders give both kinds of array; the kernel compiles for one.
    out = np.empty((side, side * channels), np.uint8)
    _average(flat, rows, row_weights * gain, columns * channels, column_weights, out)
    return out.reshape(side, side, *colours)


@lru_cache(maxsize=16)
def _overlaps(
    start: int, size: int, side: int, length: int, repeat_border: bool
) -> tuple[Array, Floats]:
    """Along one axis, the pixels under each cell and the share of the cell that each covers."""
    edges = np.arange(side + 1)[:, None] * size  # In units of 1 / side, where all is exact.
    under = edges[:-1] // side + np.arange(math.ceil(size / side) + 1)
    overlap = np.minimum(edges[1:], (under + 1) * side) - np.maximum(edges[:-1], under * side)
    inside = (under + start).clip(0, length - 1)
    shares = overlap.clip(min=0) / size * (repeat_border | (inside == under + start))
    return inside.astype(np.uint32), shares.astype(np.float32)


@kernel(fastmath={"contract"})  # Free to reorder, the compiler vectorises sums of three terms.
def _average(
    pixels: Bytes, rows: Array, heights: Floats, columns: Array, widths: Floats, out: Bytes
) -> None:
    line = np.empty(pixels.shape[1], np.float32)
    half, one, two = np.float32(0.5), np.uint32(1), np.uint32(2)
    side, taps = columns.shape
    for y in range(side):
        for i in range(len(line)):
            line[i] = 0
        for tap in range(taps):
            source, share = pixels[rows[y, tap]], heights[y, tap]
            if share > 0:
                for i in range(len(line)):
                    line[i] += share * np.float32(source[i])
        if out.shape[1] == side:
            for x in range(side):
                grey = half
                for tap in range(taps):
                    grey += widths[x, tap] * line[columns[x, tap]]
                out[y, x] = np.int32(grey)
            continue
        for x in range(side):
            red = green = blue = half
            for tap in range(taps):
                at, share = columns[x, tap], widths[x, tap]
                red += share * line[at]
                green += share * line[at + one]
                blue += share * line[at + two]
            out[y, 3 * x] = np.int32(red)
            out[y, 3 * x + 1] = np.int32(green)
            out[y, 3 * x + 2] = np.int32(blue)
