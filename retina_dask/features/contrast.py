"""The planes that the cascade reads: a scale space of local contrast, and its context.

Only green is used. It holds nearly all of the vessels' contrast, it is what differs least between
cameras, and it is what a red-free photograph records.
"""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel

# Planes reach this far beyond the grid, so that no feature has to test for the border.
MARGIN = 16

PLANES = (
    "contrast",  # log green less its background, in units of the vessels' contrast nearby
    "contrast_1",  # ... smoothed at sigma 1, 2, 4 and 8
    "contrast_2",
    "contrast_4",
    "contrast_8",
    "noise",  # log of the finest detail nearby, in the same units
    "busyness",  # log of the contrast nearby over that of the whole field
    "brightness",  # log of the background over that of the whole field
    "inside",  # the share of the surroundings that lies in the field of view
    "map",  # square root of the earlier stages' vote
    "map_2",  # ... smoothed at sigma 2
)
CONTRAST, CONTRAST_1, CONTRAST_2, CONTRAST_4, CONTRAST_8 = range(5)
NOISE, BUSYNESS, BRIGHTNESS, INSIDE, MAP, MAP_2 = range(5, len(PLANES))

# The offset keeps the noise of nearly black pixels from passing for contrast.
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)
# Contrast under this, a third of a grey level at mid-grey, is not amplified any further.
_FAINTEST = 0.003


def contrast_planes(green: Bytes, fov: Mask) -> Floats:
    """`PLANES` for a square image whose side is a multiple of 8, with `MARGIN` all round.

    The two maps are left for the caller to fill.
    """
    log: Array = cv2.LUT(_with_margin(green, cv2.BORDER_REPLICATE), _LOG)
    planes = np.empty((len(PLANES), *log.shape), np.float32)
    inside = _shrink(_with_margin(fov.view(np.uint8) * np.uint8(255), cv2.BORDER_CONSTANT), 3)
    inside = inside / np.float32(255)
    weight = inside**2 + np.float32(1e-4)

    def nearby(eighth: Array, sigma: float) -> Array:
        return blur(eighth * weight, sigma) / blur(weight, sigma)

    def overall(eighth: Array) -> Array:
        return (eighth * weight).sum() / weight.sum()

    half = _shrink(log, 1)
    # A median, so that the tissue beside the disc or an exudate does not seem dark.
    background = blur(cv2.medianBlur(_shrink(half, 2), 5), 1.0)
    # A band-pass at the width of vessels; the root keeps a few bright lesions from ruling its mean.
    band = np.sqrt(cv2.absdiff(blur(half, 0.7), blur(half, 2.0)))
    band = _shrink(band, 2)
    local, whole = nearby(band, 4.0) ** 2 + _FAINTEST, overall(band) ** 2 + _FAINTEST
    gain = 0.15 / np.sqrt(local * whole)

    _enlarge(background, planes[CONTRAST_1])
    _enlarge(gain, planes[CONTRAST_2])
    _normalise(log.ravel(), *(planes[i].ravel() for i in (CONTRAST_1, CONTRAST_2, CONTRAST)))
    blur(planes[CONTRAST], 1.0, planes[CONTRAST_1])
    blur(planes[CONTRAST_1], 1.7, planes[CONTRAST_2])
    half = blur(_shrink(planes[CONTRAST_2], 1), 1.7)
    _enlarge(half, planes[CONTRAST_4])
    _enlarge(blur(_shrink(half, 1), 1.7), planes[CONTRAST_8])

    detail = _shrink(cv2.absdiff(planes[CONTRAST], planes[CONTRAST_1], log), 3)
    _enlarge(np.log(nearby(detail, 2.0) + np.float32(0.01)), planes[NOISE])
    _enlarge(np.log(local / whole), planes[BUSYNESS])
    _enlarge(background - overall(background), planes[BRIGHTNESS])
    _enlarge(blur(inside, 0.8), planes[INSIDE])
    return planes


def blur(plane: Array, sigma: float, out: Array | None = None) -> Array:
    """A Gaussian cut at 2.5 sigma, which is all that learned features need."""
    size = 2 * int(2.5 * sigma + 0.49) + 1
    return cv2.GaussianBlur(plane, (size, size), sigma, dst=out)


def _with_margin(plane: Bytes, border: int) -> Array:
    return cv2.copyMakeBorder(plane, MARGIN, MARGIN, MARGIN, MARGIN, border, value=0)


def _shrink(plane: Array, halvings: int) -> Array:
    for _ in range(halvings):  # OpenCV has a fast path for a factor of two only.
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return plane


def _enlarge(plane: Array, out: Floats) -> None:
    cv2.resize(plane, out.shape, dst=out, interpolation=cv2.INTER_LINEAR)


@kernel
def _normalise(log: Floats, background: Floats, gain: Floats, out: Floats) -> None:
    """Scale the contrast, and compress it so that a wide vessel or an exudate stays in range."""
    for i in range(len(out)):
        value = (log[i] - background[i]) * gain[i]
        out[i] = value / np.sqrt(np.sqrt(np.float32(1) + value * value))
