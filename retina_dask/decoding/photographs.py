"""From files to pixels. A file's content decides how it is read, never its name."""

import gzip
import io
import os
import stat
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, cast

from PIL import ExifTags, Image

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.basics.urls import filesystem, is_url, local_path
from retina_dask.decoding.columns import PHOTOGRAPH_COLUMNS
from retina_dask.decoding.formats import GZIP, HEAD_BYTES, MAX_FILE_BYTES, format_of
from retina_dask.decoding.raster import (
    choose_reduction,
    exif_of,
    open_header,
    stored_pixels,
    upright,
)
from retina_dask.imaging.pixels import as_mask, as_rgb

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
    names = [column.name for column in PHOTOGRAPH_COLUMNS] + [f"dicom_{t}" for t in dicom_tags]
    metadata: Row = dict.fromkeys(names) | {"file_format": file_format}
    with _decoding(file_format):
        data = _unzipped(data, file_format)
        if file_format == "DICOM":
            from retina_dask.decoding.dicom import decode_dicom

            rgb, tags = decode_dicom(data, dicom_tags)
            return Photograph(rgb, len(rgb), rgb.shape[1], 1, (0, 0), metadata | tags)
        image = _open(data, file_format)
        size, reduction = (image.height, image.width), choose_reduction(image, long_side)
        rgb = as_rgb(stored_pixels(image, data, reduction))
        rgb, size, origin = upright(rgb, image, size, reduction)
        return Photograph(rgb, *size, reduction, origin, metadata | {"camera": _camera(image)})


def decode_mask(data: bytes) -> Mask:
    """Decode a vessel label or a mask of the field of view."""
    file_format = _known_format(data)
    if file_format == "DICOM":
        return as_mask(decode_photograph(data).rgb)
    with _decoding(file_format):
        data = _unzipped(data, file_format)
        image = _open(data, file_format)
        marked: Array = as_mask(stored_pixels(image, data)).view("u1")
        return upright(marked, image, (image.height, image.width), 1)[0].view(bool)


def load_mask(url: str, shape: tuple[int, int], photograph_url: str) -> Mask:
    """The mask that belongs to a photograph of `shape`."""
    try:
        mask = decode_mask(read_bytes(url))
    except ImageError as error:
        raise ImageError(f"mask cannot be used: {url}, {error}") from error
    if mask.shape != tuple(shape):
        raise ImageError(
            f"mask of the wrong size: {url} is {mask.shape[1]} x {mask.shape[0]} pixels but "
            f"{photograph_url} is {shape[1]} x {shape[0]}; give one of the photograph's own size"
        )
    return mask


def _known_format(head: bytes) -> str:
    if not head:
        raise ImageError("empty file: it has no bytes; copy it again")
    file_format = format_of(head)
    if file_format is None:
        raise ImageError("not an image: its content is in no known image format")
    return file_format


@contextmanager
def _decoding(file_format: str) -> Iterator[None]:
    """Decoders raise anything at all on a damaged file, and warn about much that is harmless."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.|pydicom\.")
            yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:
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
    with _decoding(file_format):
        _count_pixels(_inflating(file) if head.startswith(GZIP) else file, file_format)


def _count_pixels(file: IO[bytes], file_format: str) -> int:
    """How many pixels a header declares. It is refused if they are too many."""
    if file_format == "DICOM":
        from retina_dask.decoding.dicom import read_header

        dataset = read_header(file)
        return int(dataset.Rows * dataset.Columns)
    width, height = open_header(file, file_format).size
    return width * height


def _inflating(file: IO[bytes]) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))


def _unzipped(data: bytes, file_format: str) -> bytes:
    """Undo gzip, but never to more bytes than the image's header accounts for."""
    if not data.startswith(GZIP):
        return data
    file = _inflating(io.BytesIO(data))
    limit = min(_count_pixels(file, file_format) * _PIXEL_BYTES + 2**22, MAX_FILE_BYTES)
    file.seek(0)
    data = file.read(limit + 1)
    if len(data) > limit:
        raise ImageError("file too large: it unpacks to far more than its pixels need")
    return data


def _open(data: bytes, file_format: str) -> Image.Image:
    if file_format == "PNG":  # Decoding alone skips the checksums. Verifying spends the image.
        open_header(io.BytesIO(data), file_format).verify()
    return open_header(io.BytesIO(data), file_format)


def _camera(image: Image.Image) -> str | None:
    exif = exif_of(image)
    make, model = (
        str(exif.get(tag) or "").strip("\0 ") for tag in (ExifTags.Base.Make, ExifTags.Base.Model)
    )
    return (model if model.startswith(make) else f"{make} {model}").strip() or None
