"""Gaussian derivatives up to second order, a row at a time.

Fused code pads a plane once, calls `filter_columns` for each row and scale, and takes the
derivatives of `LANES` pixels at a time from `jet`. `_derivatives` below is the pattern.
"""

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, load, spread, store

# Kernels reach this many standard deviations from their centre.
TRUNCATE = 4.0


def radius(sigma: float) -> int:
    """How many pixels a kernel reaches to each side."""
    return max(1, math.floor(TRUNCATE * sigma + 0.5))


@lru_cache(maxsize=64)
def kernels(sigma: float) -> Floats:
    """The weights of orders 0, 1 and 2 at offsets 0 to `radius(sigma)`: shape (3, radius + 1).

    Order 1 is odd and the others even. Sampling spoils a narrow Gaussian's moments, so they are
    corrected: the derivatives of constants, ramps and parabolas come out exact at any sigma.
    """
    reach = radius(sigma)
    x = np.arange(-reach, reach + 1.0)
    bell = np.exp(-0.5 * (x / sigma) ** 2)
    bell /= bell.sum()
    first = x * bell
    second = (x**2 - bell @ x**2) * bell
    weights = np.stack([bell, first / (first @ x), 2 * second / (second @ x**2)])
    return weights[:, reach:].astype(np.float32)


def smooth(plane: Array, sigma: float) -> Floats:
    """An (h, w) plane blurred by a Gaussian, mirrored at its borders."""
    half = kernels(sigma)[0]
    bell = np.concatenate([half[:0:-1], half])
    plane = np.asarray(plane, np.float32)
    blurred: Array = cv2.sepFilter2D(plane, -1, bell, bell, borderType=cv2.BORDER_REFLECT)
    return blurred


def derivatives(plane: Array, sigma: float) -> Floats:
    """L, Lx, Ly, Lxx, Lxy and Lyy of an (h, w) plane, not scale-normalised: shape (6, h, w)."""
    height, width = plane.shape
    out = np.empty((6 * height, whole_lanes(width)), np.float32)
    padded = pad(plane, radius(sigma))
    _derivatives(padded, kernels(sigma), np.empty_like(padded[:3]), out)
    return np.ascontiguousarray(out.reshape(6, height, -1)[..., :width])


def whole_lanes(width: int) -> int:
    """`width` rounded up to a multiple of `LANES`."""
    return -(-width // LANES) * LANES


def pad(plane: Array, margin: int) -> Floats:
    """A float32 copy mirrored by `margin` pixels, and further on the right for lanes to overrun."""
    width = plane.shape[1]
    right = whole_lanes(whole_lanes(width) + 2 * margin) + LANES - width - margin
    if plane.dtype != np.uint8:
        plane = np.asarray(plane, np.float32)
    padded = cv2.copyMakeBorder(plane, margin, margin, margin, right, cv2.BORDER_REFLECT)
    return np.asarray(padded, np.float32)


@kernel
def filter_columns(
    padded: Floats, y: int, start: int, stop: int, taps: Floats, columns: Floats
) -> None:
    """Put the three vertical derivatives of row `y` in `columns` (3, padded width).

    That readies `jet` for the columns in `range(start, stop, LANES)`. All are indices of `padded`.
    """
    reach = taps.shape[1] - 1
    for x in range(start - reach, stop + reach, LANES):
        centre = load(padded, y, x)
        level = centre * spread(taps[0, 0])
        slope = spread(0)
        bend = centre * spread(taps[2, 0])
        for i in range(1, reach + 1):
            below, above = load(padded, y + i, x), load(padded, y - i, x)
            both = below + above
            level += both * spread(taps[0, i])
            slope += (below - above) * spread(taps[1, i])
            bend += both * spread(taps[2, i])
        store(columns, 0, x, level)
        store(columns, 1, x, slope)
        store(columns, 2, x, bend)


@kernel(inline="always")
def jet(columns: Floats, x: int, taps: Floats) -> tuple[Any, Any, Any, Any, Any, Any]:
    """L, Lx, Ly, Lxx, Lxy and Lyy, as lanes, from column `x` on. Unused ones cost nothing."""
    bell = spread(taps[0, 0])
    value, ly = load(columns, 0, x) * bell, load(columns, 1, x) * bell
    lxx, lyy = load(columns, 0, x) * spread(taps[2, 0]), load(columns, 2, x) * bell
    lx, lxy = spread(0), spread(0)
    for i in range(1, taps.shape[1]):
        bell, first = spread(taps[0, i]), spread(taps[1, i])
        right, left = load(columns, 0, x + i), load(columns, 0, x - i)
        value += (right + left) * bell
        lx += (right - left) * first
        lxx += (right + left) * spread(taps[2, i])
        right, left = load(columns, 1, x + i), load(columns, 1, x - i)
        ly += (right + left) * bell
        lxy += (right - left) * first
        lyy += (load(columns, 2, x + i) + load(columns, 2, x - i)) * bell
    return value, lx, ly, lxx, lxy, lyy


@kernel
def _derivatives(padded: Floats, taps: Floats, columns: Floats, out: Floats) -> None:
    margin = taps.shape[1] - 1
    height, width = len(out) // 6, out.shape[1]
    for y in range(height):
        filter_columns(padded, y + margin, margin, width + margin, taps, columns)
        for x in range(0, width, LANES):
            value, lx, ly, lxx, lxy, lyy = jet(columns, x + margin, taps)
            store(out, y, x, value)
            store(out, y + height, x, lx)
            store(out, y + 2 * height, x, ly)
            store(out, y + 3 * height, x, lxx)
            store(out, y + 4 * height, x, lxy)
            store(out, y + 5 * height, x, lyy)
