"""Many curves of different lengths, laid end to end in flat arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retina_dask.basics.arrays import Array, Mask

# The way out of a curve at its start and at its end.
OUTWARDS = np.array([[-1], [1]])


@dataclass(frozen=True)
class Runs:
    """Curve `i` holds items `bounds[i]` to `bounds[i + 1]`, and at least one.

    Points in the plane are complex numbers, x + iy, so that lengths and angles are one call.
    """

    bounds: Array

    @classmethod
    def of_sizes(cls, sizes: Array) -> "Runs":
        return cls(np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    @cached_property
    def ends(self) -> Array:
        """(2, curves): the first and the last item of each curve."""
        return np.array([self.bounds[:-1], self.bounds[1:] - 1])

    @cached_property
    def owner(self) -> Array:
        """The curve of each item."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def rank(self) -> Array:
        """The place of each item in its curve, from 0."""
        return np.arange(self.bounds[-1]) - self.bounds[self.owner]

    def inwards(self, count: Array | int) -> Array:
        """(2, curves): the items `count` places in from each end, or as far as the curve goes."""
        return self.ends - OUTWARDS * np.minimum(count, self.sizes - 1)

    def total(self, values: Array) -> Array:
        """The sum of each curve's values."""
        return np.add.reduceat(values, self.bounds[:-1], dtype=float)

    def steps(self, points: Array) -> Array:
        """The move from the point before, zero at the start of each curve."""
        steps = points.copy()
        steps[1:] -= points[:-1]
        steps[self.ends[0]] = 0
        return steps

    def tangents(self, points: Array) -> Array:
        """Half the move from the point before to the point after; they sum to the chord."""
        steps = self.steps(points)
        steps[:-1] += steps[1:]
        return steps * 0.5

    def have_next(self) -> Mask:
        """Whether each item is followed by another of the same curve."""
        followed = np.ones(self.bounds[-1], bool)
        followed[self.ends[1]] = False
        return followed


def unit(vectors: Array) -> Array:
    """The direction of each vector; zero stays zero."""
    return vectors * (1 / np.maximum(np.abs(vectors), 1e-12))
