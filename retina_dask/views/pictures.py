"""A store's images as pictures on the working grid."""

import base64
import io
import operator

import numpy as np
from PIL import Image

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.imaging.overlay import overlay
from retina_dask.stages.case import Case
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store

# Right, missed and invented vessel, told apart without colour vision too.
ERROR_COLOURS = {"Both": (255, 255, 255), "Label only": (255, 140, 0), "Result only": (0, 150, 255)}
FIELD_GREY = 56


def cases_at(store: Store, numbers: list[int]) -> list[Case]:
    """A few finished rows, with their maps and photographs."""
    records = store.table.records_at(numbers, store.table.stored_schema.names)
    return [Case(store, record, operator.call) for record in records]


def masked_photograph(case: Case) -> Bytes:
    """The photograph, black outside its field, where cameras print names."""
    return case.image.rgb * case.fov[..., None]


def blank_field(fov: Mask) -> Bytes:
    """What stands in for a photograph that is out of reach."""
    return np.repeat(fov[..., None] * np.uint8(FIELD_GREY), 3, axis=2)


def on_grid(maps: Maps, rgb: Bytes) -> Bytes:
    """`rgb` with a row's vessels, landmarks and zones drawn on it."""
    return overlay(rgb, maps.vessels, Landmarks.of_row(maps.row).on_grid(maps.placement))


def error_map(mask: Mask, label: Mask, fov: Mask) -> Bytes:
    """Where a result and a label agree and differ, in `ERROR_COLOURS`."""
    picture = blank_field(fov)
    parts = (mask & label, ~mask & label, mask & ~label)
    for part, colour in zip(parts, ERROR_COLOURS.values(), strict=True):
        picture[part & fov] = colour
    return picture


def embedded(picture: Bytes, kind: str = "jpeg") -> str:
    """A picture as a `data:` URL."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind, quality=85, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
