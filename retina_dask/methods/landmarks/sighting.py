"""Ask the networks about one picture. Nothing is refused here; each answer has its confidence."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.imaging.landmarks import trace
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.looks import CLOSE_UP_SIDE, CLOSE_UP_WIDTH, DISCS_PER_SPAN
from retina_dask.methods.network.session import Session
from retina_dask.methods.network.unet import Weights

# Belief within this share of the span from a peak counts towards it.
_REACH = 0.18
_SURE_SIDE = 2.0
# The fovea lies this far below the disc.
_DROP = math.radians(7)


class Peak(NamedTuple):
    """The likeliest position, the belief that is near it, and the belief that it is out of view."""

    at: complex
    belief: float
    absence: float


class Survey(NamedTuple):
    """The overview's answer. `right` is the log odds of a right eye."""

    disc: Peak
    fovea: Peak
    right: float
    span: float

    @property
    def axis(self) -> complex | None:
        """The usual way from disc to fovea in this eye, if its side is clear."""
        if abs(self.right) < _SURE_SIDE:
            return None
        return self.span * complex(-math.copysign(math.cos(_DROP), self.right), math.sin(_DROP))


class Margin(NamedTuple):
    """The disc's edge as radii about its centroid, and the share of its area that is in doubt."""

    centre: complex
    radii: Array
    doubt: float

    @property
    def diameter(self) -> float:
        return 2 * math.sqrt(np.square(self.radii).mean())


class Overview:
    def __init__(self, weights: Weights) -> None:
        self._session = Session(looks.OVERVIEW, weights)

    def survey(self, rgb: Bytes, fov: Bytes) -> Survey:
        """Pool the beliefs about a whole grid and about its mirror image. `fov` is 0 or 1."""
        side = looks.OVERVIEW_SIDE
        inside: Array = cv2.resize(fov, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
        planes = np.stack(looks.planes(looks.shrunk(rgb, side), inside))
        discs, foveas, rights, sizes = np.stack(
            [_ask(self._session, planes, m) for m in (False, True)], 1
        )
        disc, fovea = ((_beliefs(odds[0]) + _beliefs(odds[1])) / 2 for odds in (discs, foveas))
        either = disc + fovea + 1e-12
        either /= 2 * either.sum()
        span = looks.USUAL_SPAN * math.exp(np.clip(np.vdot(either, sizes[0] + sizes[1]), -1, 1))
        right = float(np.vdot(either, rights[0] - rights[1]))
        return Survey(_peak(disc, _REACH * span), _peak(fovea, _REACH * span), right, span)


class CloseUp:
    def __init__(self, weights: Weights) -> None:
        self._session = Session(looks.CLOSE_UP, weights)

    def margin(self, rgb: Bytes, fov: Bytes, near: complex, span: float) -> Margin:
        """Outline the disc twice: the second look is mirrored, and framed by the first."""
        guess = span / DISCS_PER_SPAN
        first = self._margin(rgb, fov, near, guess, False)
        diameter = math.sqrt(guess * max(first.diameter, guess / 2))
        second = self._margin(rgb, fov, first.centre, diameter, True)
        both: list[Any] = [first, second]
        return Margin(*((a + b) / 2 for a, b in zip(*both, strict=True)))

    def fovea(self, rgb: Bytes, fov: Bytes, near: complex, span: float) -> complex:
        """Halfway from the overview's position to the close-up's, which beats either alone."""
        width = CLOSE_UP_WIDTH * span / DISCS_PER_SPAN
        odds = self._look(rgb, fov, near, width, False)[1]
        return near + width * _peak(_beliefs(odds - odds.max()), _REACH * span / width).at / 2

    def _margin(
        self, rgb: Bytes, fov: Bytes, near: complex, diameter: float, mirrored: bool
    ) -> Margin:
        width = CLOSE_UP_WIDTH * diameter
        share = 0.5 + 0.5 * np.tanh(self._look(rgb, fov, near, width, mirrored)[0] / 2)
        doubt = np.minimum(share, 1 - share).sum() / (share.sum() + 1e-6)
        # Steeper, so that a faint belief in a halo around the disc does not swell it.
        centre, radii = trace((2 * share - 0.5).clip(0, 1))
        at = looks.position_of(complex(centre.x, centre.y), len(share))
        return Margin(near + width * at, radii * width / len(share), float(doubt))

    def _look(self, rgb: Bytes, fov: Bytes, at: complex, width: float, mirrored: bool) -> Floats:
        fine = looks.window(rgb, at, width, width * 1j, 2 * CLOSE_UP_SIDE)
        inside = looks.window(fov, at, width, width * 1j, CLOSE_UP_SIDE)
        planes = np.stack(looks.planes(looks.shrunk(fine, CLOSE_UP_SIDE), inside))
        return _ask(self._session, planes, mirrored)


def _ask(session: Session, planes: Floats, mirrored: bool) -> Floats:
    way = slice(None, None, -1 if mirrored else 1)
    return session(np.ascontiguousarray(planes[..., way]))[..., way]


def _beliefs(odds: Floats) -> Array:
    """A softmax over the positions and one more case, out of view, whose log odds are zero."""
    most = max(float(odds.max()), 0.0)
    weights = np.exp(np.maximum(odds - most, -40))
    return weights / (weights.sum() + math.exp(-most))


def _peak(belief: Array, reach: float) -> Peak:
    side = len(belief)
    cells = max(round(reach * side), 1)
    around = cv2.blur(belief, (cells | 1, cells | 1), borderType=cv2.BORDER_CONSTANT)
    x, y = cv2.minMaxLoc(around)[3]
    top, left = max(y - cells, 0), max(x - cells, 0)
    moments = cv2.moments(belief[top : y + cells + 1, left : x + cells + 1] * 1e6 + 1e-6)
    pixel = complex(left, top) + complex(moments["m10"], moments["m01"]) / moments["m00"]
    return Peak(looks.position_of(pixel, side), moments["m00"] / 1e6, 1 - float(belief.sum()))
