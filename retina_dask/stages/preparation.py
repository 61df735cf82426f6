"""From a row's files, or its place in a cube, to the working grid."""

import math
from dataclasses import dataclass, replace

from retina_dask.basics.columns import Row
from retina_dask.decoding.photographs import Photograph
from retina_dask.decoding.sources import Decoded, Source, read_photograph
from retina_dask.imaging.fov import field_from_mask, find_field
from retina_dask.imaging.grid import TOLERANCE, Field, GridImage, place, to_grid
from retina_dask.imaging.placement import Placement
from retina_dask.imaging.quality import assess
from retina_dask.parallel.guard import Caller

# A frame is seldom less than this much longer than its field is wide.
_FRAME_TO_FIELD = 1.1


@dataclass(frozen=True)
class Prepared:
    """An image on the grid, with its geometry, quality and checksum as a row."""

    image: GridImage
    row: Row
    decoded: Decoded
    placement: Placement


def decode(
    source: Source, diameter: int, call: Caller, dicom_tags: tuple[str, ...] = ()
) -> tuple[Decoded, Field]:
    """Decode as few pixels as leave the field `diameter` across, and find that field."""
    long_side = math.ceil(diameter * _FRAME_TO_FIELD)
    while True:
        decoded: Decoded = call(read_photograph, source, long_side, dicom_tags)
        rgb = decoded.photograph.rgb
        field = find_field(rgb) if decoded.fov is None else field_from_mask(decoded.fov)
        if decoded.photograph.reduction == 1 or field.diameter >= diameter * (1 - TOLERANCE):
            return decoded, field
        long_side = max(long_side + 1, math.ceil(max(rgb.shape) * diameter / field.diameter))


def prepare(
    source: Source, diameter: int, call: Caller, dicom_tags: tuple[str, ...] = ()
) -> Prepared:
    """Bring a photograph to the working grid and describe it."""
    decoded, field = decode(source, diameter, call, dicom_tags)
    photograph = decoded.photograph
    placement = place(field, diameter)
    image = to_grid(photograph.rgb, field, placement)
    row = geometry(*_at_full_size(field, placement, photograph)) | assess(image, field)
    row |= photograph.metadata | source.given | {"checksum": decoded.checksum}
    return Prepared(image, row, decoded, placement)


def geometry(field: Field, placement: Placement) -> Row:
    """The columns that say where the field and the grid lie on the photograph."""
    return {
        "height": placement.height,
        "width": placement.width,
        "fov_centre_y": float(field.centre_y),
        "fov_centre_x": float(field.centre_x),
        "fov_diameter": float(field.diameter),
        "grid_top": placement.top,
        "grid_left": placement.left,
        "grid_size": placement.size,
    }


def _at_full_size(
    field: Field, placement: Placement, photograph: Photograph
) -> tuple[Field, Placement]:
    """Restate a circle and a square found on a reduced decode in the photograph's own pixels."""
    step, (y, x) = photograph.reduction, photograph.origin
    circle = replace(
        field,
        centre_y=(field.centre_y + 0.5) * step + y - 0.5,
        centre_x=(field.centre_x + 0.5) * step + x - 0.5,
        diameter=field.diameter * step,
    )
    top, left, size = placement.top * step + y, placement.left * step + x, placement.size * step
    return circle, Placement(photograph.height, photograph.width, top, left, size, placement.side)
