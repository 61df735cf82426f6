"""From files to pixels. A file's content decides how it is read, never its name."""

import gzip
import io
import logging
import os
import stat
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import IO, TypeVar, cast

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError, passing_trouble
from retina_dask.basics.urls import filesystem, is_url, local_path
from retina_dask.decoding.columns import PHOTOGRAPH_COLUMNS
from retina_dask.decoding.formats import (
    GZIP,
    HEAD_BYTES,
    MAX_FILE_BYTES,
    check_pixels,
    format_of,
    raw_file,
)
from retina_dask.decoding.png import exported_kind
from retina_dask.decoding.stored import Format, Stored, Wanted
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.masks import as_drawing, as_mask, as_vessels
from retina_dask.imaging.pixels import as_rgb

R = TypeVar("R")

# With no handler, each harmless oddity of each file would be printed.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

_OWN_MODULES = {"DICOM", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF"}
# A larger file has its header checked before the rest is read.
_SMALL_FILE_BYTES = 32_000_000
# The most that a pixel takes in any uncompressed format.
_PIXEL_BYTES = 16


@dataclass(frozen=True)
class Photograph:
    """Decoded pixels. `height` and `width` are the photograph's own, as a viewer shows it.

    An edge at `c` in `rgb` lies at `c * reduction + origin` in the photograph; origin is (y, x).
    """

    rgb: Bytes
    height: int
    width: int
    reduction: int
    origin: tuple[int, int]
    metadata: Row


def read_bytes(url: str) -> bytes:
    """The content of a local or remote file. OSError passes, since a second try may succeed."""
    if not url or "\0" in url:
        raise ImageError("file not found: its path is empty or not a path; correct the manifest")
    if is_url(url):
        fs, path = filesystem(url)
        size = fs.size(path) or 0
        if size > _SMALL_FILE_BYTES:
            with fs.open(path, block_size=2**20) as file:
                _check_large_file(file, size)
        return bytes(fs.cat_file(path))
    found = os.stat(local_path(url))
    # Opening a pipe or a device could wait for ever.
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
        raise ImageError(f"not a regular file: {url}")
    with open(local_path(url), "rb") as file:
        if found.st_size > _SMALL_FILE_BYTES:
            _check_large_file(file, found.st_size)
            file.seek(0)
        return file.read()


def decode_photograph(
    data: bytes, long_side: int | None = None, dicom_tags: Sequence[str] = ()
) -> Photograph:
    """Decode a photograph. A JPEG may come reduced, while its longer side stays >= `long_side`."""
    file_format = _known_format(data)
    if exported_kind(data):
        raise ImageError("not a photograph: retina-dask exported it; give the photograph itself")
    names = [column.name for column in PHOTOGRAPH_COLUMNS] + [f"dicom_{t}" for t in dicom_tags]
    with _decoding(file_format):
        stored = _stored(data, file_format, Wanted(long_side, dicom_tags))
        rgb, size, origin = stored.upright(as_rgb(stored.pixels))
    metadata: Row = {**dict.fromkeys(names), "file_format": file_format, **stored.metadata}
    return Photograph(rgb, *size, stored.reduction, origin, metadata)


def decode_mask(data: bytes) -> Mask:
    """Decode the mask of a region: a field of view, or an optic disc."""
    return as_mask(_mask_pixels(data))


def decode_vessels(data: bytes) -> Vessels:
    """Decode a vessel mask, with its arteries and veins if it is a picture of them."""
    return as_vessels(_mask_pixels(data))


def load_mask(url: str, shape: tuple[int, int], photograph_url: str) -> Mask:
    """The region that belongs to a photograph of `shape`."""
    return _load(as_mask, url, shape, photograph_url)


def load_vessels(url: str, shape: tuple[int, int], photograph_url: str) -> Vessels:
    """The vessels that belong to a photograph of `shape`."""
    return _load(as_vessels, url, shape, photograph_url)


def _load(read: Callable[[Array], R], url: str, shape: tuple[int, int], photograph_url: str) -> R:
    try:
        pixels = _mask_pixels(read_bytes(url))
        marked = read(pixels)
    except ImageError as error:
        raise ImageError(f"mask cannot be used: {url}, {error}") from error
    height, width = pixels.shape[:2]
    if (height, width) != tuple(shape):
        raise ImageError(
            f"mask of the wrong size: {url} is {width} x {height} pixels but "
            f"{photograph_url} is {shape[1]} x {shape[0]}; give one of the photograph's own size"
        )
    return marked


def _mask_pixels(data: bytes) -> Bytes:
    file_format = _known_format(data)
    with _decoding(file_format):
        stored = _stored(data, file_format, Wanted())
        return stored.upright(as_drawing(stored.pixels))[0]


def _known_format(head: bytes) -> str:
    if not head:
        raise ImageError("empty file: it has no bytes; copy it again")
    file_format = format_of(head)
    if head.startswith(b"PK\x03\x04"):
        raise ImageError("not an image: a zip archive that could not be listed; unpack it")
    if file_format is None:
        raise ImageError("not an image: its content is in no known image format")
    return file_format


@contextmanager
def _decoding(file_format: str) -> Iterator[None]:
    """Decoders raise anything at all on a damaged file, and warn about much that is harmless."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.|pydicom\.|tifffile")
            yield
    except ImageError:
        raise
    except Exception as error:
        if trouble := passing_trouble(error):
            raise trouble from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise ImageError(f"damaged or truncated file: {file_format}, {detail}") from error


def _check_large_file(file: IO[bytes], size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ImageError(
            f"file too large: {size / 1e6:.0f} MB; the limit is {MAX_FILE_BYTES // 10**6} MB"
        )
    head = file.read(HEAD_BYTES)
    file_format = _known_format(head)
    file.seek(0)
    # Here a failed read looks like damage, so both are left for the whole file to show.
    try:
        with _decoding(file_format):
            _count_pixels(_inflating(file) if head.startswith(GZIP) else file, file_format)
    except ImageError as error:
        if not str(error).startswith("damaged"):
            raise


def _module(file_format: str) -> Format:
    """Imported only now: most archives hold one format."""
    if file_format == "RAW":
        raise raw_file()
    name = file_format.lower() if file_format in _OWN_MODULES else "raster"
    return cast(Format, import_module(f"retina_dask.decoding.{name}"))


def _count_pixels(file: IO[bytes], file_format: str) -> int:
    """How many pixels a header declares. It is refused if they are too many."""
    height, width = _module(file_format).read_size(file)
    check_pixels(height, width)
    return height * width


def _inflating(file: IO[bytes]) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))


def _stored(data: bytes, file_format: str, wanted: Wanted) -> Stored:
    """Check the header and decode. Gzip is undone to no more bytes than the header accounts for."""
    zipped = data.startswith(GZIP)
    file = _inflating(io.BytesIO(data)) if zipped else io.BytesIO(data)
    limit = min(_count_pixels(file, file_format) * _PIXEL_BYTES + 2**22, MAX_FILE_BYTES)
    if zipped:
        file.seek(0)
        data = file.read(limit + 1)
        if len(data) > limit:
            raise ImageError("file too large: it unpacks to far more than its pixels need")
    return _module(file_format).decode(data, wanted)
