"""A vessel mask drawn over its photograph."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask

# Cyan stands out from a red fundus, also for readers who confuse red and green.
COLOUR = (0, 255, 255)
OPACITY = 0.7


def overlay(rgb: Bytes, mask: Mask) -> Bytes:
    """A copy of an (h, w, 3) photograph, tinted where the (h, w) `mask` is set."""
    blend = np.column_stack([(1 - OPACITY) * np.eye(3), OPACITY * np.array(COLOUR)])
    picture: Array = np.array(rgb, order="C")
    cv2.copyTo(cv2.transform(picture, blend), np.asarray(mask, bool).view(np.uint8), picture)
    return picture
