"""Ordinary image files to arrays: headers and most formats by Pillow, the rest by specialists."""

import io
import math
import re
import struct
from typing import IO

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError
from retina_dask.decoding.formats import MAX_PIXELS, check_pixels, too_many_pixels

# libjpeg's warnings that mean lost picture data. A few spare bytes are a camera's padding.
_DATA_LOST = re.compile(r"premature end|bad \w+ code|found marker|\d{3} extraneous", re.IGNORECASE)
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
_NO_TURN = (False, False, False)
# For each EXIF orientation: whether to transpose, then whether to flip the rows and the columns.
_TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def open_header(file: IO[bytes], file_format: str) -> Image.Image:
    """Parse a file's header, and refuse it if it is too large. No pixel is decoded."""
    Image.preinit()
    if file_format not in Image.OPEN:
        Image.init()
    if file_format not in Image.OPEN:
        raise ImageError(f"unsupported format: {file_format}; convert it to PNG, TIFF or JPEG")
    try:
        image = Image.open(file, formats=[file_format])
    except Image.DecompressionBombError as error:
        raise too_many_pixels(f"far over {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError("its header is cut short or of a kind that cannot be read") from error
    check_pixels(image.height, image.width)
    return image


def choose_reduction(image: Image.Image, long_side: int | None) -> int:
    """The largest factor by which a JPEG decodes smaller and still has `long_side` pixels."""
    if long_side is None or image.format not in ("JPEG", "MPO") or min(image.size) < 64:
        return 1
    return max((step for step in (2, 4, 8) if max(image.size) >= step * long_side), default=1)


def stored_pixels(image: Image.Image, data: bytes, reduction: int = 1) -> Array:
    """The pixels of an opened file at their full depth: grey or RGB, with any alpha channel."""
    if image.format in ("JPEG", "MPO"):
        pixels = _checked_jpeg(image, data, reduction)
        if pixels is not None:
            return pixels
        image.draft(None, (image.width // reduction, image.height // reduction))
    elif _has_deep_colour(image, data):
        return _deep_colour(image, data)
    if image.mode not in _PLAIN_MODES:
        plain = "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
        image = image.convert(plain)
    return np.array(image)


def upright(
    pixels: Array, image: Image.Image, size: tuple[int, int], reduction: int
) -> tuple[Array, tuple[int, int], tuple[int, int]]:
    """Turn pixels as a viewer does. Also gives the full (height, width) and the pixels' origin."""
    # A TIFF has been turned as it was decoded.
    transpose, flip_y, flip_x = turn = _NO_TURN if image.format == "TIFF" else _turn_of(image)
    pixels = _turned(pixels, *turn)
    height, width = pixels.shape[:2] if reduction == 1 else size[::-1] if transpose else size
    origin = (
        (height - pixels.shape[0] * reduction) * flip_y,
        (width - pixels.shape[1] * reduction) * flip_x,
    )
    return pixels, (height, width), origin


def exif_of(image: Image.Image) -> Image.Exif:
    """The EXIF tags; none if they are broken, since a viewer still shows such a photograph."""
    try:
        return image.getexif()
    except (SyntaxError, struct.error):
        return Image.Exif()


def _turn_of(image: Image.Image) -> tuple[bool, bool, bool]:
    return _TURNS.get(exif_of(image).get(ExifTags.Base.Orientation, 1), _NO_TURN)


def _turned(pixels: Array, transpose: bool, flip_y: bool, flip_x: bool) -> Array:
    if transpose:
        pixels = cv2.transpose(pixels)
    if flip_y or flip_x:
        pixels = cv2.flip(pixels, -1 if flip_y and flip_x else int(flip_x))
    return pixels


def _checked_jpeg(image: Image.Image, data: bytes, reduction: int) -> Array | None:
    """Decode with libjpeg's warnings heard: Pillow fills what is lost with grey and says nothing.

    None for a sound file that is left to Pillow, such as a CMYK or a lossless one.
    """
    height, width = (math.ceil(side / reduction) for side in (image.height, image.width))
    try:
        pixels: Array = simplejpeg.decode_jpeg(
            data, min_height=height * (reduction > 1), min_width=width * (reduction > 1)
        )
    except ValueError as error:
        if _DATA_LOST.search(str(error)):
            raise
        return None
    return None if image.mode == "CMYK" else pixels


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    """Whether colours have over 8 bits. Pillow would keep the top byte: 4 bits of 12 held in 16."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return data[24] == 16
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8)
    if image.format == "JPEG2000":
        return data[data.index(b"\xff\x4f\xff\x51") + 42] & 0x7F >= 8
    if image.format == "PPM":
        return int(re.sub(rb"#.*", b"", data[:4096]).split()[3]) > 255
    return False


def _deep_colour(image: Image.Image, data: bytes) -> Array:
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        import tifffile  # OpenCV reads separate planes as if they were interleaved.

        return _turned(np.dstack(list(tifffile.imread(io.BytesIO(data), key=0))), *_turn_of(image))
    # OpenCV would print a line for each private tag of each file.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels are cut short or corrupt")
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB)
