"""CRAE and CRVE by the revised formulas of Knudtson et al., Curr Eye Res 27(3), 2003."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from retina_dask.basics.arrays import Array
from retina_dask.imaging.landmarks import ZONE_B
from retina_dask.measures.eye import Kind
from retina_dask.measures.ring import Ring

WANTED = 6
FEWEST = 4
_BRANCHING = {"artery": 0.88, "vein": 0.95}
# A circle about the disc meets each vessel once. These lie towards the inside of zone B, so
# that they meet a vessel at its trunk unless it divides soon after it enters.
_CIRCLES = ZONE_B[0] + np.linspace(0, 0.35, 16)


class Trunk(NamedTuple):
    """One vessel: its centreline in the zone, as (points, 2) rows and columns, and its width."""

    kind: Kind
    points: Array
    width: float


def knudtson(widths: ArrayLike, kind: Kind) -> Array:
    """Join the widest with the narrowest, carry an odd one over, and repeat until one is left.

    The vessels are along the last axis.
    """
    left = np.sort(widths)
    while (count := left.shape[-1]) > 1:
        half = count // 2
        joined = _BRANCHING[kind] * np.hypot(left[..., :half], left[..., : -half - 1 : -1])
        left = np.sort(np.concatenate([joined, left[..., half : count - half]], axis=-1))
    return left.sum(axis=-1)


@dataclass(frozen=True)
class Equivalent:
    """For each circle, the six widest `chains` of one kind that cross it, and their `widths`.

    Both are (circles, up to six), widest first. A width of zero stands for no vessel.
    """

    ring: Ring
    kind: Kind
    chains: Array
    widths: Array

    @classmethod
    def of(cls, ring: Ring, widths: Array, kind: Kind) -> "Equivalent":
        met = widths * (ring.crosses(_CIRCLES) & (ring.kind == (1 if kind == "artery" else -1)))
        chains = np.argsort(-met, axis=1)[:, :WANTED]
        return cls(ring, kind, chains, np.take_along_axis(met, chains, axis=1))

    @property
    def count(self) -> int:
        """The number of vessels that at least half of the circles meet."""
        return int(np.sort(np.count_nonzero(self.widths, axis=1))[len(self.widths) // 2])

    def width(self, count: int = WANTED) -> float:
        """The equivalent of the `count` widest vessels: the mean of the middle half of the circles.

        A gap, a junction or a stretch of the wrong kind spoils only the circles that pass there.
        """
        quarter = len(self.widths) // 4
        return float(np.sort(self._by_circle(count))[quarter:-quarter].mean())

    def trunks(self) -> list[Trunk]:
        """The vessels on the circle that comes nearest to the result."""
        circle = np.abs(self._by_circle(WANTED) - self.width()).argmin()
        lines = map(self.ring.line, self.chains[circle])
        return [
            Trunk(self.kind, np.column_stack([line.imag, line.real]), width)
            for line, width in zip(lines, self.widths[circle].tolist(), strict=True)
            if width
        ]

    def _by_circle(self, count: int) -> Array:
        met = np.minimum(np.count_nonzero(self.widths, axis=1), count)
        found = np.zeros(len(met))
        for size in set(met.tolist()):
            found[met == size] = knudtson(self.widths[met == size, :size], self.kind)
        return found
