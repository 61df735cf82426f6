"""The working grid: a square centred on the field of view, and the way back to the photograph."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.fov import Field, field_from_mask, find_field
from retina_dask.imaging.placement import Placement

# A field within this share of the working diameter keeps its own pixels.
TOLERANCE = 0.05
# The rim darkens over a few pixels, so filling starts this share of the diameter inside it.
RIM_SHARE = 0.0055

# Reads a plane of green's scale space by its name and sigma; None if the cube lacks that scale.
ScaleSource: TypeAlias = Callable[[str, float], Floats | None]


@dataclass(frozen=True)
class GridImage:
    """A photograph on the working grid: `rgb` is (side, side, 3), filled outside `fov`.

    One that comes from a cube on this same grid has that cube's planes as `scales`.
    """

    rgb: Bytes
    fov: Mask
    scales: ScaleSource | None = None


class Placed(NamedTuple):
    """A photograph on the grid, with its field and the grid's place in the photograph's pixels."""

    image: GridImage
    field: Field
    placement: Placement


def on_grid(rgb: Bytes, diameter: int, fov: Mask | Field | None = None) -> Placed:
    """Bring a photograph to the grid. Its field is found, unless `fov` marks it or is it."""
    if not isinstance(fov, Field):
        fov = find_field(rgb) if fov is None else field_from_mask(fov)
    placement = place(fov, diameter)
    return Placed(to_grid(rgb, fov, placement), fov, placement)


def grid_side(diameter: int) -> int:
    """The side of the grid that holds any field which is not resampled, with a margin."""
    return 16 * math.ceil((diameter * (1 + TOLERANCE) + 8) / 16)


def place(field: Field, diameter: int) -> Placement:
    """The square of the photograph that gives its field `diameter` pixels on the grid."""
    side = grid_side(diameter)
    factor = field.diameter / diameter
    size = side if abs(factor - 1) <= TOLERANCE else round(side * factor)
    top, left = (round(centre - (size - 1) / 2) for centre in (field.centre_y, field.centre_x))
    height, width = field.mask.shape
    return Placement(height, width, top, left, size, side)


def to_grid(rgb: Bytes, field: Field, placement: Placement) -> GridImage:
    """Resample an (height, width, 3) photograph and fill the outside of its field."""
    fov = placement.region_to_grid(field.mask)
    return GridImage(fill_outside(placement.to_grid(rgb), fov), fov)


def fill_outside(rgb: Bytes, fov: Mask) -> Bytes:
    """Carry the field's colours outwards, so that filters see no edge at the rim."""
    reach = 2 * max(1, round(RIM_SHARE * len(fov))) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))
    known: Array = cv2.erode(fov.view(np.uint8), disc, borderValue=(0,))
    filled = np.array(rgb, order="C")
    middle = len(fov) // 2
    if not known[middle, middle]:
        filled[middle, middle] = cv2.mean(rgb, known)[:3]
    _carry_outwards(filled, known)
    return filled


@kernel
def _carry_outwards(rgb: Bytes, known: Bytes) -> None:
    """Sweep each quadrant from the centre; an unknown pixel blends its two inward neighbours."""
    side = len(known)
    middle = side // 2
    for step_y in (1, -1):
        for dy in range(side - middle if step_y > 0 else middle + 1):
            y = middle + step_y * dy
            inner_y = y - step_y * min(dy, 1)
            for step_x in (1, -1):
                for dx in range(side - middle if step_x > 0 else middle + 1):
                    x = middle + step_x * dx
                    if known[y, x] or dx + dy == 0:
                        continue
                    inner_x = x - step_x * min(dx, 1)
                    weight = np.int32(256 * dy / (dx + dy))
                    for c in range(3):
                        blend = weight * rgb[inner_y, x, c] + (256 - weight) * rgb[y, inner_x, c]
                        rgb[y, x, c] = (blend + 128) >> 8
