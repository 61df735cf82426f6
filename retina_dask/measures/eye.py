"""All that one image offers to be measured, on the working grid."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.imaging.landmarks import ZONE_B, ZONE_C, Landmarks
from retina_dask.imaging.placement import Placement
from retina_dask.measures.scale import DISC_UM, FOVEA_UM

Kind: TypeAlias = Literal["artery", "vein"]
KINDS: tuple[Kind, Kind] = ("artery", "vein")
ZONES = {"b": ZONE_B, "c": ZONE_C}
# A disc's diameter in a 45-degree field, for when nothing but its centre is known.
_TYPICAL_DISC = 0.135


@dataclass(frozen=True)
class Eye:
    """Vessels inside `fov`, which may be any region of a field `diameter` pixels across.

    `mask` is boolean or, if it was resampled, the share of each pixel that is vessel, 0 to 255.
    If it was enlarged, `pixel` is the size of its own pixels, whose stairs are no bends.
    `kinds` is the artery mask and the vein mask. `photograph` has its own pixels, and where the
    grid lies on them. Points are complex numbers, x + iy.
    """

    mask: Mask | Bytes
    fov: Mask
    diameter: float
    kinds: tuple[Mask, Mask] | None = None
    landmarks: Landmarks = field(default_factory=Landmarks)
    photograph: tuple[Bytes, Placement] | None = None
    pixel: float = 1

    @cached_property
    def cover(self) -> Bytes:
        return within_region(self.mask, self.fov)

    @cached_property
    def covers(self) -> dict[Kind, Bytes]:
        """The cover of each kind; nothing if no vessel has a kind."""
        if self.kinds is None or not any(kind.any() for kind in self.kinds):
            return {}
        kinds: list[Array] = [kind.view(np.uint8) for kind in self.kinds]
        if self.mask.dtype != bool:  # Pixels at a vessel's edge are less than half covered.
            square, edge = np.ones((3, 3), np.uint8), self.cover < 128
            kinds = [kind | np.asarray(cv2.dilate(kind, square), np.uint8) & edge for kind in kinds]
        return {name: self.cover * kind for name, kind in zip(KINDS, kinds, strict=True)}

    @cached_property
    def disc(self) -> complex | None:
        centre = self.landmarks.zone_centre
        return centre and complex(centre.x, centre.y)

    @cached_property
    def to_fovea(self) -> complex | None:
        """The way from the disc's centre to the fovea."""
        fovea = self.landmarks.fovea
        if self.disc is None or fovea is None:
            return None
        return complex(fovea.x, fovea.y) - self.disc or None

    @cached_property
    def disc_diameter(self) -> float:
        from_fovea = abs(self.to_fovea or 0) * DISC_UM / FOVEA_UM
        return self.landmarks.disc_diameter or from_fovea or _TYPICAL_DISC * self.diameter

    def radii(self, points: Array) -> Array:
        """Distances from the disc's centre, in disc diameters."""
        return np.abs(points - self.disc) / self.disc_diameter

    def ring(self, zone: tuple[float, float]) -> tuple[tuple[slice, slice], Mask]:
        """The part of the grid around a zone, and the visible pixels of the zone in that part."""
        assert self.disc is not None
        inner, outer = (radius * self.disc_diameter for radius in zone)
        window, squares = [], []
        for centre, size in zip((self.disc.imag, self.disc.real), self.fov.shape, strict=True):
            start, stop = np.clip([centre - outer, centre + outer + 1], 0, size).astype(int)
            window.append(slice(start, stop))
            squares.append(np.square(np.arange(start, stop) - centre, dtype=np.float32))
        squared, (rows, columns) = np.add.outer(*squares), window
        return (rows, columns), (squared >= inner**2) & (squared < outer**2) & self.fov[
            rows, columns
        ]

    @cached_property
    def zones(self) -> dict[str, tuple[tuple[slice, slice], Mask]]:
        """The `ring` of each zone; none without a disc."""
        return {} if self.disc is None else {name: self.ring(ZONES[name]) for name in ZONES}

    def share_in_view(self, zone: str) -> float:
        inner, outer = ZONES[zone]
        area = np.pi * (outer**2 - inner**2) * self.disc_diameter**2
        return min(np.count_nonzero(self.zones[zone][1]) / area, 1)

    def kind_at(self, points: Array) -> Array:
        """1 on an artery, -1 on a vein, and 0 on both or neither."""
        if not self.covers:
            return np.zeros(points.shape, np.int8)
        artery, vein = (at(cover, points) > 0 for cover in self.covers.values())
        return artery.view(np.int8) - vein.view(np.int8)


def within_region(mask: Mask | Bytes, region: Mask) -> Bytes:
    """The share of each pixel of the region that is vessel, 0 to 255."""
    if mask.dtype == bool:
        return np.ascontiguousarray(mask & region).view(np.uint8) * np.uint8(255)
    return np.multiply(mask, region, order="C")


def at(plane: Array, points: Array) -> Array:
    """The nearest pixel to each point."""
    y, x = ((v + 0.5).astype(np.intp) for v in (points.imag, points.real))
    return plane[y.clip(0, plane.shape[0] - 1), x.clip(0, plane.shape[1] - 1)]


def within(values: Array, limits: tuple[float, float]) -> Mask:
    return (values >= limits[0]) & (values < limits[1])
