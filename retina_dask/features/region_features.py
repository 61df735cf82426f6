"""The 27 features of a pixel within its convex set region (Staal et al. 2004).

`c` is the closest ridge pixel. `x1` runs along that pixel's set and `x2` across it, so `L22@2` is
the second derivative across the set at scale 2.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.features.convex_sets import ConvexSets, closest_points
from retina_dask.features.primitives import SCALES, Primitives, ratio

_DERIVATIVES = {
    f"L{axes}@{sigma:g}": (axes, sigma) for sigma in SCALES for axes in ("1", "2", "11", "22")
}
PIXEL_FEATURES = (
    *("r", "g", "g/r", "p", "d_closest", "r-r_c", "r/r_c", "g-g_c", "g/g_c", "x1", "x2"),
    *_DERIVATIVES,
)


class _Axis(NamedTuple):
    """For each pixel: a unit vector, and the pixel's coordinate along it."""

    y: Floats
    x: Floats
    coordinate: Floats


def pixel_features(
    primitives: Primitives,
    set_probability: Floats,
    where: Mask,
    names: Sequence[str] = PIXEL_FEATURES,
) -> Floats:
    """The named features, one row a pixel of `where`. There must be at least one convex set."""
    sets, red, green = primitives.sets, primitives.red, primitives.green
    closest = closest_points(sets, where.shape)[where]
    region = sets.owner[closest]
    y, x = (index.astype(np.float32) for index in np.nonzero(where))
    axes = _local_axes(sets, region, y, x, primitives.geometry.axes == "outward")

    def here_and_closest(plane: Floats) -> tuple[Floats, Floats]:
        return plane[where], sets.read(plane)[closest]

    def derivative(order: str, sigma: float) -> Floats:
        jet, axis = primitives.jet(sigma), axes[order[0]]
        if len(order) == 1:
            return jet[1][where] * axis.x + jet[2][where] * axis.y
        lxx, lxy, lyy = (plane[where] for plane in jet[3:])
        return lxx * axis.x**2 + 2 * lxy * axis.x * axis.y + lyy * axis.y**2

    columns: dict[str, Callable[[], Floats]] = {
        "r": lambda: red.normalised[where],
        "g": lambda: green.normalised[where],
        "g/r": lambda: ratio(green.for_ratios[where], red.for_ratios[where]),
        "p": lambda: set_probability[region],
        "d_closest": lambda: np.hypot(y - sets.points[closest, 0], x - sets.points[closest, 1]),
        "r-r_c": lambda: np.subtract(*here_and_closest(red.normalised)),
        "r/r_c": lambda: ratio(*here_and_closest(red.for_ratios)),
        "g-g_c": lambda: np.subtract(*here_and_closest(green.normalised)),
        "g/g_c": lambda: ratio(*here_and_closest(green.for_ratios)),
        "x1": lambda: axes["1"].coordinate,
        "x2": lambda: axes["2"].coordinate,
    } | {name: partial(derivative, *key) for name, key in _DERIVATIVES.items()}
    return np.stack([columns[name]() for name in names], dtype=np.float32).T


def _local_axes(
    sets: ConvexSets, region: Array, y: Floats, x: Floats, outward: bool
) -> dict[str, _Axis]:
    """The frame at each set's centroid, with its first axis joining the set's ends.

    `outward` turns each axis towards the pixel; otherwise the first points to the right.
    """
    along_y, along_x = sets.chords().T
    single = sets.sizes == 1
    along_y[single] = sets.mean(sets.across[:, 1])[single]
    along_x[single] = -sets.mean(sets.across[:, 0])[single]
    length = np.copysign(np.hypot(along_y, along_x), np.where(along_x == 0, along_y, along_x))
    along_y, along_x = (along_y / length)[region], (along_x / length)[region]
    dy, dx = y - sets.mean(sets.points[:, 0])[region], x - sets.mean(sets.points[:, 1])[region]
    axes = {}
    for name, unit_y, unit_x in (("1", along_y, along_x), ("2", along_x, -along_y)):
        coordinate = dy * unit_y + dx * unit_x
        sign = np.copysign(np.float32(1), coordinate) if outward else np.float32(1)
        axes[name] = _Axis(unit_y * sign, unit_x * sign, coordinate * sign)
    return axes
