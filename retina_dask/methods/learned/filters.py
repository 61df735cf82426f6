"""One pass of the network over a photograph."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.grid import GridImage
from retina_dask.methods.learned.contrast import UNIT, as_numbers, contrast
from retina_dask.methods.network.eight_bit import ZERO, EightBitSession
from retina_dask.methods.network.session import peaks
from retina_dask.methods.network.unet import UNet, Weights

# Below this vessel logit a pixel's probability is exactly 0: it would be under half an 8-bit level.
FLOOR = -6.5
# Logits come in steps of this, and so reach 8 either way.
_STEP = 1 / 16
_LOGITS = _STEP * (np.arange(256, dtype=np.float32) - ZERO)
_MIRRORS = (1, -1), (-1, 1), (-1, -1)


@dataclass(frozen=True)
class Response:
    """The `pixels` that might be vessel, as flat positions on the grid, and their `logits`.

    `logits` is (4, pixels), in the order of `lessons.PLANES`. `summary` describes the photograph.
    """

    pixels: Array
    logits: Floats
    summary: Floats


class Filters:
    """The learned filters. They can be sent to a worker, and threads can share them."""

    def __init__(self, net: UNet, weights: Weights, looks: int = 1) -> None:
        self._net, self._weights, self._looks = net, weights, looks

    def __reduce__(self) -> tuple[type["Filters"], tuple[UNet, Weights, int]]:
        return Filters, (self._net, self._weights, self._looks)

    @cached_property
    def _session(self) -> EightBitSession:
        return EightBitSession(self._net, self._weights, UNIT, _STEP)

    @cached_property
    def _summary_of_nothing(self) -> Floats:
        return self._session(np.full((128, 128, 3), ZERO, np.uint8))[1]

    def __call__(self, image: GridImage) -> Response:
        top, left, rgb, fov = _cropped(image, self._net.stride)
        output, summary = self._look(contrast(rgb, fov))
        area = int(np.count_nonzero(fov))
        pixels, logits = np.empty(area, np.intp), np.empty((4, area), np.float32)
        side = len(image.fov)
        count = _gather(output, fov, top * side + left, side, pixels, logits)
        # The empty corners are taken out of the summary, or the field's shape would decide it.
        empty = self._summary_of_nothing
        summary = empty + (summary - empty) * np.float32(fov.size / max(area, 1))
        return Response(pixels[:count], logits[:, :count], summary)

    def _look(self, seen: Bytes) -> tuple[Bytes, Floats]:
        """The mean output for the picture and its mirror images, and the picture's own summary."""
        output, summary = self._session(seen)
        if self._looks == 1:
            return output, summary
        squares = (*output.shape[:2], -1, 2, 2)
        total = output.reshape(squares).astype(np.float32)
        for y, x in _MIRRORS[: self._looks - 1]:
            mirrored, _ = self._session(np.ascontiguousarray(seen[::y, ::x]))
            total += mirrored.reshape(squares)[::y, ::x, :, ::y, ::x]
        return np.rint(total / self._looks).astype(np.uint8).reshape(output.shape), summary


def peaks_on(net: UNet, weights: Weights, image: GridImage) -> dict[str, Floats]:
    """How large each layer's channels get on this photograph."""
    _, _, rgb, fov = _cropped(image, net.stride)
    return peaks(net, weights, as_numbers(contrast(rgb, fov)).transpose(2, 0, 1))


def _cropped(image: GridImage, stride: int) -> tuple[int, int, Bytes, Mask]:
    """The top and left of the part of the grid that holds the field, its colours and its FOV."""
    left, top, width, height = cv2.boundingRect(image.fov.view(np.uint8))
    (top, height), (left, width) = _span(top, height, stride), _span(left, width, stride)
    rgb, fov = (_window(x, top, left, height, width) for x in (image.rgb, image.fov))
    return top, left, rgb, fov


def _span(start: int, length: int, stride: int) -> tuple[int, int]:
    """The nearest whole number of strides, centred, that loses no more than the dark rim."""
    whole = stride * max(1, -((length // 100 - length) // stride))
    return start + (length - whole) // 2, whole


def _window(pixels: Array, top: int, left: int, height: int, width: int) -> Array:
    inside = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    if inside.shape[:2] == (height, width):
        return np.ascontiguousarray(inside)
    window = np.zeros((height, width, *pixels.shape[2:]), pixels.dtype)
    window[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return window


@kernel
def _gather(output: Bytes, fov: Mask, corner: int, side: int, pixels: Array, logits: Floats) -> int:
    """List the pixels above `FLOOR` in reading order, with their logits; return how many."""
    height, width = fov.shape
    columns = np.empty(width + 1, np.uint32)
    count, floor = 0, np.uint8(ZERO + FLOOR / _STEP)
    for y in range(height):
        source, inside, found = output[y >> 1].ravel()[2 * (y & 1) :], fov[y], 0
        for half in range(width // 2):  # No branches: this choice cannot be predicted.
            columns[found] = 2 * half
            found += inside[2 * half] & (source[16 * half] > floor)
            columns[found] = 2 * half + 1
            found += inside[2 * half + 1] & (source[16 * half + 1] > floor)
        for i in range(found):
            at, to = np.uintp(16 * (columns[i] >> 1) + (columns[i] & 1)), np.uintp(count + i)
            pixels[to] = corner + y * side + columns[i]
            for plane in range(4):
                logits[plane, to] = _LOGITS[source[at + np.uintp(4 * plane)]]
        count += found
    return count
