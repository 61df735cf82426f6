"""From files to pixels."""

import gzip
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from retina_dask.arrays import Bytes, Mask
from retina_dask.columns import Row
from retina_dask.errors import ImageError
from retina_dask.io.photograph_columns import PHOTOGRAPH_COLUMNS
from retina_dask.io.urls import filesystem


@dataclass(frozen=True)
class Photograph:
    """Decoded pixels. `height` and `width` are the photograph's own, as a viewer shows it."""

    rgb: Bytes
    height: int
    width: int
    reduction: int
    origin: tuple[int, int]
    metadata: Row


def read_bytes(url: str) -> bytes:
    """The content of a file."""
    fs, path = filesystem(url)
    return bytes(fs.cat_file(path))


def decode_photograph(
    data: bytes, long_side: int | None = None, dicom_tags: Sequence[str] = ()
) -> Photograph:
    """Decode a photograph."""
    try:
        image = Image.open(io.BytesIO(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data))
        width, height = image.size
        reduction = max(
            r for r in (1, 2, 4, 8) if r == 1 or max(image.size) >= r * (long_side or 1e9)
        )
        if image.format != "JPEG" or image.getexif().get(274, 1) != 1:
            reduction = 1
        if reduction > 1:
            image.draft("RGB", (width // reduction, height // reduction))
        rgb = np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except Exception as error:
        raise ImageError(f"damaged file: {error}") from error
    if reduction == 1:
        height, width = rgb.shape[:2]
    metadata: Row = dict.fromkeys(column.name for column in PHOTOGRAPH_COLUMNS)
    return Photograph(rgb, height, width, reduction, (0, 0), metadata)


def decode_mask(data: bytes) -> Mask:
    """Decode a label or a FOV mask."""
    grey = decode_photograph(data).rgb[..., 0]
    return grey > grey.max() // 2


def load_mask(url: str, shape: tuple[int, int], photograph_url: str) -> Mask:
    """The mask of a photograph of `shape`."""
    mask = decode_mask(read_bytes(url))
    if mask.shape != tuple(shape):
        raise ImageError(f"mask of the wrong size: {url} does not match {photograph_url}")
    return mask
