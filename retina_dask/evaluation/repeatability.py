"""ICC(1,1) and the within-eye deviation, from sums that add across any split of the eyes."""

import math
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array


class Repeatability(NamedTuple):
    """One measure's ICC with its 95% interval. What cannot be estimated is None."""

    eyes: int
    photographs: int
    mean: float | None = None
    within_sd: float | None = None
    icc: float | None = None
    icc_low: float | None = None
    icc_high: float | None = None


@dataclass(frozen=True)
class Sums:
    """The one-way analysis of variance of some eyes. Those of different eyes add with `+`.

    `between` and `within` are sums of squared deviations, so no large numbers cancel.
    """

    eyes: int = 0
    photographs: int = 0
    squared_sizes: int = 0
    mean: float = 0.0
    between: float = 0.0
    within: float = 0.0

    @classmethod
    def of_values(cls, values: Array, eyes: Array) -> "Sums":
        """`eyes` names the eye of each value. NaN is left out, and so is an eye seen only once."""
        values = np.asarray(values, float)
        known = np.isfinite(values)
        _, eye, sizes = np.unique(np.asarray(eyes)[known], return_inverse=True, return_counts=True)
        means = np.bincount(eye, values[known]) / sizes
        within = np.bincount(eye, (values[known] - means[eye]) ** 2).sum()
        sizes, means = sizes[sizes > 1], means[sizes > 1]
        if not len(sizes):
            return cls()
        mean = np.average(means, weights=sizes)
        counts = len(sizes), int(sizes.sum()), int(sizes @ sizes)
        return cls(*counts, float(mean), float(sizes @ (means - mean) ** 2), float(within))

    def __add__(self, other: "Sums") -> "Sums":
        eyes, photographs, squared_sizes, _, between, within = (
            a + b for a, b in zip(astuple(self), astuple(other), strict=True)
        )
        share, apart = other.photographs / max(photographs, 1), other.mean - self.mean
        between += self.photographs * share * apart**2
        return Sums(eyes, photographs, squared_sizes, self.mean + share * apart, between, within)

    def repeatability(self) -> Repeatability:
        """The interval is the F interval of Shrout and Fleiss, at the eyes' effective size."""
        from scipy.special import fdtri

        if not self.eyes:
            return Repeatability(0, 0)
        between_df, within_df = self.eyes - 1, self.photographs - self.eyes
        within = self.within / within_df
        found = Repeatability(self.eyes, self.photographs, self.mean, math.sqrt(within))
        # A constant column differs from its own mean by rounding alone.
        if (
            not between_df
            or self.between + self.within <= self.photographs * (1e-12 * self.mean) ** 2
        ):
            return found
        size = (self.photographs - self.squared_sizes / self.photographs) / between_df
        between = self.between / between_df / np.r_[1, fdtri(between_df, within_df, [0.975, 0.025])]
        icc, low, high = ((between - within) / (between + (size - 1) * within)).tolist()
        return found._replace(icc=icc, icc_low=low, icc_high=high)
