"""TIFF. Pillow reads palettes and colours that need converting, and tifffile the rest."""

import io
from typing import IO

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError
from retina_dask.decoding import raster
from retina_dask.decoding.exif import camera
from retina_dask.decoding.formats import raw_file
from retina_dask.decoding.stored import Stored, Wanted
from retina_dask.imaging.pixels import as_rgb

# Tags that only raw files have: DNGVersion, and Canon's and Sony's own.
_RAW_TAGS = (50706, 50648, 50740)
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)


def read_size(file: IO[bytes]) -> tuple[int, int]:
    page = _picture(TiffFile(file, name="image"))
    return page.imagelength, page.imagewidth


def decode(data: bytes, wanted: Wanted) -> Stored:
    file = TiffFile(io.BytesIO(data))
    page = _picture(file)
    if max(np.add(page.dataoffsets, page.databytecounts)) > len(data):
        raise ValueError("its pixels are cut short")
    metadata = camera(page.tags.valueof("Make"), page.tags.valueof("Model"))
    # ImageJ keeps each colour of a 16-bit photograph as a page.
    layout = file.imagej_metadata or {}
    if layout.get("channels") == layout.get("images") == 3:
        pixels = np.dstack(list(file.asarray(maxworkers=1)))
    elif page.photometric not in _PLAIN:
        image = raster.open_header(io.BytesIO(data))
        image.seek(page.index)
        pixels = raster.pixels_of(image)  # Already turned.
        return Stored(pixels, pixels.shape[:2], metadata=metadata)
    else:
        pixels = _pixels(page, data)
    return Stored(pixels, pixels.shape[:2], 1, page.tags.valueof("Orientation", 1), metadata)


def _picture(file: TiffFile) -> TiffPage:
    """The first page that is not a preview of another."""
    first = file.pages.first
    if any(tag in first.tags for tag in _RAW_TAGS) or any(
        page.photometric in _SENSOR_DATA for page in (first, *(first.pages or ()))
    ):
        raise raw_file()
    pages = (page.aspage() for page in file.pages)
    page = next((page for page in pages if not page.is_reduced), first)
    if page.imagedepth > 1 or page.samplesperpixel > 5:
        raise ImageError("unsupported format: a TIFF volume or spectrum; save one picture")
    return page


def _pixels(page: TiffPage, data: bytes) -> Array:
    if page.compression not in TIFF.DECOMPRESSORS:
        raise ImageError(
            f"unsupported format: TIFF with compression {page.compression}; save it with LZW"
        )
    # One call to libtiff is quicker than one for each strip.
    everyday = page.dtype == np.uint8 and page.axes in ("YX", "YXS") and page.bitspersample == 8
    if everyday and page.compression in (COMPRESSION.LZW, COMPRESSION.PACKBITS):
        pixels = imagecodecs.tiff_decode(data, page.index)
    else:
        pixels = page.asarray(maxworkers=1)
    if page.axes == "SYX":
        pixels = np.moveaxis(pixels, 0, 2)
    if page.bitspersample in (2, 4):
        pixels = pixels * np.uint8(255 // (2**page.bitspersample - 1))
    return ~as_rgb(pixels) if page.photometric == PHOTOMETRIC.MINISWHITE else pixels
