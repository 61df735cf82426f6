"""A column's values as a histogram and boxes, whose size does not depend on their number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Column
from retina_dask.views.splits import Split

PERCENTILES = (5, 25, 50, 75, 95)
# The axis leaves out this percentage at each end, so that one wild value does not flatten it.
_TAIL = 0.2


@dataclass(frozen=True)
class Box:
    """The `PERCENTILES` of `count` values; None if there are none."""

    count: int
    percentiles: list[float] | None

    @classmethod
    def of(cls, values: Array) -> "Box":
        found = np.percentile(values, PERCENTILES).tolist() if len(values) else None
        return cls(len(values), found)


@dataclass(frozen=True)
class Distribution:
    """`bars` count the values between `edges`, all but those `beyond` the axis.

    `groups` holds, for each split, a box for each of its groups.
    """

    column: Column
    overall: Box
    edges: list[float]
    bars: list[int]
    beyond: int
    ticks: list[float]
    groups: list[list[Box]]

    def at(self, value: float) -> float:
        """Where a value lies along the axis, in percent."""
        share = (value - self.edges[0]) / (self.edges[-1] - self.edges[0])
        return round(100 * min(max(share, 0), 1), 1)


def distribution(column: Column, values: Array, splits: Sequence[Split]) -> Distribution | None:
    """Summarise one value for each row, NaN where missing; None if all are."""
    known = np.isfinite(values)
    if not known.any():
        return None
    values = values[known]
    edges = _edges(values, whole=column.dtype == "int64")
    bars = np.histogram(values, edges)[0]
    step = _round_step((edges[-1] - edges[0]) / 5, column.dtype == "int64")
    ticks = step * np.arange(math.ceil(edges[0] / step), math.floor(edges[-1] / step) + 1)
    groups = []
    for split in splits:
        codes = split.codes[known]
        groups.append([Box.of(values[codes == code]) for code in range(len(split.labels))])
    beyond = len(values) - int(bars.sum())
    return Distribution(
        column, Box.of(values), edges.tolist(), bars.tolist(), beyond, ticks.tolist(), groups
    )


def _edges(values: Array, whole: bool) -> Array:
    low = np.percentile(values, _TAIL, method="lower")
    high = np.percentile(values, 100 - _TAIL, method="higher")
    span = max(high - low, 0.01 * abs(high)) or 1
    step = _round_step(span / np.clip(2 * math.sqrt(len(values)), 24, 60), whole)
    edges = step * np.arange(math.floor(low / step), math.floor(high / step) + 2)
    edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)  # Despite any rounding.
    return edges


def _round_step(least: float, whole: bool) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    return max(step, 1) if whole else step
