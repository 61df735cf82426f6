"""What `segment`, `measure` and `cube` each do to one image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.columns import Row
from retina_dask.decoding.sources import Source, read_vessel_mask
from retina_dask.imaging.fov import field_from_mask
from retina_dask.imaging.grid import Field, GridImage, place, to_grid
from retina_dask.imaging.levels import first_vessel_level, to_levels
from retina_dask.imaging.vessel_field import field_around
from retina_dask.methods.model import Model
from retina_dask.parallel.guard import Caller
from retina_dask.stages.preparation import geometry, prepare
from retina_dask.store.reader import Store, StoreSettings
from retina_dask.store.schema import (
    FOV,
    LABEL,
    MASK,
    PROBABILITY,
    RGB,
    Variable,
    placement_of,
    scale_variable,
)


@dataclass(frozen=True)
class Segmentation:
    """Decode, features, vote and measurements, fused in one task."""

    model: Model
    settings: StoreSettings

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (PROBABILITY, MASK, FOV) if self.settings.probabilities else (MASK, FOV)

    def __call__(self, source: Source, call: Caller) -> tuple[Row, Mapping[str, Array]]:
        image, row = on_grid(source, self.model.diameter, call, self.settings.dicom_tags)
        levels = to_levels(self.model.predict_grid(image, exact=self.settings.exact))
        mask = levels >= first_vessel_level(self.model.threshold)
        measured = _measure(mask, image.fov, row) if self.settings.measures else {}
        maps = {"probability": levels, "mask": mask.view("u1"), "fov": image.fov.view("u1")}
        return row | measured, maps


@dataclass(frozen=True)
class Measurement:
    """A vessel mask made elsewhere, brought to the working grid and measured."""

    diameter: int
    variables: tuple[Variable, ...] = (PROBABILITY, MASK, FOV)

    def __call__(self, source: Source, call: Caller) -> tuple[Row, Mapping[str, Array]]:
        vessels, supplied, checksum = call(read_vessel_mask, source)
        field = field_around(vessels) if supplied is None else field_from_mask(supplied)
        placement = place(field, self.diameter)
        fov = placement.mask_to_grid(field.mask) >= 128
        # Measured as shares of each pixel, so that resampling moves no edge.
        share = placement.mask_to_grid(vessels) * fov
        row = geometry(field, placement) | source.given | {"checksum": checksum}
        row["quality_flags"] = "fov_estimated" if supplied is None else None
        maps = {"probability": share, "mask": (share >= 128).view("u1"), "fov": fov.view("u1")}
        return row | _measure(share, fov, row), maps


@dataclass(frozen=True)
class ScaleSpace:
    """A photograph on the working grid, with its green channel's scale space."""

    diameter: int
    scales: tuple[float, ...]

    @property
    def variables(self) -> tuple[Variable, ...]:
        from retina_dask.features.scale_space import PLANES

        return (RGB, FOV, LABEL, *(scale_variable(*plane) for plane in PLANES.items()))

    def __call__(self, source: Source, call: Caller) -> tuple[Row, Mapping[str, Array]]:
        prepared = prepare(source, self.diameter, call)
        maps = self.of_image(prepared.image)
        if prepared.decoded.label is not None:
            maps["label"] = prepared.placement.mask_to_grid(prepared.decoded.label)
        return prepared.row, maps

    def of_image(self, image: GridImage) -> dict[str, Array]:
        from retina_dask.features.scale_space import PLANES, scale_planes

        planes = scale_planes(image.rgb[..., 1].astype(np.float32), self.scales)
        maps = {
            "rgb": image.rgb,
            "fov": image.fov.view("u1"),
            "label": np.zeros_like(image.fov, "u1"),
        }
        return maps | dict(zip(PLANES, planes, strict=True))


def on_grid(
    source: Source, diameter: int, call: Caller, dicom_tags: tuple[str, ...] = ()
) -> tuple[GridImage, Row]:
    """An image on the working grid with its row so far, from its cube or else from its file."""
    if source.in_cube is None:
        prepared = prepare(source, diameter, call, dicom_tags)
        return prepared.image, prepared.row
    url, row = source.in_cube
    cube = Store.open(url)
    rgb, fov = cube.read_map("rgb", row), cube.read_map("fov", row)
    if cube.info.settings.diameter == diameter:
        return GridImage(rgb, fov > 0), row
    # By way of the photograph's own pixels, so that the grid lies where it would have.
    back = placement_of(row, cube.info.side).to_photograph
    circle = (cast(float, row[f"fov_{name}"]) for name in ("centre_y", "centre_x", "diameter"))
    field = Field(back(fov * np.uint8(255)) >= 128, *circle)
    placement = place(field, diameter)
    return to_grid(back(rgb), field, placement), row | geometry(field, placement)


def grid_units(row: Mapping[str, Any], side: int) -> tuple[float, float | None]:
    """The FOV's diameter in grid pixels, and a grid pixel's size in micrometres if known."""
    stretch = row["grid_size"] / side
    spacing = row.get("pixel_spacing_um")
    return row["fov_diameter"] / stretch, spacing * stretch if spacing else None


def _measure(mask: Array, fov: Mask, row: Row) -> Row:
    from retina_dask.measures.summary import measure_mask

    return measure_mask(mask, fov, *grid_units(row, len(mask)))
