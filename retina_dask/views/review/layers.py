"""The page's pictures. A photograph is always encoded afresh, so that no header leaves with it.

What draws is imported when first needed: plain photographs come sooner without Numba.
"""

import io

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.errors import ImageError, Unavailable, UsageError
from retina_dask.decoding.sources import Source, read_photograph
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.placement import Placement
from retina_dask.parallel.guard import Guard
from retina_dask.store.columns import OK
from retina_dask.store.maps import Maps

THUMBNAIL = 320
# Browsers give up on pictures much larger.
_LARGEST = 8192
_GUARD = Guard()


def photograph(maps: Maps) -> bytes:
    """A JPEG of the file's own size."""
    return _jpeg(_pixels(maps, _LARGEST), 94)


def thumbnail(maps: Maps, drawn: bool) -> bytes:
    """A small JPEG of the whole frame or, with no photograph in reach, of the stored vessels."""
    has_maps = maps.record.status == OK
    try:
        rgb = _pixels(maps, THUMBNAIL * (2 if drawn else 1))
    except (ImageError, Unavailable, UsageError):
        if not has_maps:
            raise
        from retina_dask.views.pictures import blank_field, on_grid

        rgb = on_grid(maps, blank_field(maps.fov))
    else:
        if drawn and has_maps:
            from retina_dask.imaging.overlay import overlay

            rgb = overlay(rgb, _vessels_on(maps, *rgb.shape[:2]))
    return _jpeg(_fitted(rgb, THUMBNAIL), 85)


def layer(maps: Maps, name: str) -> bytes:
    """A transparent PNG of the photograph's size: the `field`, the `vessels` or their `kinds`."""
    from retina_dask.imaging.overlay import VESSEL_COLOURS
    from retina_dask.views.pictures import FIELD_GREY

    if name == "field":
        return _png(maps.fov_on_photograph.view(np.uint8), [FIELD_GREY] * 3)
    if name == "vessels":
        return _png(maps.mask_on_photograph.view(np.uint8), VESSEL_COLOURS[:1])
    mask, artery, vein = (plane.view(np.uint8) for plane in maps.on_photograph)
    return _png(mask * (1 + artery + 2 * vein), VESSEL_COLOURS)


def _pixels(maps: Maps, longest: int) -> Bytes:
    if maps.store.info.kind == "measure":
        raise UsageError("this store was made from masks, and has no photographs")
    decoded = _GUARD(read_photograph, Source(maps.record.path), longest)
    if maps.record.checksum not in (None, decoded.checksum):
        raise ImageError("file has changed: it is not the photograph that was measured")
    return _fitted(decoded.photograph.rgb, longest)


def _fitted(rgb: Bytes, longest: int) -> Array:
    factor = longest / max(rgb.shape[:2])
    if factor >= 1:
        return rgb
    size = [max(1, round(factor * side)) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def _vessels_on(maps: Maps, height: int, width: int) -> Vessels:
    """The vessels on a smaller copy of the photograph."""
    whole = maps.placement
    square = (round(one * height / whole.height) for one in (whole.top, whole.left, whole.size))
    top, left, size = square
    small = Placement(height, width, top, left, size, whole.side)
    mask = small.to_photograph(maps.vessels.mask * np.uint8(255)) >= 96
    return maps.vessels.on_photograph(small, mask)


def _jpeg(rgb: Bytes, quality: int) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, fastdct=True)


def _png(codes: Array, colours: object) -> bytes:
    """Code 0 is clear, and each further code has its colour."""
    picture, file = Image.fromarray(codes), io.BytesIO()
    picture.putpalette([0, 0, 0, *np.ravel(np.array(colours)).tolist()])
    picture.save(file, "png", transparency=0, compress_level=1)
    return file.getvalue()
