"""JPEG, decoded with libjpeg's warnings heard: Pillow fills what is lost with grey, in silence."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import simplejpeg

from retina_dask.basics.arrays import Array
from retina_dask.decoding import raster
from retina_dask.decoding.exif import read_exif
from retina_dask.decoding.stored import Stored, Wanted

# The warnings that mean lost picture data. A few spare bytes are a camera's padding.
_DATA_LOST = re.compile(
    r"premature end|bad \w+ code|found marker|\d{3} extraneous bytes before marker 0xd[0-79]",
    re.IGNORECASE,
)
_JFIF, _EXIF, _ADOBE, _SCAN, _END = 0xE0, 0xE1, 0xEE, 0xDA, b"\xff\xd9"
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE, _LOSSLESS = (0xC2, 0xCA), (0xC3, 0xCB)
_MARKER = re.compile(rb"\xff([^\x00\xff])(..)", re.DOTALL)
# Adobe's segment, but for the last byte: 0 if the channels are RGB, and 1 if they are YCbCr.
_ADOBE_START = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"


class _Frame(NamedTuple):
    kind: int
    bits: int
    height: int
    width: int
    channels: int


def read_size(file: IO[bytes]) -> tuple[int, int]:
    frame = _frame(file.read(2**25))
    return frame.height, frame.width


def decode(data: bytes, wanted: Wanted) -> Stored:
    frame = _frame(data)
    size = frame.height, frame.width
    blocks = (data[at] for marker, at in _segments(data) if marker == _EXIF)
    exif = read_exif(next((block[4:] for block in blocks if block[4:8] == b"Exif"), None))
    if not is_ordinary(data):
        return Stored(decode_medical(data), size, 1, *exif)
    enough = wanted.long_side if wanted.long_side and min(size) >= 64 else math.inf
    reduction = max((step for step in (2, 4, 8) if max(size) >= step * enough), default=1)
    try:
        pixels = _pixels(data, frame, reduction)
    except ValueError:
        if frame.kind in _PROGRESSIVE and not data.endswith(_END):
            raise  # It may have been cut between two scans, which no decoder can tell.
        pixels = _pixels(_neatly_ended(data), frame, reduction)
    return Stored(pixels, size, reduction, *exif)


def is_ordinary(data: bytes) -> bool:
    """Whether a stream is lossy with 8 bits, as all but some medical ones are."""
    frame = _frame(data)
    return frame.bits == 8 and frame.kind not in _LOSSLESS


def decode_medical(data: bytes, space: str | None = None) -> Array:
    """A lossless or 12-bit stream. With `space` "RGB", its channels are left as they are."""
    import imagecodecs

    if not data.rstrip(b"\0\xff").endswith(_END):  # libjpeg would make up the rest.
        raise ValueError("its pixels are cut short")
    return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)


def says_ycbcr(data: bytes) -> bool | None:
    """Whether the channels are YCbCr, by the stream's own word; None if it has none."""
    said = {marker: data[at] for marker, at in _segments(data)}
    return True if _JFIF in said else bool(said[_ADOBE][-1]) if _ADOBE in said else None


def labelled(data: bytes, ycbcr: bool) -> bytes:
    """The stream, made to say that its channels are YCbCr, or else RGB."""
    segments = list(_segments(data))
    kept = [data[at] for marker, at in segments if marker not in (_JFIF, _ADOBE)]
    return b"".join([data[:2], _ADOBE_START, bytes([ycbcr]), *kept, data[segments[-1][1].stop :]])


def _segments(data: bytes) -> Iterator[tuple[int, slice]]:
    """The kind and place of each segment, up to the start of the first scan."""
    position, marker = 2, 0
    while marker != _SCAN and (found := _MARKER.search(data, position)):
        marker, position = found[1][0], found.start(2) + int.from_bytes(found[2])
        yield marker, slice(found.start(), position)


def _frame(data: bytes) -> _Frame:
    for marker, at in _segments(data):
        if marker in _FRAMES and len(head := data[at]) >= 10:
            height, width = int.from_bytes(head[5:7]), int.from_bytes(head[7:9])
            return _Frame(marker, head[4], height, width, head[9])
    raise ValueError("its header is cut short")


def _neatly_ended(data: bytes) -> bytes:
    """Without padding, and with an end marker. A scan that is short of data stays so."""
    end = data.rfind(_END, list(_segments(data))[-1][1].stop)
    body = data[:end] if end > 0 else data
    # The last few zeros may belong to the picture.
    return body[: len(body.rstrip(b"\0")) + 4] + _END


def _pixels(data: bytes, frame: _Frame, reduction: int) -> Array:
    height, width = (math.ceil(side / reduction) for side in (frame.height, frame.width))
    try:
        pixels: Array = simplejpeg.decode_jpeg(
            data, min_height=height * (reduction > 1), min_width=width * (reduction > 1)
        )
        if frame.channels != 4:
            return pixels
    except ValueError as error:
        if _DATA_LOST.search(str(error)):
            raise
    # CMYK, unusual subsampling or a harmless warning.
    image = raster.open_header(io.BytesIO(data))
    image.draft(None, (frame.width // reduction, frame.height // reduction))
    return raster.pixels_of(image)
