"""What each format's module gives: `read_size(file)`, and `decode(data, wanted)` for a `Stored`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Protocol

import cv2

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Value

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


@dataclass(frozen=True)
class Wanted:
    """The longer side that is enough, if a smaller decode is quicker; and DICOM tags to give."""

    long_side: int | None = None
    dicom_tags: Sequence[str] = ()


@dataclass(frozen=True)
class Stored:
    """Grey or RGB pixels at their full depth, with any alpha channel, and not yet turned.

    `size` is the file's (height, width), of which `pixels` is a copy `reduction` times smaller.
    """

    pixels: Array
    size: tuple[int, ...]
    reduction: int = 1
    orientation: int = 1
    metadata: Mapping[str, Value] = field(default_factory=dict)

    def upright(self, pixels: Array) -> tuple[Array, tuple[int, int], tuple[int, int]]:
        """Turn pixels as a viewer does. Also gives the full (height, width) and their origin."""
        transpose, flip_y, flip_x = _TURNS.get(self.orientation, (False, False, False))
        height, width = self.size[::-1] if transpose else self.size
        if transpose:
            pixels = cv2.transpose(pixels)
        if flip_y or flip_x:
            pixels = cv2.flip(pixels, -1 if flip_y and flip_x else int(flip_x))
        origin = (
            (height - pixels.shape[0] * self.reduction) * flip_y,
            (width - pixels.shape[1] * self.reduction) * flip_x,
        )
        return pixels, (height, width), origin


class Format(Protocol):
    def read_size(self, file: IO[bytes]) -> tuple[int, int]:
        """The (height, width) in a file's header. No pixel is decoded."""

    def decode(self, data: bytes, wanted: Wanted) -> Stored:
        """The first picture of a file whose size has been accepted."""
