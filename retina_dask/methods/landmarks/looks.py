"""What the two networks are shown, and what they answer.

A position here is x + iy in sides of the grid from its middle, so that any grid will do.
"""

from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.imaging.landmarks import Landmarks, Point
from retina_dask.methods.network.unet import Level, UNet

Positions = TypeVar("Positions", complex, Array)

# The whole field. Planes: where the disc is, where the fovea is, right eye or left, and the log
# of the span (the distance from disc to fovea) over its usual value.
OVERVIEW = UNet(4, 4, (Level(16, 0, 0), Level(32), Level(48), Level(64), Level(64, 2, 0)))
OVERVIEW_SIDE = 160
# The surroundings of one landmark. Planes: inside the disc, and where the fovea is.
CLOSE_UP = UNet(4, 2, (Level(16), Level(32), Level(48), Level(48, 2, 0)))
CLOSE_UP_SIDE = 96

USUAL_SPAN = 0.35
DISCS_PER_SPAN = 2.5
# The width of a close-up, in disc diameters.
CLOSE_UP_WIDTH = 2.0

# The offset keeps the noise of dark pixels from being blown up.
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)
_VESSEL_COLOUR = np.array([[0.2, 0.7, 0.1]], np.float32)
_NEAR, _FAR = (9, 9), (31, 31)


def pixel_of(position: Positions, side: int) -> Positions:
    """Where a position lies in a picture of the whole grid that is `side` pixels across."""
    return position * side + (side - 1) / 2 * (1 + 1j)


def position_of(pixel: complex, side: int) -> complex:
    return (pixel - (side - 1) / 2 * (1 + 1j)) / side


def position_of_point(point: Point | None, side: int) -> complex | None:
    return None if point is None else position_of(complex(point.x, point.y), side)


def positions_of(marks: Landmarks, side: int) -> tuple[complex | None, complex | None]:
    """The disc's and the fovea's."""
    return position_of_point(marks.disc, side), position_of_point(marks.fovea, side)


def point_of(position: complex | None, side: int) -> Point | None:
    pixel = None if position is None else pixel_of(position, side)
    return None if pixel is None else Point(float(pixel.imag), float(pixel.real))


def shrunk(picture: Array, side: int) -> Array:
    """The mean over each new pixel. OpenCV halves many times faster than it shrinks."""
    while len(picture) >= 2 * side:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    how = cv2.INTER_AREA if len(picture) > 1.25 * side else cv2.INTER_LINEAR
    return cv2.resize(picture, (side, side), interpolation=how)


def window(picture: Array, centre: complex, across: complex, down: complex, side: int) -> Array:
    """A `side`-pixel view about `centre`, whose edges are the vectors `across` and `down`."""
    across, down = (edge * len(picture) / side for edge in (across, down))
    corner = pixel_of(centre, len(picture)) - (across + down) * (side - 1) / 2
    steps = np.array([across, down, corner])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, np.array([steps.real, steps.imag]), (side, side), flags=flags)


class Frame(NamedTuple):
    """A view of the grid about `centre`, whose edges are the vectors `across` and `down`."""

    centre: complex
    across: complex
    down: complex

    def cut(self, picture: Array, side: int) -> Array:
        return window(picture, *self, side)

    def sees(self, position: Array | complex) -> Array:
        """Where a position of the grid lies in this view."""
        away, area = np.conj(position - self.centre), (self.across.conjugate() * self.down).imag
        return ((away * self.down).imag - 1j * (away * self.across).imag) / area


def colours_and_fov(picture: Bytes) -> tuple[Array, Array]:
    """Part a picture whose fourth channel is the FOV x 255."""
    return cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), picture[..., 3] >> 7


def planes(rgb: Bytes, fov: Bytes) -> list[Floats]:
    """Each log colour about its mean, and local contrast, which shows vessels in any light.

    They are zero where `fov`, which is 0 or 1, is.
    """
    inside = fov.astype(np.float32)
    log: Array = cv2.LUT(rgb, _LOG)
    mean, spread = (found.ravel().tolist() for found in cv2.meanStdDev(log, mask=fov))
    gain = 1 / max(sum(spread) / 3, 0.02)
    colours = [
        cv2.multiply(plane - level, inside, scale=gain)
        for plane, level in zip(cv2.split(log), mean, strict=True)
    ]
    grey = cv2.transform(cv2.merge(colours), _VESSEL_COLOUR)
    detail = (grey - cv2.blur(grey, _NEAR) / (cv2.blur(inside, _NEAR) + 1e-4)) * inside
    usual = cv2.blur(np.abs(detail), _FAR) / (cv2.blur(inside, _FAR) + 1e-4)
    return [plane.clip(-5, 5) for plane in (*colours, detail / (1.3 * usual + 0.003 * gain))]
