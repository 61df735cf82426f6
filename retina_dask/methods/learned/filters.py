"""One pass of the network over a photograph."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.grid import GridImage
from retina_dask.methods.learned.contrast import contrast
from retina_dask.methods.network.session import Session
from retina_dask.methods.network.unet import UNet, Weights

# Below this vessel logit a pixel's probability is exactly 0: it would be under half an 8-bit level.
FLOOR = -6.5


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

    def __init__(self, net: UNet, weights: Weights) -> None:
        self._net, self._weights = net, weights

    def __reduce__(self) -> tuple[type["Filters"], tuple[UNet, Weights]]:
        return Filters, (self._net, self._weights)

    @cached_property
    def _session(self) -> Session:
        return Session(self._net, self._weights)

    @cached_property
    def _summary_of_nothing(self) -> Floats:
        return self._session(np.zeros((3, 128, 128), np.float32))[1]

    def __call__(self, image: GridImage) -> Response:
        left, top, width, height = cv2.boundingRect(image.fov.view(np.uint8))
        (top, height), (left, width) = self._span(top, height), self._span(left, width)
        rgb, fov = (_window(x, top, left, height, width) for x in (image.rgb, image.fov))
        output, summary = self._session(contrast(rgb, fov))
        area = int(np.count_nonzero(fov))
        pixels, logits = np.empty(area, np.intp), np.empty((4, area), np.float32)
        side = len(image.fov)
        count = _gather(output, fov, top * side + left, side, FLOOR, pixels, logits)
        # The empty corners are taken out of the summary, or the field's shape would decide it.
        empty = self._summary_of_nothing
        summary = empty + (summary - empty) * np.float32(fov.size / max(area, 1))
        return Response(pixels[:count], logits[:, :count], summary)

    def _span(self, start: int, length: int) -> tuple[int, int]:
        """The nearest whole number of strides, centred, that loses no more than the dark rim."""
        stride = self._net.stride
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
def _gather(
    output: Floats, fov: Mask, corner: int, side: int, floor: float, pixels: Array, logits: Floats
) -> int:
    """List the pixels above `floor` in reading order, with their logits; return how many."""
    height, width = fov.shape
    columns = np.empty(width + 1, np.uint32)
    count, flat, area = 0, output.ravel(), output[0].size
    for y in range(height):
        first, found = 2 * (y & 1), 0
        even, odd, inside = output[first, y >> 1], output[first + 1, y >> 1], fov[y]
        for half in range(width // 2):  # No branches: this choice cannot be predicted.
            columns[found] = 2 * half
            found += inside[2 * half] & (even[half] > floor)
            columns[found] = 2 * half + 1
            found += inside[2 * half + 1] & (odd[half] > floor)
        row = pixels[count:]
        for i in range(found):
            row[i] = corner + y * side + columns[i]
            columns[i] = (columns[i] & 1) * area + (columns[i] >> 1)
        for plane in range(4):
            source = flat[(4 * plane + first) * area + (y >> 1) * (width // 2) :]
            target = logits[plane][count:]
            for i in range(found):
                target[i] = source[columns[i]]
        count += found
    return count
