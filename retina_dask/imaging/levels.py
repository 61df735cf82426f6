"""Probabilities as the 8-bit levels in which they are stored, exported and scored."""

import numpy as np

from retina_dask.basics.arrays import Bytes, Floats


def to_levels(probability: Floats) -> Bytes:
    """Probability x 255. Halves round down, so that a tied vote stays under a threshold of 0.5."""
    return (probability * np.float32(255) + np.float32(0.499)).astype(np.uint8)


def first_vessel_level(threshold: float) -> int:
    """The lowest level that counts as vessel: the first one above `threshold`."""
    return int(threshold * 255) + 1
