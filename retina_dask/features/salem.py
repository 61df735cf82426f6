"""Salem and Nandi's three features."""

from collections.abc import Sequence

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, larger, load, root, spread, store
from retina_dask.features.gaussian import filter_columns, jet, kernels, pad, radius
from retina_dask.features.scale_space import stored_planes
from retina_dask.imaging.grid import GridImage

FEATURES = ("green", "gradient_magnitude", "largest_eigenvalue")

# A feature that varies less than this, in grey levels, holds only rounding error.
_FLAT = 1e-2


def salem_features(image: GridImage, scales: Sequence[float]) -> Floats:
    """`FEATURES` for the pixels of the FOV in reading order: shape (3, n).

    The paper's derivatives of order n carry a factor s**n, and equations 3 and 6 divide by s.
    That leaves the maximum over scales of the plain gradient magnitude, and of s times the plain
    larger eigenvalue. They come from the image's cube if that has every scale.
    """
    green = cv2.extractChannel(image.rgb, 1)
    steepness, ridges = [], []
    for sigma in scales:
        stored = stored_planes(image, ("gradient_magnitude", "lambda_plus"), sigma)
        if stored is None:
            return fused_features(green, image.fov, scales)
        steepness.append(stored[0][image.fov])
        ridges.append(stored[1][image.fov] * sigma)
    rows = green[image.fov], np.max(steepness, axis=0), np.max(ridges, axis=0)
    return np.stack(rows, dtype=np.float32)


def fused_features(green: Array, fov: Mask, scales: Sequence[float]) -> Floats:
    """`salem_features` in one pass over the field of view, with no plane kept."""
    if green.shape != fov.shape:
        raise ValueError(f"the image is {green.shape} but its FOV is {fov.shape}")
    margin = radius(max(scales))
    padded = pad(green, margin)
    taps = np.concatenate([kernels(sigma).ravel() for sigma in scales])
    ends = np.cumsum([0, *(kernels(sigma).size for sigma in scales)])
    features = np.empty((3, np.count_nonzero(fov)), np.float32)
    inside = np.array(fov, bool, order="C")
    _fuse(padded, margin, inside, taps, ends, np.array(scales, np.float32), features)
    return features


def image_moments(features: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each row of `features` (d, n)."""
    mean, deviation = np.array([cv2.meanStdDev(row[None]) for row in features]).reshape(-1, 2).T
    return mean.astype(np.float32), deviation.clip(min=_FLAT).astype(np.float32)


@kernel
def _fuse(
    padded: Floats, margin: int, fov: Mask, taps: Floats, ends: Array, scales: Floats, out: Floats
) -> None:
    columns = np.empty((3, padded.shape[1]), np.float32)
    best = np.empty((2, padded.shape[1]), np.float32)
    filled = np.uintp(0)
    for y in range(len(fov)):
        first, last = 0, fov.shape[1]
        while first < last and not fov[y, first]:
            first += 1
        while first < last and not fov[y, last - 1]:
            last -= 1
        if first == last:
            continue
        start, stop = first + margin, last + margin
        for s in range(len(scales)):
            weights = taps[ends[s] : ends[s + 1]].reshape(3, -1)
            filter_columns(padded, y + margin, start, stop, weights, columns)
            for x in range(start, stop, LANES):
                _, lx, ly, lxx, lxy, lyy = jet(columns, x, weights)
                steepness = lx * lx + ly * ly
                alpha = root((lxx - lyy) * (lxx - lyy) + spread(4) * lxy * lxy)
                eigenvalue = (lxx + lyy + alpha) * spread(scales[s] / 2)
                if s > 0:
                    steepness = larger(steepness, load(best, 0, x))
                    eigenvalue = larger(eigenvalue, load(best, 1, x))
                store(best, 0, x, root(steepness) if s == len(scales) - 1 else steepness)
                store(best, 1, x, eigenvalue)
        inside, green = fov[y, first:last], padded[y + margin, start:]
        gradient, ridge = best[0, start:], best[1, start:]
        if np.count_nonzero(inside) == len(inside):  # As nearly always; these loops vectorise.
            for row, values in enumerate((green, gradient, ridge)):
                into = out[row, filled:]
                for x in range(len(inside)):
                    into[x] = values[x]
            filled += np.uintp(len(inside))
            continue
        for x in range(len(inside)):
            out[0, filled], out[1, filled], out[2, filled] = green[x], gradient[x], ridge[x]
            filled += np.uintp(inside[x])
