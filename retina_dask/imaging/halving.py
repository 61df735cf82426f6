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
# Resampling to the photograph flattens ridges. With these levels added to every vessel, and at
# least these on one that is a pixel wide, the mask there keeps its area and stays in one piece.
_LIFT, _THIN = 4, 220
# This undoes most of the blur that halving and doubling add.
_SHARPEN = np.array([-1, 8, -1], np.float32)
_PAIR = np.ones((2, 2), np.uint8)


def halved(levels: Bytes) -> Bytes:
    """The mean of each square of four, rounded to one of sixteen levels."""
    return np.asarray(cv2.LUT(_half(levels), _ROUNDED.astype(np.uint8)))


def restored(half: Bytes, mask: Mask, fov: Mask) -> Bytes:
    """Levels on the whole grid near those means, which are 128 or more exactly in `mask`."""
    inside = mask.view(np.uint8)
    edges: Array = cv2.GaussianBlur(inside * np.uint8(_RISE), (3, 3), _BLUR)
    rest: Array = cv2.subtract(half, _half(edges), dtype=cv2.CV_16S)
    rest = (cv2.sepFilter2D(rest, -1, _SHARPEN, _SHARPEN) + 18) // 36
    # OpenCV doubles bytes exactly and quickly, but not numbers with a sign.
    above, below = (
        cv2.resize(
            part.clip(0, 255).astype(np.uint8),
            mask.shape[::-1],
            interpolation=cv2.INTER_LINEAR_EXACT,
        )
        for part in (rest, -rest)
    )
    levels: Array = cv2.subtract(cv2.add(edges + inside * np.uint8(_LIFT), above), below)
    wide: Array = cv2.dilate(cv2.erode(inside, _PAIR, anchor=(0, 0)), _PAIR, anchor=(1, 1))
    least = inside * np.uint8(_THIN) - wide * np.uint8(_THIN - 128)
    most = inside * np.uint8(128) + fov.view(np.uint8) * np.uint8(127)
    return np.minimum(np.maximum(levels, least), most)


def _half(levels: Array) -> Array:
    return cv2.resize(levels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
