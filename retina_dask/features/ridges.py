"""Ridge pixels: the centre lines of dark, elongated shapes (Staal et al. 2004, eq. 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.features.gaussian import derivatives

# Curvature under this share of the plane's largest value is round-off.
_ROUND_OFF = 1e-5


@dataclass(frozen=True)
class Ridges:
    """Ridge pixels: `points` (n, 2) as (y, x), unit vectors `across` them, and their `strength`.

    These are the paper's c, v and lambda. The sign of a vector in `across` means nothing.
    """

    points: Array
    across: Floats
    strength: Floats

    def __len__(self) -> int:
        return len(self.points)


def find_ridges(
    plane: Floats, fov: Mask, sigma: float, epsilon: float, known: Sequence[Floats] | None = None
) -> Ridges:
    """The pixels of `fov` within `epsilon` of a minimum along the direction of most curvature.

    `known` are the plane's Lx, Ly, Lxx, Lxy and Lyy at `sigma`, if they are at hand.
    """
    lx, ly, lxx, lxy, lyy = known or derivatives(plane, sigma)[1:]
    strength = dominant_eigenvalue(lxx, lxy, lyy)
    dark = fov & (strength > _ROUND_OFF * np.abs(plane).max())
    points = np.argwhere(dark).astype(np.int32, order="C")
    angle = np.arctan2(2 * lxy[dark], lxx[dark] - lyy[dark]) / 2
    across = np.stack([np.sin(angle), np.cos(angle)], axis=1)
    keep = _slope_turns_up(ly, lx, points, across, float(epsilon))
    return Ridges(points[keep], across[keep], strength[dark][keep])


def dominant_eigenvalue(lxx: Floats, lxy: Floats, lyy: Floats) -> Floats:
    """The Hessian's eigenvalue of largest magnitude, with its sign: positive on a dark line."""
    trace = lxx + lyy
    return (trace + np.copysign(np.sqrt((lxx - lyy) ** 2 + 4 * lxy**2), trace)) / 2


@kernel(inline="always")
def bilinear(plane: Floats, y: float, x: float) -> float:
    """The plane between its pixels; beyond its border, the border's value."""
    height, width = plane.shape
    y, x = min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
    top, left = min(int(y), height - 2), min(int(x), width - 2)
    down, right = y - top, x - left
    upper = plane[top, left] + right * (plane[top, left + 1] - plane[top, left])
    lower = plane[top + 1, left] + right * (plane[top + 1, left + 1] - plane[top + 1, left])
    return upper + down * (lower - upper)


@kernel
def _slope_turns_up(ly: Floats, lx: Floats, points: Array, across: Floats, epsilon: float) -> Mask:
    """Whether the slope along `across` is negative `epsilon` before a point and positive after."""
    turns = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        vy, vx = across[i, 0], across[i, 1]
        turns[i] = True
        for step in (-epsilon, epsilon):
            y, x = points[i, 0] + step * vy, points[i, 1] + step * vx
            slope = bilinear(ly, y, x) * vy + bilinear(lx, y, x) * vx
            turns[i] &= slope * step > 0
    return turns
