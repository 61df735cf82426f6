"""The optic disc and the fovea, in a table's row and in the pixels of any array."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.imaging.placement import Placement

# Rings about `Landmarks.zone_centre`, in disc diameters: half a diameter more than from its margin.
ZONE_B = 1.0, 1.5
ZONE_C = 1.0, 2.5

# An outline is this many radii, clockwise from the right, with a smooth curve through them.
_RAYS = 24
_CORNERS = 4 * _RAYS
_BEARINGS = np.exp(2j * np.pi * np.arange(_CORNERS) / _CORNERS)
# Beyond these, a mask is of vessels or of the field of view. The width is a share of the frame.
_LEAST_SOLIDITY, _WIDEST = 0.75, 0.6
_STORED = np.dtype("<f2")


class Point(NamedTuple):
    """A position in pixels, whose centres are whole numbers."""

    y: float
    x: float

    def within(self, height: int, width: int) -> bool:
        return -1 < self.y < height and -1 < self.x < width


@dataclass(frozen=True)
class Landmarks:
    """Positions and lengths in the pixels of one array. What is out of view or unsure is None.

    `disc_diameter` is that of a circle of the disc's area. `outline` holds radii about `disc`, in
    disc diameters; without it the disc is round.
    """

    disc: Point | None = None
    disc_diameter: float | None = None
    fovea: Point | None = None
    outline: tuple[float, ...] | None = None

    @classmethod
    def of_row(cls, row: Mapping[str, Any], prefix: str = "") -> "Landmarks":
        """From a table's row, in the photograph's pixels. Absent, null and NaN all mean None."""

        def number(name: str) -> float | None:
            value = row.get(prefix + name)
            return (
                float(value)
                if isinstance(value, int | float | np.number) and np.isfinite(value)
                else None
            )

        def point(name: str) -> Point | None:
            y, x = number(f"{name}_y"), number(f"{name}_x")
            return None if y is None or x is None else Point(y, x)

        stored = row.get(prefix + "disc_outline")
        outline = (
            tuple(np.frombuffer(stored, _STORED).tolist()) if isinstance(stored, bytes) else None
        )
        return cls(point("disc"), number("disc_diameter_px"), point("fovea"), outline)

    @classmethod
    def of_radii(cls, centre: Point, radii: Array) -> "Landmarks":
        diameter = 2 * float(np.sqrt(np.square(radii).mean()))
        return cls(centre, diameter, outline=tuple((radii / diameter).tolist()))

    @classmethod
    def of_disc_mask(cls, mask: Mask) -> "Landmarks":
        """The disc that somebody drew: the largest shape, filled, so that a ring will do."""
        shapes, _ = cv2.findContours(
            np.asarray(mask, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        if not shapes:
            return cls()
        edge = max(shapes, key=cv2.contourArea)
        left, top, width, height = cv2.boundingRect(edge)
        filled = np.zeros((height, width), np.float32)
        cv2.drawContours(filled, [edge], 0, (1,), cv2.FILLED, offset=(-left, -top))
        hull = cv2.contourArea(cv2.convexHull(edge))
        if filled.sum() < _LEAST_SOLIDITY * hull or max(height, width) > _WIDEST * min(mask.shape):
            raise ImageError(
                "not a disc: the mask's largest shape is too ragged or too large for one"
            )
        centre, radii = trace(filled)
        return cls.of_radii(Point(centre.y + top, centre.x + left), radii)

    def row(self) -> Row:
        """The columns that `of_row` reads."""
        disc_y, disc_x = self.disc or (None, None)
        fovea_y, fovea_x = self.fovea or (None, None)
        return {
            "disc_x": disc_x,
            "disc_y": disc_y,
            "disc_diameter_px": self.disc_diameter,
            "fovea_x": fovea_x,
            "fovea_y": fovea_y,
            "disc_outline": np.array(self.outline, _STORED).tobytes() if self.outline else None,
        }

    def on_grid(self, placement: Placement) -> "Landmarks":
        """From the photograph's pixels to the grid's."""
        return self._moved(placement.point_to_grid, 1 / placement.scale)

    def on_photograph(self, placement: Placement) -> "Landmarks":
        """From the grid's pixels to the photograph's."""
        return self._moved(placement.point_to_photograph, placement.scale)

    def resized(self, factor: float) -> "Landmarks":
        """On a copy of the array that is `factor` times as large."""
        return self._moved(
            lambda y, x: ((y + 0.5) * factor - 0.5, (x + 0.5) * factor - 0.5), factor
        )

    @property
    def zone_centre(self) -> Point | None:
        """The middle of the outline. People who mark a disc's centre put it a little elsewhere."""
        if self.disc is None or not self.outline:
            return self.disc
        lean = 2 * closed_curve(self.radii()).mean()
        return Point(self.disc.y + float(lean.imag), self.disc.x + float(lean.real))

    def radii(self) -> Array:
        """The outline in pixels; of no size when the diameter is unknown."""
        return np.array(self.outline or [0.5] * _RAYS) * (self.disc_diameter or 0)

    def edge(self) -> Array:
        """Points x + iy around the disc; none when it is unknown."""
        if self.disc is None or self.disc_diameter is None:
            return np.zeros(0, complex)
        return complex(self.disc.x, self.disc.y) + closed_curve(self.radii())

    def disc_mask(self, shape: tuple[int, int]) -> Mask:
        """The disc in an array of this (height, width); empty when it is unknown."""
        return fill_curve(self.edge(), shape)

    def _moved(
        self, move: Callable[[float, float], tuple[float, float]], factor: float
    ) -> "Landmarks":
        disc, fovea = (point and Point(*move(*point)) for point in (self.disc, self.fovea))
        return Landmarks(
            disc, self.disc_diameter and self.disc_diameter * factor, fovea, self.outline
        )


def trace(share: Array, centre: Point | None = None) -> tuple[Point, Array]:
    """The centroid of a shape, unless `centre` is given, and its radii from there.

    `share` (float32) is how much of each pixel is inside. A radius is the sum of it along a ray.
    """
    if centre is None:
        moments = cv2.moments(share + np.float32(1e-9))
        centre = Point(moments["m01"] / moments["m00"], moments["m10"] / moments["m00"])
    steps = np.arange(0.25, np.hypot(*share.shape), 0.5)
    rays = (complex(centre.x, centre.y) + _BEARINGS[:, None] * steps).astype(np.complex64)
    along = cv2.remap(share, rays[..., None].view(np.float32), None, cv2.INTER_LINEAR)
    spectrum = np.fft.rfft(along.sum(axis=1, dtype=float) / 2, norm="forward")
    return centre, np.fft.irfft(spectrum[: _RAYS // 2], _RAYS, norm="forward")


def closed_curve(radii: Array) -> Array:
    """Points x + iy on the smooth curve through an outline's radii, about its centre."""
    spectrum = np.fft.rfft(radii, norm="forward")[: len(radii) // 2]
    return np.fft.irfft(spectrum, _CORNERS, norm="forward") * _BEARINGS


def fill_curve(curve: Array, shape: tuple[int, int]) -> Mask:
    """The pixels whose centres lie inside a closed curve of points x + iy."""
    mask = np.zeros(shape, np.uint8)
    if len(curve):
        # OpenCV also fills the pixels that the curve touches, which adds about half of one.
        outwards = np.exp(1j * np.angle(curve - curve.mean()))
        corners = np.rint(16 * (curve - 0.45 * outwards)[:, None].view(float)).astype(np.int32)
        cv2.fillPoly(mask, [corners], (1,), shift=4)
    return mask.view(bool)
