"""Writing PNG files that say who wrote them.

Deflating is nearly all the cost of an export, and ISA-L does it about five times faster than the
zlib inside Pillow and OpenCV, so the few chunks around the pixels are written here.
"""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib

from retina_dask.basics.arrays import Bytes

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33
_GREY, _RGB = 0, 2
# The filter that stores each row as its difference from the row above.
_UP = 2


def encode_png(pixels: Bytes, software: str) -> bytes:
    """An (h, w) grey or (h, w, 3) colour picture, with `software` as its Software text."""
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">2I5B", width, height, 8, _GREY if pixels.ndim == 2 else _RGB, 0, 0, 0)
    body = _chunk(b"IDAT", isal_zlib.compress(filtered.data, 1))
    return b"".join([_SIGNATURE, _chunk(b"IHDR", header), _stamp(software), body, _chunk(b"IEND")])


def written_by(path: Path, software: str) -> bool:
    """Whether `path` is a file that `encode_png` made with this `software`."""
    if not path.is_file():
        return False
    stamp = _stamp(software)
    with path.open("rb") as file:
        return file.read(_HEADER_END + len(stamp))[_HEADER_END:] == stamp


def _stamp(software: str) -> bytes:
    return _chunk(b"tEXt", b"Software\0" + software.encode("latin-1"))


def _chunk(kind: bytes, data: bytes = b"") -> bytes:
    check = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", check)])
