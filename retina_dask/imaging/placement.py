"""Where the working grid lies on a photograph, and resampling in both directions."""

from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask

Numbers = TypeVar("Numbers", float, Array)


@dataclass(frozen=True)
class Placement:
    """The grid, `side` pixels across, shows a square of a `height` x `width` photograph.

    The square starts at (`top`, `left`), is `size` pixels across and may overhang the frame.
    Pixel centres are whole numbers, on the grid and in the photograph.
    """

    height: int
    width: int
    top: int
    left: int
    size: int
    side: int

    @property
    def scale(self) -> float:
        """The side of a grid pixel, in the photograph's pixels."""
        return self.size / self.side

    def length_to_photograph(self, length: Numbers) -> Numbers:
        return length * self.scale

    def length_to_grid(self, length: Numbers) -> Numbers:
        return length / self.scale

    def point_to_photograph(self, y: Numbers, x: Numbers) -> tuple[Numbers, Numbers]:
        return (y + 0.5) * self.scale - 0.5 + self.top, (x + 0.5) * self.scale - 0.5 + self.left

    def point_to_grid(self, y: Numbers, x: Numbers) -> tuple[Numbers, Numbers]:
        return (y - self.top + 0.5) / self.scale - 0.5, (x - self.left + 0.5) / self.scale - 0.5

    def unreduced(self, height: int, width: int, step: int, origin: tuple[int, int]) -> "Placement":
        """The same square on a larger picture, of which this one is a copy `step` times smaller.

        The copy's corner lies at `origin`, (y, x), in that picture.
        """
        top, left = self.top * step + origin[0], self.left * step + origin[1]
        return Placement(height, width, top, left, self.size * step, self.side)

    def reduced(self, height: int, width: int, step: int, origin: tuple[int, int]) -> "Placement":
        """The inverse of `unreduced`, to the nearest pixel."""
        top, left = round((self.top - origin[0]) / step), round((self.left - origin[1]) / step)
        return Placement(height, width, top, left, round(self.size / step), self.side)

    def to_grid(self, pixels: Bytes) -> Bytes:
        """Resample the photograph, repeating its border where the square overhangs."""
        if self.size > self.side:
            return self._shrink(pixels, repeat_border=True)
        return self._enlarge(pixels, cv2.BORDER_REPLICATE, cv2.INTER_CUBIC)

    def mask_to_grid(self, mask: Mask) -> Bytes:
        """The share of each grid pixel, 0 to 255, that a mask of the photograph covers."""
        ones = mask.view(np.uint8)
        if self.size > self.side:
            return self._shrink(ones, repeat_border=False, gain=255)
        return self._enlarge(ones * np.uint8(255), cv2.BORDER_CONSTANT, cv2.INTER_LINEAR)

    def region_to_grid(self, mask: Mask) -> Mask:
        """The grid pixels of which a mask of the photograph covers half or more."""
        return self.mask_to_grid(mask) >= 128

    def to_photograph(self, grid: Array) -> Array:
        """Resample a (side, side) map to the photograph's own pixels; zero beyond the square."""
        if self.size != self.side:
            how = cv2.INTER_AREA if 2 * self.size < self.side else cv2.INTER_LINEAR
            grid = cv2.resize(grid, (self.size, self.size), interpolation=how)
        return _window(grid, -self.top, -self.left, self.height, self.width, cv2.BORDER_CONSTANT)

    def _shrink(self, pixels: Bytes, repeat_border: bool, gain: int = 1) -> Bytes:
        from retina_dask.imaging.shrink import shrink  # Readers of a store need no Numba.

        return shrink(pixels, self.top, self.left, self.size, self.side, repeat_border, gain)

    def _enlarge(self, pixels: Bytes, border: int, how: int) -> Array:
        square = _window(pixels, self.top, self.left, self.size, self.size, border)
        if self.size == self.side:
            return square
        return cv2.resize(square, (self.side, self.side), interpolation=how)


def _window(pixels: Array, top: int, left: int, height: int, width: int, border: int) -> Array:
    """A copy of a rectangle that may reach beyond `pixels`."""
    inside = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    above, before = max(-top, 0), max(-left, 0)
    below, after = height - above - inside.shape[0], width - before - inside.shape[1]
    return cv2.copyMakeBorder(inside, above, below, before, after, border, value=0)
