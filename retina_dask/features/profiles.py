"""The mean intensity profile across each convex set, and its edges (Staal et al. 2004)."""

from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.features.convex_sets import ConvexSets
from retina_dask.features.ridges import bilinear


class Edges(NamedTuple):
    """For each profile: the distance between its edges, their strength and their mean height."""

    width: Floats
    strength: Floats
    height: Floats


def mean_profiles(plane: Floats, sets: ConvexSets, reach: int) -> tuple[Floats, Floats]:
    """The mean and the mean square over each set of the samples -`reach` to `reach` across it."""
    sums = np.zeros((2, len(sets), 2 * reach + 1), np.float32)
    _add_profiles(plane, sets.points, sets.across, sets.owner, sums)
    mean, mean_square = sums / sets.sizes[:, None].astype(np.float32)
    return mean, mean_square


def profile_edges(profiles: Floats) -> Edges:
    """The steepest fall left of each profile's centre, and the steepest rise right of it."""
    centre = profiles.shape[1] // 2
    slope = np.gradient(profiles, axis=1)
    # Both searches run outwards, so that a profile and its mirror image break ties alike.
    left = centre - 1 - slope[:, centre - 1 :: -1].argmin(axis=1)
    right = centre + 1 + slope[:, centre + 1 :].argmax(axis=1)
    rows = np.arange(len(profiles))
    return Edges(
        (right - left).astype(np.float32),
        slope[rows, right] - slope[rows, left],
        (profiles[rows, left] + profiles[rows, right]) / 2,
    )


@kernel
def _add_profiles(plane: Floats, points: Array, across: Floats, owner: Array, sums: Floats) -> None:
    reach = sums.shape[2] // 2
    for i in range(len(points)):
        for n in range(-reach, reach + 1):
            y, x = points[i, 0] + n * across[i, 0], points[i, 1] + n * across[i, 1]
            value = bilinear(plane, y, x)
            sums[0, owner[i], reach + n] += value
            sums[1, owner[i], reach + n] += value * value
