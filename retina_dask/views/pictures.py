"""A store's images as pictures on the working grid."""

import base64
import io

import numpy as np
from PIL import Image

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.decoding.sources import checksum
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Record

# Right, missed and invented vessel, told apart without colour vision too.
ERROR_COLOURS = {"Both": (255, 255, 255), "Label only": (255, 140, 0), "Result only": (0, 150, 255)}
_FIELD_GREY = 38
_LARGEST_SIDE = 640


def stored_masks(store: Store, row: Record) -> tuple[Mask, Mask]:
    """An `ok` image's vessels and field of view."""
    maps = Maps(store, row)
    return maps.vessels.mask, maps.fov


def photograph_on_grid(store: Store, row: Record, fov: Mask) -> Bytes:
    """The photograph of an `ok` row, black outside its field, where cameras print names."""
    try:
        data = read_bytes(row.path)
    except (OSError, UsageError) as error:
        raise ImageError("the photograph cannot be read where it was") from error
    if checksum(data) != row.checksum:
        raise ImageError("the photograph has changed since it was segmented")
    rgb = Maps(store, row).placement.to_grid(decode_photograph(data).rgb)
    return rgb * fov[..., None]


def error_map(mask: Mask, label: Mask, fov: Mask) -> Bytes:
    """Where a result and a label agree and differ, in `ERROR_COLOURS`."""
    picture = np.repeat(fov[..., None] * np.uint8(_FIELD_GREY), 3, axis=2)
    parts = (mask & label, ~mask & label, mask & ~label)
    for part, colour in zip(parts, ERROR_COLOURS.values(), strict=True):
        picture[part & fov] = colour
    return picture


def embedded(picture: Bytes, kind: str = "jpeg") -> str:
    """A picture as a `data:` URL."""
    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    image.save(file, kind, quality=85, subsampling=0)
    return data_url(file.getvalue(), kind)


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
