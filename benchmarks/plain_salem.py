"""The salem method as one would write it with SciPy and scikit-learn: the baseline for speed.

It takes a model's settings and training samples, and a photograph at the model's own diameter.
"""

import numpy as np
from scipy import ndimage
from sklearn.neighbors import KNeighborsRegressor

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.methods.model import Model


def plain_features(green: Array, scales: tuple[float, ...]) -> Array:
    """Green, and the maxima over scales of the gradient and the larger eigenvalue: (3, h, w)."""
    green = green.astype(np.float32)
    gradients, eigenvalues = [], []
    for sigma in scales:
        lx, ly, lxx, lxy, lyy = (
            ndimage.gaussian_filter(green, sigma, order)
            for order in ((0, 1), (1, 0), (0, 2), (1, 1), (2, 0))
        )
        gradients.append(np.hypot(lx, ly))
        eigenvalues.append(sigma * (lxx + lyy + np.hypot(lxx - lyy, 2 * lxy)) / 2)
    return np.stack([green, np.max(gradients, axis=0), np.max(eigenvalues, axis=0)])


def plain_cleanup(levels: Array, min_pixels: int) -> Array:
    """Threshold at each whole level in turn, and keep the segments that are large enough."""
    kept = np.zeros_like(levels)
    for level in np.unique(levels):
        segments, _ = ndimage.label(levels >= level, np.ones((3, 3)))
        large = np.bincount(segments.ravel()) >= min_pixels
        kept[large[segments] & (segments > 0)] = level
    return kept


class PlainSalem:
    """Call it with a photograph for its probabilities. The tree is built once, beforehand."""

    def __init__(self, model: Model) -> None:
        self.settings, self.arrays = model.settings, model.fitted.arrays
        self.vote = KNeighborsRegressor(self.settings.k, algorithm="kd_tree")
        self.vote.fit(self.arrays["points"], self.arrays["labels"])

    def queries(self, rgb: Bytes) -> tuple[Array, Mask]:
        """The standardised features of the pixels in the field of view, and that field."""
        fov = ndimage.binary_fill_holes(rgb[..., 0] > 35)
        outside = ~ndimage.binary_erosion(fov, iterations=3)
        nearest = ndimage.distance_transform_edt(
            outside, return_distances=False, return_indices=True
        )
        features = plain_features(rgb[..., 1][tuple(nearest)], self.settings.scales)[:, fov].T
        features = (features - features.mean(axis=0)) / features.std(axis=0)
        return (features - self.arrays["mean"]) / self.arrays["scale"], fov

    def __call__(self, rgb: Bytes) -> Array:
        queries, fov = self.queries(rgb)
        votes = np.zeros(fov.shape, np.int32)
        votes[fov] = np.round(self.vote.predict(queries) * self.settings.k)
        return plain_cleanup(votes, self.settings.min_segment) / self.settings.k
