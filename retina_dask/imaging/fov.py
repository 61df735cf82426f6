"""The field of view (FOV): the disc of retina that a photograph shows."""

import cv2
import numpy as np

from retina_dask.arrays import Bytes, Mask
from retina_dask.errors import ImageError
from retina_dask.imaging.grid import Field


def find_field(rgb: Bytes) -> Field:
    """The field of an (height, width, 3) photograph."""
    red = cv2.medianBlur(cv2.extractChannel(rgb, 0), 5)
    sample = red[::4, ::4]
    low, high = np.percentile(sample, [3, 80])
    return field_from_mask(red > low + 0.2 * (high - low))


def field_from_mask(mask: Mask) -> Field:
    """The field that a supplied mask marks."""
    mask = np.ascontiguousarray(mask)
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise ImageError("no field of view: the image is blank")
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    (x, y), radius = cv2.minEnclosingCircle(hull)
    if radius < 16:
        raise ImageError("no field of view: the image is blank")
    filled = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, (1,))
    return Field(filled.view(np.bool_), y, x, 2 * radius)
