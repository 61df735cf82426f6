"""Ridge pixels grouped into nearly straight convex sets, and the region around each set.

Staal et al. 2004, eq. 3 to 5.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from retina_dask.basics.arrays import Array, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.features.ridges import Ridges


@dataclass(frozen=True)
class ConvexSets:
    """Ridge pixels ordered set by set, and along each set. `owner` numbers each one's set.

    `points` is (n, 2) as (y, x); the vectors in `across` point to the same side within a set.
    """

    points: Array
    across: Floats
    owner: Array

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Array:
        """The number of pixels in each set."""
        return np.bincount(self.owner)

    def total(self, values: Array) -> Floats:
        """The sum over each set of a value given for each ridge pixel."""
        return np.bincount(self.owner, values).astype(np.float32)

    def mean(self, values: Array) -> Floats:
        """The mean over each set of a value given for each ridge pixel."""
        return (self.total(values) / self.sizes).astype(np.float32)

    def read(self, plane: Array) -> Array:
        """The plane's value at each ridge pixel."""
        return plane[self.points[:, 0], self.points[:, 1]]

    def chords(self) -> Floats:
        """The vector (y, x) from each set's first point to its last."""
        last = np.cumsum(self.sizes) - 1
        return (self.points[last] - self.points[last - self.sizes + 1]).astype(np.float32)


def group_ridges(
    ridges: Ridges,
    max_size: int = 25,
    radius: float = 3.0,
    orientation: float = 0.95,
    parallelism: float = 0.95,
) -> ConvexSets:
    """Grow sets from the strongest ridge pixels first. Every ridge pixel joins exactly one.

    `radius`, `orientation` and `parallelism` are the paper's epsilon c, o and p.
    """
    reach = int(radius)
    offsets = np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach
    lengths = np.hypot(*offsets.T)
    nearest_first = np.argsort(lengths, kind="stable")[1 : np.count_nonzero(lengths <= radius)]
    padded = ridges.points + reach
    free = np.full(padded.max(axis=0, initial=0) + reach + 1, -1, np.int32)
    free[padded[:, 0], padded[:, 1]] = np.arange(len(ridges))
    across = ridges.across.copy()
    seeds = np.argsort(-ridges.strength, kind="stable")
    limits = max_size, float(orientation), float(parallelism)
    owner = _grow(padded, across, seeds, free, offsets[nearest_first], *limits)
    normal_y, normal_x = (np.bincount(owner, component)[owner] for component in across.T)
    along = ridges.points[:, 1] * normal_y - ridges.points[:, 0] * normal_x
    order = np.lexsort((along, owner))
    return ConvexSets(ridges.points[order], across[order], owner[order])


def closest_points(sets: ConvexSets, shape: tuple[int, ...]) -> Array:
    """For each pixel, the position in `sets.points` of the nearest ridge pixel.

    `sets.owner` of it is the pixel's convex set region. There must be at least one set.
    """
    position = np.full(shape, -1, np.int32)
    position[sets.points[:, 0], sets.points[:, 1]] = np.arange(len(sets.points))
    y, x = distance_transform_edt(position < 0, return_distances=False, return_indices=True)
    return position[y, x]


@kernel
def _grow(
    points: Array,
    across: Floats,
    seeds: Array,
    free: Array,
    offsets: Array,
    max_size: int,
    orientation: float,
    parallelism: float,
) -> Array:
    """Breadth-first growth. Clears `free`, the map of ungrouped pixels, and aligns `across`."""
    owner = np.full(len(points), -1, np.int32)
    members = np.empty(max_size, np.int64)
    count = 0
    for seed in seeds:
        if owner[seed] >= 0:
            continue
        members[0], owner[seed], free[points[seed, 0], points[seed, 1]] = seed, count, -1
        size, done = 1, 0
        while done < size < max_size:
            grouped = members[done]
            done += 1
            vy, vx = across[grouped, 0], across[grouped, 1]
            for step in range(len(offsets)):
                dy, dx = offsets[step, 0], offsets[step, 1]
                y, x = points[grouped, 0] + dy, points[grouped, 1] + dx
                other = free[y, x]
                if other < 0 or size == max_size:
                    continue
                dot = vy * across[other, 0] + vx * across[other, 1]
                wedge = (vx * dy - vy * dx) / np.sqrt(dy * dy + dx * dx)
                if abs(dot) >= orientation and abs(wedge) >= parallelism:  # eq. 4 and 5
                    members[size], owner[other], free[y, x] = other, count, -1
                    size += 1
                    if dot < 0:
                        across[other, 0], across[other, 1] = -across[other, 0], -across[other, 1]
        count += 1
    return owner
