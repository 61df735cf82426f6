"""The field of a photograph less its local mean, which is as grey as its surround.

This is Graham's preparation for classifiers (2015). It leaves a halo at the rim, bright inside and
dark outside, or else cuts that off.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.imaging.pixels import largest_channel

# The share of the field's diameter that the usual cut keeps.
_KEPT = 0.9
_GREY = 128
_SQUARE = np.ones((5, 5), np.uint8)


def flattened_field(rgb: Bytes) -> tuple[Mask, float] | None:
    """The visible field, and its diameter as a share of the true one; None for other pictures."""
    if abs(int(np.sort(rgb[[2, 2, -3, -3], [2, -3, 2, -3]], axis=None)[6]) - _GREY) > 25:
        return None
    zoom = min(1, 200 / min(rgb.shape[:2]))
    small: Array = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    blocks = cv2.resize(small, (12, 12), interpolation=cv2.INTER_AREA)[2:-2, 2:-2]
    if np.median(np.abs(blocks - float(_GREY)), axis=(0, 1)).max() > 12:
        return None
    field, kept = _within_halo(small), 1.0
    if field is None:
        parts = _bright_parts(largest_channel(small) > _GREY + 3)
        field, kept = _filled(np.concatenate(parts) if parts else None, small), _KEPT
    if not 0.15 < field.mean() < 0.97:
        return None
    return np.asarray(cv2.resize(field * np.uint8(255), rgb.shape[1::-1]) > 127), kept


def _within_halo(small: Bytes) -> Array | None:
    """The bright ring's inside, if it is dark all round. A film's edges glow too, but faintly."""
    dark = (small.min(2) < _GREY - 10).view(np.uint8)
    for height in (10, 60):
        parts = _bright_parts(largest_channel(small) > _GREY + height)
        field = _filled(max(parts, key=cv2.contourArea, default=None), small)
        if field.mean() > 0.15 and cv2.mean(dark, cv2.dilate(field, _SQUARE) - field)[0] > 0.75:
            return field
    return None


def _bright_parts(bright: Mask) -> Sequence[Array]:
    solid = cv2.medianBlur(cv2.morphologyEx(bright.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE), 3)
    return cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _filled(points: Array | None, like: Array) -> Array:
    hull = np.zeros(like.shape[:2], np.uint8)
    return hull if points is None else cv2.fillConvexPoly(hull, cv2.convexHull(points), (1,))
