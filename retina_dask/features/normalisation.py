"""Local normalisation (Staal et al. 2004, eq. 7 and 8)."""

import numpy as np

from retina_dask.basics.arrays import Floats, Mask
from retina_dask.features.gaussian import smooth

# That of rounding to whole grey levels. It keeps a flat or saturated plane from dividing by zero.
_LEAST_VARIANCE = np.float32(1 / 12)


def normalise_locally(plane: Floats, fov: Mask, sigma: float, damping: float = 0) -> Floats:
    """Give a plane zero mean and unit variance in a Gaussian window around each pixel.

    That makes the grain of an empty patch as strong as a vessel. `damping`, from 0 to 1, moves
    each window's variance that far towards the median variance in `fov`.
    """
    # Centring keeps the difference of two float32 squares accurate.
    centred = plane - np.float32(plane.mean())
    mean = smooth(centred, sigma)
    variance = smooth(centred * centred, sigma) - mean * mean
    if damping and fov.any():
        variance += np.float32(damping) * (np.median(variance[fov]) - variance)
    return np.divide(centred - mean, np.sqrt(variance.clip(min=_LEAST_VARIANCE)))
