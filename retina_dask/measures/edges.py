"""Distances to a vessel's edge, to a fraction of a pixel."""

import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.compiled.kernel import kernel

_STEP = 0.5


def distance_to_edge(cover: Bytes, origins: Array, directions: Array, limits: Array) -> Array:
    """How much vessel lies along each ray, or NaN if it has not ended within its limit.

    `cover` is the share of each pixel that is vessel, 0 to 255. Its integral along the ray,
    unlike a count of pixels, is right at every angle.
    """
    origins, directions, limits = np.broadcast_arrays(origins, directions, limits)
    found = limits.astype(np.float64, order="C")
    _integrate(cover, origins.flatten(), directions.flatten(), found.ravel())
    return found


@kernel
def _integrate(cover: Bytes, origins: Array, directions: Array, found: Array) -> None:
    f, (height, width), flat = np.float32, cover.shape, cover.ravel()
    right, down = np.uintp(1), np.uintp(width)
    for ray in range(len(found)):
        steps = int((found[ray] + 1) / _STEP) + 1
        found[ray] = np.nan
        total, before = f(0), f(255)
        dx, dy = f(_STEP * directions[ray].real), f(_STEP * directions[ray].imag)
        x, y = f(origins[ray].real) - f(0.5) * dx, f(origins[ray].imag) - f(0.5) * dy
        for step in range(steps):
            x, y, value = x + dx, y + dy, f(0)
            left, top = np.int32(x), np.int32(y)
            if (min(x, y) >= 0) & (left < width - 1) & (top < height - 1):
                at, across = np.uintp(top * width + left), x - f(left)
                a, b, c, d = flat[at], flat[at + right], flat[at + down], flat[at + down + right]
                upper, lower = f(a) + across * (f(b) - f(a)), f(c) + across * (f(d) - f(c))
                value = upper + (y - f(top)) * (lower - upper)
            # A value that stops falling outside the vessel belongs to a neighbour.
            if (value < 1) | ((step > 1) & (before < 128) & (value >= before)):
                found[ray] = total * _STEP / 255
                break
            total += value
            before = value
