"""Probabilities in a fifth of the space: half the resolution, with the mask for the fine detail.

All of it is whole-number arithmetic, so that a store reads the same on any processor.
"""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask

# Even steps in the square root keep the faint votes that the ROC curve's far end hangs on.
_STEPS = 15
_ROUNDED = np.rint(255 * (np.rint(_STEPS * np.sqrt(np.arange(256) / 255)) / _STEPS) ** 2)
# How much of the rise across a vessel's edge, in levels, the mask supplies, and its blur.
_RISE, _BLUR = 120, 0.6


def halved(levels: Bytes) -> Bytes:
    """The mean of each square of four, rounded to one of sixteen levels."""
    return np.asarray(cv2.LUT(_half(levels), _ROUNDED.astype(np.uint8)))


def restored(half: Bytes, mask: Mask, fov: Mask, first_vessel_level: int) -> Bytes:
    """Levels on the whole grid that keep those means, and give exactly `mask` at the threshold."""
    inside = mask.view(np.uint8)
    edges: Array = cv2.GaussianBlur(inside * np.uint8(_RISE), (3, 3), _BLUR)
    rest = cv2.subtract(half, _half(edges), dtype=cv2.CV_16S)
    rest = cv2.resize(rest, mask.shape[::-1], interpolation=cv2.INTER_LINEAR_EXACT)
    levels: Array = cv2.add(rest, edges, dtype=cv2.CV_8U)
    least = inside * np.uint8(first_vessel_level)
    most = np.maximum(inside * np.uint8(255), fov.view(np.uint8) * np.uint8(first_vessel_level - 1))
    return np.minimum(np.maximum(levels, least), most)


def _half(levels: Array) -> Array:
    return cv2.resize(levels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
