"""PNG: libpng reads it, and this writes it with text that says who wrote it.

Deflating is nearly all the cost of an export. With ISA-L a picture is written over four times
faster than by libpng, libspng or OpenCV, so the few chunks around the pixels are made here.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
from isal import isal_zlib

from retina_dask.basics.arrays import Bytes
from retina_dask.decoding.exif import read_exif
from retina_dask.decoding.formats import HEAD_BYTES
from retina_dask.decoding.stored import Stored, Wanted

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2
# The filter that stores each row as its difference from the row above.
_UP = 2


def read_size(file: IO[bytes]) -> tuple[int, int]:
    kind, width, height = struct.unpack(">12x4s2I", file.read(24))
    if kind != b"IHDR":
        raise ValueError("it has no header")
    return height, width


def decode(data: bytes, wanted: Wanted) -> Stored:
    import imagecodecs

    pixels = imagecodecs.png_decode(data)
    exif = next((bytes(body) for kind, body in _chunks(data) if kind == b"eXIf"), None)
    return Stored(pixels, pixels.shape[:2], 1, *read_exif(exif))


def encode_png(pixels: Bytes, text: Mapping[str, str]) -> bytes:
    """An (h, w) grey or (h, w, 3) colour picture, with Latin-1 `text` before its pixels."""
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">2I5B", width, height, 8, _GREY if pixels.ndim == 2 else _RGB, 0, 0, 0)
    chunks = [
        (b"IHDR", header),
        *((b"tEXt", f"{key}\0{value}".encode("latin-1")) for key, value in text.items()),
        (b"IDAT", isal_zlib.compress(filtered.data, 1)),
        (b"IEND", b""),
    ]
    return b"".join([_SIGNATURE, *(part for chunk in chunks for part in _framed(*chunk))])


def png_text(head: bytes) -> dict[str, str]:
    """The text that lies whole in the first bytes of a file; none unless it is a PNG."""
    texts = (str(body, "latin-1") for kind, body in _chunks(head) if kind == b"tEXt")
    return dict(text.partition("\0")[::2] for text in texts)


def exported_kind(head: bytes) -> str | None:
    """The kind of picture, such as `masks`, if `export` wrote the file that starts so."""
    program, _, kind = png_text(head[:HEAD_BYTES]).get("Software", "").partition(" ")
    return kind if program == "retina-dask" else None


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    end = len(_SIGNATURE) if data.startswith(_SIGNATURE) else len(data)
    while end + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, end)
        start, end = end + 8, end + 12 + length
        if end <= len(data):
            yield kind, memoryview(data)[start : start + length]


def _framed(kind: bytes, body: bytes) -> tuple[bytes, ...]:
    check = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return len(body).to_bytes(4), kind, body, check.to_bytes(4)
