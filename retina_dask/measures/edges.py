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
    height, width = cover.shape
    for ray in range(len(found)):
        steps = int((found[ray] + 1) / _STEP) + 1
        found[ray] = np.nan
        total, before = 0.0, 255.0
        for step in range(steps):
            along = (step + 0.5) * _STEP
            x = origins[ray].real + along * directions[ray].real
            y = origins[ray].imag + along * directions[ray].imag
            value = 0.0
            if 0 <= x < width - 1 and 0 <= y < height - 1:
                left, top = int(x), int(y)
                x, y = x - left, y - top
                upper = (1 - x) * cover[top, left] + x * cover[top, left + 1]
                lower = (1 - x) * cover[top + 1, left] + x * cover[top + 1, left + 1]
                value = (1 - y) * upper + y * lower
            # A value that stops falling outside the vessel belongs to a neighbour.
            if value < 1 or (along > 1 and before < 128 and value >= before):
                found[ray] = total * _STEP / 255
                break
            total += value
            before = value
