"""The later stages' features: samples of the planes, along and across the earlier map's ridge.

Each pixel gets a frame of its own: the ridge's direction, with both axes pointing to where the map
is stronger. Samples taken in that frame do not change when the image is turned or mirrored.
"""

from functools import lru_cache
from typing import Any, TypeAlias

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.features import contrast
from retina_dask.features.contrast import MAP, MAP_2, MARGIN, PLANES, blur

# For each frame: the flat offset of each probe's first pixel, the step from there to its second,
# and the weight of each second. Offsets start `MARGIN` above and to the left, so none is negative.
Taps: TypeAlias = tuple[Array, Array, Floats]

_DIRECTIONS = 24


def _probes(plane: int, along: tuple[float, ...], across: tuple[float, ...]) -> list[tuple]:
    """Probes at each pair of distances, on both sides."""
    ahead, aside = (sorted({*steps, *(-step for step in steps)}) for steps in (along, across))
    return [(plane, a, c) for a in ahead for c in aside]


# (plane, along, across). The first four decide which way the frame's axes point.
_PROBES = (
    *_probes(MAP_2, (6,), (0,)),
    *_probes(MAP_2, (0,), (2,)),
    *_probes(MAP_2, (0,), (6, 12)),
    *_probes(MAP_2, (14,), (0,)),
    *_probes(MAP_2, (10,), (5,)),
    *_probes(MAP, (0,), (0, 1, 2, 3.5)),
    *_probes(MAP, (2.5, 10), (0,)),
    *_probes(MAP, (5.5,), (0, 2)),
    *_probes(contrast.CONTRAST, (0,), (0, 1, 2, 3)),
    *_probes(contrast.CONTRAST, (1.5, 3), (0, 1.3)),
    *_probes(contrast.CONTRAST_1, (0,), (4.5, 6.5)),
    *_probes(contrast.CONTRAST_1, (4.5, 8), (0, 2.3)),
    *_probes(contrast.CONTRAST_2, (0,), (0, 10)),
    *_probes(contrast.CONTRAST_2, (4,), (5,)),
    *_probes(contrast.CONTRAST_2, (12,), (0,)),
    *_probes(contrast.CONTRAST_4, (0,), (15,)),
    *_probes(contrast.CONTRAST_4, (10,), (9,)),
    *((plane, 0, 0) for plane in range(contrast.CONTRAST_4, MAP)),
)
_COUNT = len(_PROBES)
STEERED = tuple(f"{PLANES[plane]}(along={a:g}, across={c:g})" for plane, a, c in _PROBES)


@lru_cache(maxsize=4)
def probe_taps(side: int) -> Taps:
    """Where each probe falls in planes `side` pixels across, in each of 4 x 24 frames.

    A vessel changes quickly across and slowly along, so a probe blends just two pixels: those of
    the nearest row or column between which its distance across is exact.
    """
    plane, along, across = np.array(_PROBES).T
    angle = np.pi * np.arange(_DIRECTIONS)[:, None, None] / _DIRECTIONS
    along, across = along * [[1], [1], [-1], [-1]], across * [[1], [-1], [1], [-1]]
    cos, sin = np.cos(angle), np.sin(angle)
    flat = np.abs(cos) > np.abs(sin) - 1e-9
    # On a flat ridge the column is whole and the row is blended; on a steep one, the reverse.
    whole = np.rint(np.where(flat, along * cos - across * sin, along * sin + across * cos))
    blended = np.where(flat, across + whole * sin, whole * cos - across) / np.where(flat, cos, sin)
    below, step = np.floor(blended), np.where(flat, side, 1)
    first = plane * side**2 + whole * np.where(flat, 1, side) + below * step
    offsets = (first + MARGIN * (side + 1)).astype(np.uint32).reshape(-1, _COUNT)
    weights = (blended - below).astype(np.float32).reshape(-1, _COUNT)
    return offsets, np.repeat(step, 4).astype(np.uint64), weights


def ridge_directions(planes: Floats) -> Bytes:
    """Smooth the map into its second plane, and give its direction (0 to 23) at half resolution.

    The structure tensor, unlike the Hessian, gives the same direction on a vessel and beside it.
    """
    blur(planes[MAP], 2.0, planes[MAP_2])
    tensor = np.zeros((2, planes.shape[1] // 2, planes.shape[2] // 2), np.float32)
    _structure_tensor(planes[MAP], tensor)
    doubled = cv2.phase(blur(tensor[0], 1.5), blur(tensor[1], 1.5))
    directions: Array = cv2.convertScaleAbs(doubled, alpha=_DIRECTIONS / (2 * np.pi))
    directions[directions == _DIRECTIONS] = 0
    return directions


@kernel
def _structure_tensor(plane: Floats, out: Floats) -> None:
    """The cosine and sine of twice the ridge's angle, weighted by the squared gradient."""
    for y in range(1, out.shape[1] - 1):
        a, b, c, d = plane[2 * y - 1], plane[2 * y], plane[2 * y + 1], plane[2 * y + 2]
        cosine, sine = out[0, y], out[1, y]
        for x in range(out.shape[2] - 2):
            i, j, k, m = 2 * x + 1, 2 * x + 2, 2 * x + 3, 2 * x + 4
            # The gradients at the four pixels that this cell covers.
            x0, x1, x2, x3 = b[k] - b[i], b[m] - b[j], c[k] - c[i], c[m] - c[j]
            y0, y1, y2, y3 = c[j] - a[j], c[k] - a[k], d[j] - b[j], d[k] - b[k]
            xx = x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3
            cosine[x + 1] = y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3 - xx
            sine[x + 1] = np.float32(-2) * (x0 * y0 + x1 * y1 + x2 * y2 + x3 * y3)


@kernel
def describe_pixels(
    planes: Floats, directions: Bytes, taps: Taps, pixels: Array, out: Floats
) -> None:
    """Write `STEERED` as columns of `out`, for the pixels with the flat indices `pixels`."""
    flat, width = planes.reshape(-1), np.uint32(planes.shape[2])
    offsets, steps, weights = taps
    corner = MARGIN * (planes.shape[2] + 1)
    # Frames are chosen in a loop of their own, so that the processor need not wait for each.
    for i in range(len(pixels)):
        y = np.uint32(pixels[i]) // width
        frame = np.uint64(4 * directions[y >> 1, np.uint64(pixels[i] - y * width) >> np.uint64(1)])
        at = np.uint64(pixels[i] - corner)
        to = at + steps[frame]
        behind = _blend(flat, at, to, offsets[frame, 0], weights[frame, 0])
        ahead = _blend(flat, at, to, offsets[frame, 1], weights[frame, 1])
        left = _blend(flat, at, to, offsets[frame, 2], weights[frame, 2])
        right = _blend(flat, at, to, offsets[frame, 3], weights[frame, 3])
        out[0, i] = frame + np.uint64(2 * (behind > ahead) + (left > right))
    for i in range(len(pixels)):
        frame, at = np.uint64(out[0, i]), np.uint64(pixels[i] - corner)
        to = at + steps[frame]
        for probe in range(_COUNT):
            out[probe, i] = _blend(flat, at, to, offsets[frame, probe], weights[frame, probe])


@kernel(inline="always")
def _blend(flat: Floats, at: Any, to: Any, offset: Any, weight: float) -> float:
    """Indices are unsigned, which spares the test for a negative one."""
    return flat[at + offset] + weight * (flat[to + offset] - flat[at + offset])
