"""The photograph's brightness across each cut, in thousandths of the field's diameter."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.imaging.placement import Placement
from retina_dask.measures.cuts import Cuts

SAMPLES = 32
ACROSS = np.arange(SAMPLES, dtype=np.float32) - np.float32((SAMPLES - 1) / 2)
# A profile runs this far beyond each edge: three times the greatest blur that is accepted.
_MARGIN = 10.5
# A neighbour in the mask, or the rim, darkens the picture for about this many samples.
_SHADOW = 3
# OpenCV resamples no more rows than this in one call.
_MOST_ROWS = 2**15 - 2


@dataclass(frozen=True)
class Profiles:
    """`brightness`, relative to its mean, and `usable`, 0 or 1, are (cuts, SAMPLES).

    `spacing` is the distance between a cut's samples, and `width` its width in the mask.
    """

    brightness: Floats
    usable: Floats
    spacing: Floats
    width: Floats

    def every(self, step: int) -> "Profiles":
        parts = self.brightness, self.usable, self.spacing, self.width
        return Profiles(*(part[::step].copy() for part in parts))

    def blurred(self, variance: float) -> "Profiles":
        """As a photograph would give them whose blur had that much more variance."""
        # Steps of diffusion are exact at any spacing, and carry no neighbour's darkness in.
        steps = math.ceil(2 * variance / self.spacing.min() ** 2)
        if steps <= 0:
            return self
        brightness, usable = self.brightness.T.copy(), self.usable.T
        rate = np.float32(variance / steps / 2) / self.spacing**2 * usable[1:] * usable[:-1]
        for _ in range(steps):
            flow = rate * (brightness[1:] - brightness[:-1])
            brightness[:-1] += flow
            brightness[1:] -= flow
        return replace(self, brightness=brightness.T.copy())


def read_profiles(
    rgb: Bytes, placement: Placement, cuts: Cuts, blocked: Mask, diameter: float
) -> Profiles:
    """The green channel across each cut, without the light reflex.

    `blocked` marks on the grid what is not background: the vessels, and all outside the field.
    """
    thousandth = diameter / 1000
    spacing = (cuts.width / 2 + _MARGIN * thousandth) / ACROSS[-1]
    steps = cuts.normals * spacing[:, None]
    y, x = placement.point_to_photograph(cuts.points.imag, cuts.points.real)
    green = _along(cv2.extractChannel(rgb, 1), x + 1j * y, steps * placement.scale)
    covered = _along(blocked.view(np.uint8), cuts.points[:, ::2], steps[:, ::2], cv2.INTER_NEAREST)

    beyond_edge = np.abs(ACROSS)[:, None] * spacing - cuts.width / 2
    brightness = _without_reflex(green, beyond_edge < 0) / np.maximum(green.mean(axis=0), 1)
    usable = _before_any((covered > 0.5) & (beyond_edge > 1.2))
    parts = brightness.T, usable.T, spacing / thousandth, cuts.width / thousandth
    return Profiles(*(np.ascontiguousarray(part, np.float32) for part in parts))


def _along(plane: Array, points: Array, steps: Array, how: int = cv2.INTER_LINEAR) -> Floats:
    """(SAMPLES, cuts): the mean over each cut's rays."""
    start, step = (np.ascontiguousarray(z.T, np.complex64) for z in (points, steps))
    means = []
    for first in range(0, len(points), _MOST_ROWS):
        some = np.s_[:, first : first + _MOST_ROWS]
        places = start[some].view(np.float32) + ACROSS[:, None, None] * step[some].view(np.float32)
        places = places.reshape(SAMPLES * len(start), -1, 2)
        values = cv2.remap(plane, places, None, how, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        means.append(values.reshape(SAMPLES, len(start), -1).mean(axis=1, dtype=np.float32))
    return np.concatenate(means, axis=1)


def _without_reflex(green: Floats, inside: Mask) -> Floats:
    """Level any bright streak within a vessel to the darker lines on each side of it."""
    within = np.where(inside, green, np.float32(np.inf))
    from_left, from_right = np.minimum.accumulate(within), np.minimum.accumulate(within[::-1])[::-1]
    return np.where(inside, np.maximum(from_left, from_right), green)


def _before_any(obstacles: Mask) -> Mask:
    """The samples, outwards from the middle, that come before the shadow of any obstacle."""
    middle, at = SAMPLES // 2, np.arange(SAMPLES)[:, None]
    right = np.where(obstacles[middle:], at[middle:], 2 * SAMPLES).min(axis=0)
    left = np.where(obstacles[:middle], at[:middle], -SAMPLES).max(axis=0)
    return (at > left + _SHADOW) & (at < right - _SHADOW)
