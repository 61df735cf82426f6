"""The formats that Pillow reads whole: GIF, BMP, WebP and AVIF. Others use it for their headers."""

import io
from typing import IO

import numpy as np
from PIL import Image

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError
from retina_dask.decoding.exif import read_exif
from retina_dask.decoding.formats import HEAD_BYTES, MAX_PIXELS, format_of, too_many_pixels
from retina_dask.decoding.stored import Stored, Wanted

_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}


def read_size(file: IO[bytes]) -> tuple[int, int]:
    return open_header(file).size[::-1]


def decode(data: bytes, wanted: Wanted) -> Stored:
    image = open_header(io.BytesIO(data))
    return Stored(pixels_of(image), image.size[::-1], 1, *read_exif(image.info.get("exif")))


def open_header(file: IO[bytes]) -> Image.Image:
    """Parse a header with the one plugin for its format: some of the others run programs."""
    file_format = format_of(file.read(HEAD_BYTES))
    Image.preinit()
    if file_format not in Image.OPEN:
        Image.init()
    if file_format is None or file_format not in Image.OPEN:
        raise ImageError(f"unsupported format: {file_format}; convert it to PNG, TIFF or JPEG")
    try:
        return Image.open(file, formats=[file_format])
    except Image.DecompressionBombError as error:
        raise too_many_pixels(f"far over {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError("its header is cut short or of a kind that cannot be read") from error


def pixels_of(image: Image.Image) -> Array:
    """Grey or RGB pixels, with any alpha channel."""
    if image.mode not in _PLAIN_MODES:
        plain = "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
        image = image.convert(plain)
    return np.array(image)
