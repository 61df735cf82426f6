"""An image's pixels: from its file, or from its place in a cube."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from retina_dask.basics.arrays import Bytes, Floats, Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.decoding.columns import PHOTOGRAPH_COLUMNS
from retina_dask.decoding.photographs import Photograph
from retina_dask.decoding.sources import Decoded, Source, read_photograph
from retina_dask.imaging.fov import Field, field_from_mask, find_field
from retina_dask.imaging.grid import TOLERANCE, GridImage, fill_outside, grid_side, place
from retina_dask.imaging.placement import Placement
from retina_dask.store.arrays import RGB
from retina_dask.store.columns import FACTS, GEOMETRY_COLUMNS
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Record, placement_of

# Calls a function with arguments: a `Guard`, or `operator.call` to stay in this process.
Caller: TypeAlias = Callable[..., Any]

# A frame is seldom less than this much longer than its field is wide.
_FRAME_TO_FIELD = 1.1


class InCube(NamedTuple):
    """A cube, and an image's finished row in it with all its columns."""

    store: Store
    record: Record


class Pixels(NamedTuple):
    """A photograph at the size at which it was decoded, and where the grid lies on those pixels."""

    rgb: Bytes
    placement: Placement


@dataclass(frozen=True)
class Location:
    """Where the field and the grid lie: `GEOMETRY_COLUMNS`, and the field on the grid."""

    geometry: Mapping[str, Any]
    fov: Mask


class Original:
    """One image, for a grid whose field is `diameter` across. Its file is decoded at most once."""

    def __init__(
        self,
        source: Source,
        diameter: int,
        call: Caller = operator.call,
        dicom_tags: tuple[str, ...] = (),
        in_cube: InCube | None = None,
    ) -> None:
        self._source, self._diameter, self._call, self._tags = source, diameter, call, dicom_tags
        self._cube = None if in_cube is None else Maps(*in_cube)
        self._on_this_grid = (
            in_cube is not None and in_cube.store.info.settings.diameter == diameter
        )
        self._decoded: dict[int, Decoded] = {}
        # The content of all that was read, which a caller may hold against what it expects.
        self.checksums: set[str] = set()

    def decode(self) -> tuple[Decoded, Field]:
        """As few pixels as leave the field `diameter` across, with its masks, and that field."""
        found: list[Field] = []

        def across(decoded: Decoded) -> float:
            rgb, mask = decoded.photograph.rgb, decoded.fov
            found.append(find_field(rgb) if mask is None else field_from_mask(mask))
            return found[-1].diameter

        try:
            return self._decode(self._source, self._diameter, across), found[-1]
        except ImageError:
            if self._cube is None:
                raise
            return self._from_cube(self._cube)

    def locate(self) -> Location:
        """Find the field, and lay the grid over it."""
        if self._cube is not None and self._on_this_grid:
            self.checksums.add(self._cube.row["checksum"])
            geometry = {column.name: self._cube.row.get(column.name) for column in GEOMETRY_COLUMNS}
            return Location(geometry, self._cube.fov)
        decoded, field = self.decode()
        return located(field, self._diameter, decoded.photograph)

    def image(self, where: Location | None = None) -> GridImage:
        """The photograph on the grid, which is laid `where` it was before, or else afresh."""
        where = where or self.locate()
        if self._cube is not None and self._on_this_grid:
            return GridImage(self._cube.array(RGB.name), where.fov, partial(_plane, self._cube))
        try:
            rgb, placement = self.pixels(where.geometry, self._diameter)
        except ImageError:
            if self._cube is None:
                raise
            rgb = self._from_cube(self._cube)[0].photograph.rgb
            placement = placement_of(where.geometry, len(where.fov))
        return GridImage(fill_outside(placement.to_grid(rgb), where.fov), where.fov)

    def pixels(self, geometry: Mapping[str, Any], diameter: int) -> Pixels:
        """The file's own pixels, with the field at least `diameter` across if it has so many."""
        photograph = self.decoded_for(geometry, diameter).photograph
        whole = placement_of(geometry, grid_side(self._diameter))
        rgb, step = photograph.rgb, photograph.reduction
        return Pixels(rgb, whole.reduced(len(rgb), rgb.shape[1], step, photograph.origin))

    def header(self, geometry: Mapping[str, Any]) -> Row:
        """What the file says of itself."""
        if self._cube is not None and not self._tags:
            row = self._cube.row
            names = (column.name for column in PHOTOGRAPH_COLUMNS)
            return {name: row.get(f"header_{name}" if name in FACTS else name) for name in names}
        return self.decoded_for(geometry, self._diameter).photograph.metadata

    def decoded_for(self, geometry: Mapping[str, Any], diameter: int) -> Decoded:
        """The same decode as found the field, for a field that is known."""
        return self._decode(
            replace(self._source, fov=None),
            diameter,
            lambda decoded: geometry["fov_diameter"] / decoded.photograph.reduction,
        )

    def _decode(self, source: Source, diameter: int, across: Callable[[Decoded], float]) -> Decoded:
        long_side = math.ceil(min(diameter, self._diameter) * _FRAME_TO_FIELD)
        while True:
            decoded = self._decoded.get(long_side)
            if decoded is None or (source.fov and decoded.fov is None):
                decoded = self._call(read_photograph, source, long_side, self._tags)
                self._decoded[long_side] = decoded
                self.checksums.add(decoded.checksum)
            found = across(decoded)
            if decoded.photograph.reduction == 1 or found >= diameter * (1 - TOLERANCE):
                return decoded
            needed = math.ceil(max(decoded.photograph.rgb.shape) * diameter / found)
            long_side = max(long_side + 1, needed)

    def _from_cube(self, cube: Maps) -> tuple[Decoded, Field]:
        """A stand-in at the photograph's own size, so that a grid lies where it would have."""
        row, rgb = cube.row, cube.placement.to_photograph(cube.array(RGB.name))
        photograph = Photograph(rgb, row["height"], row["width"], 1, (0, 0), {})
        y, x, across = (row[f"fov_{name}"] for name in ("centre_y", "centre_x", "diameter"))
        shape = row["fov_fit"], row.get("fov_aspect", 1.0), row.get("fov_count", 1)
        field = Field(cube.fov_on_photograph, y, x, across, *shape)
        label = cube.array("label").astype(np.uint8) if cube.has("label") else None
        marked = None if label is None else cube.placement.to_photograph(label) >= 128
        self.checksums.add(row["checksum"])
        return Decoded(photograph, row["checksum"], field.mask, marked), field


def located(field: Field, diameter: int, photograph: Photograph | None = None) -> Location:
    """The grid for a field. One that was found on a reduced `photograph` is restated in full."""
    placement = whole = place(field, diameter)
    step, (y, x) = (photograph.reduction, photograph.origin) if photograph else (1, (0, 0))
    if photograph is not None:
        whole = placement.unreduced(photograph.height, photograph.width, step, (y, x))
    geometry = {
        "height": whole.height,
        "width": whole.width,
        "fov_centre_y": (float(field.centre_y) + 0.5) * step + y - 0.5,
        "fov_centre_x": (float(field.centre_x) + 0.5) * step + x - 0.5,
        "fov_diameter": float(field.diameter) * step,
        "grid_top": whole.top,
        "grid_left": whole.left,
        "grid_size": whole.size,
        **field.row(),
    }
    return Location(geometry, placement.region_to_grid(field.mask))


def _plane(cube: Maps, name: str, sigma: float) -> Floats | None:
    scales = cube.store.info.settings.scales
    return cube.array(name)[scales.index(sigma)] if sigma in scales else None
