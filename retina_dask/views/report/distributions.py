"""People's values as boxes and histograms that show nobody's extreme."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.views.report.people import FEWEST

# Each open end of a histogram holds about this share, so that wild values do not flatten it.
_TAIL = 0.005


@dataclass(frozen=True)
class Box:
    """The median of `people`, their quartiles, and their 5th and 95th percentiles.

    The median needs `FEWEST` people, and a pair needs as many beyond either of its ends.
    """

    people: int
    median: float
    quartiles: tuple[float, ...] = ()
    outer: tuple[float, ...] = ()

    @classmethod
    def of(cls, rising: Array) -> "Box | None":
        count = len(rising)
        if count < FEWEST:
            return None

        def at(share: float) -> float:
            below, part = divmod(share * (count - 1), 1)
            low, high = rising[int(below) : int(below) + 2]
            return float(low + part * (high - low))

        pairs = ((at(share), at(1 - share)) for share in (0.25, 0.05) if share * count >= FEWEST)
        return cls(count, at(0.5), *pairs)

    @property
    def marks(self) -> tuple[float, ...]:
        return (self.median, *self.quartiles, *self.outer)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, boxes: Iterable[Box | None]) -> "Axis":
        marks = [mark for box in boxes if box for mark in box.marks]
        margin = max(0.08 * (max(marks) - min(marks)), 0.002 * abs(max(marks))) or 1
        return cls(min(marks) - margin, max(marks) + margin)

    def at(self, value: float) -> float:
        """Where a value lies along the axis, in percent."""
        return round(100 * (value - self.low) / (self.high - self.low), 1)

    def ticks(self, about: int) -> list[float]:
        """Two round numbers or more, clear of the ends."""
        span = self.high - self.low
        found = _multiples(round_step(span / about), self.low + span / 10, self.high - span / 10)
        return found.tolist() if len(found) > 1 else self.ticks(about + 1)


class Bar(NamedTuple):
    """`people` from `low` up to `high`. An `is_open` bar also holds all those further out."""

    low: float
    high: float
    people: int
    is_open: bool

    @property
    def density(self) -> float:
        return self.people / (self.high - self.low)


def histogram(rising: Array) -> list[Bar]:
    """Bars of `FEWEST` people or more, widened where they would hold fewer; none for too few."""
    count = len(rising)
    if count < 4 * FEWEST:
        return []
    tail = max(FEWEST, int(_TAIL * count))
    low, high = rising[tail - 1], rising[-tail]
    if low == high:
        return []
    step = round_step((high - low) / min(1.5 * math.sqrt(count), 40))
    edges, below = [], [0]
    for edge in _multiples(step, low, high).tolist():
        position = int(np.searchsorted(rising, edge))
        if min(position - below[-1], count - position) >= FEWEST:
            edges.append(edge)
            below.append(position)
    if len(edges) < 2:
        return []
    people = np.diff([*below, count]).tolist()
    # An open bar is drawn half as high as its neighbour, unless that would make it very wide.
    before, after = (
        min(2 * people[end] * abs(edges[end] - edges[inner]) / people[inner], (high - low) / 4)
        for end, inner in ((0, 1), (-1, -2))
    )
    edges = [edges[0] - max(step, before), *edges, edges[-1] + max(step, after)]
    return [
        Bar(edges[n], edges[n + 1], size, n in (0, len(people) - 1))
        for n, size in enumerate(people)
    ]


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _multiples(step: float, low: float, high: float) -> Array:
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
