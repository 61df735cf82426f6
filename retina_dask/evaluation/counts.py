"""How many background and vessel pixels have each 8-bit level. Counts add across images."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask

# OpenCV returns counts as float32, which holds whole numbers up to this.
_EXACT = 2**24


def count_levels(levels: Bytes, label: Mask, fov: Mask) -> Array:
    """Counts of shape (2, 256) inside `fov`: background in row 0 and vessel in row 1."""
    if not levels.shape == label.shape == fov.shape or levels.dtype != np.uint8:
        shapes = f"{levels.dtype} {levels.shape}, {label.shape} and {fov.shape}"
        raise ValueError(f"give 8-bit levels, a label and a FOV of one shape, not {shapes}")
    inside = np.asarray(fov, bool)
    vessel = _histogram(levels, inside & np.asarray(label, bool))
    return np.stack([_histogram(levels, inside) - vessel, vessel])


def _histogram(levels: Bytes, where: Mask) -> Array:
    values, chosen = levels.reshape(1, -1), where.reshape(1, -1).view(np.uint8)
    counts = np.zeros(256, np.int64)
    for start in range(0, values.size, _EXACT):
        part = np.s_[:, start : start + _EXACT]
        counts += (
            cv2.calcHist([values[part]], [0], chosen[part], [256], [0, 256]).ravel().astype(int)
        )
    return counts
