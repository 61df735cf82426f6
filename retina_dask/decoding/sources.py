"""Reading everything that one row of the table points to. This runs in the decoding process."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import ImageError, Unavailable, UsageError
from retina_dask.decoding.failures import read_failure
from retina_dask.decoding.photographs import (
    Photograph,
    decode_photograph,
    decode_vessels,
    load_mask,
    load_vessels,
    read_bytes,
)
from retina_dask.imaging.artery_vein import Vessels

R = TypeVar("R")

# Seconds to wait before each further try at a read that failed.
RETRY_PAUSES = (0.2, 1.0, 3.0)


@dataclass(frozen=True)
class Source:
    """One image's files."""

    path: str
    fov: str | None = None
    label: str | None = None
    artery_vein: str | None = None


@dataclass(frozen=True)
class Decoded:
    """A photograph with its masks, all at the size at which it was decoded.

    `kinds` are the arteries and the veins, if a label tells them apart.
    """

    photograph: Photograph
    checksum: str
    fov: Mask | None
    label: Mask | None
    kinds: tuple[Mask, Mask] | None = None


def read_photograph(source: Source, long_side: int, dicom_tags: tuple[str, ...] = ()) -> Decoded:
    """Decode a photograph, reduced if that is quicker and leaves it `long_side` pixels."""
    data = patiently(read_bytes, source.path)
    photograph = _binned(decode_photograph(data, long_side, dicom_tags), long_side)
    shape = (photograph.height, photograph.width)
    fov = label = kinds = None
    if source.fov:
        fov = _reduce(patiently(load_mask, source.fov, shape, source.path), photograph)
    if source.label:
        drawn = patiently(load_vessels, source.label, shape, source.path)
        label = _reduce(drawn.mask, photograph)
        if source.artery_vein and source.artery_vein != source.label:
            drawn = patiently(load_vessels, source.artery_vein, shape, source.path)
        if drawn.artery.any():
            kinds = _reduce(drawn.artery, photograph), _reduce(drawn.vein, photograph)
    return Decoded(photograph, checksum(data), fov, label, kinds)


def read_vessel_mask(source: Source) -> tuple[Vessels, Mask | None, str]:
    """A vessel mask made elsewhere, its FOV if one is given, and the file's checksum."""
    data = patiently(read_bytes, source.path)
    vessels = decode_vessels(data)
    shape = vessels.mask.shape
    fov = patiently(load_mask, source.fov, shape, source.path) if source.fov else None
    return vessels, fov, checksum(data)


def checksum(data: bytes) -> str:
    """How stores and models know a file by its content."""
    return hashlib.sha256(data).hexdigest()


def file_checksum(url: str) -> str | None:
    """The checksum of a file, or None if it cannot be read."""
    try:
        return checksum(patiently(read_bytes, url))
    except ImageError:
        return None


def patiently(read: Callable[..., R], url: str, *arguments: Any) -> R:
    """Read a file, trying again after errors that may pass."""
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            return read(url, *arguments)
        except (ImageError, Unavailable):
            raise
        except Exception as error:
            verdict = read_failure(url, error)
            if not pauses or isinstance(verdict, ImageError) or isinstance(error, UsageError):
                raise verdict from error
            time.sleep(pauses.pop(0))


def _binned(photograph: Photograph, long_side: int) -> Photograph:
    """Average blocks of a large photograph here, so that a worker's memory does not grow with it.

    Twice `long_side` is kept, which leaves the resampling to the grid as sharp as before.
    """
    step = max(photograph.rgb.shape) // (2 * long_side)
    if step < 2 or step > min(photograph.rgb.shape[:2]):
        return photograph
    import cv2

    rows, columns = (size // step for size in photograph.rgb.shape[:2])
    whole = photograph.rgb[: rows * step, : columns * step]
    shrunk: Callable[[Array], Array] = partial(
        cv2.resize, dsize=(columns, rows), interpolation=cv2.INTER_AREA
    )
    rgb = shrunk(whole)
    if step == 2:  # Here OpenCV rounds each half up, which narrows a smooth picture's vessels.
        rgb[::2] = ~shrunk(~whole)[::2]
    return replace(photograph, rgb=rgb, reduction=photograph.reduction * step)


def _reduce(mask: Mask, photograph: Photograph) -> Mask:
    """Sample a full-size mask at the decoded pixels' centres, which keeps widths unbiased."""
    step = photograph.reduction
    if step == 1:
        return mask
    for axis, origin in enumerate(photograph.origin):
        centres = np.arange(photograph.rgb.shape[axis]) * step + origin + step // 2
        mask = mask.take(centres, axis=axis, mode="clip")
    return mask
