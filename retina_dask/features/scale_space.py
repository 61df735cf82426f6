"""The planes of the scale-space cube: how they are made, and read back."""

from collections.abc import Sequence

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.features.gaussian import derivatives
from retina_dask.imaging.grid import GridImage

JET = ("L", "Lx", "Ly", "Lxx", "Lxy", "Lyy")
PLANES = {
    "L": "Intensity smoothed by a Gaussian whose standard deviation is the scale",
    "Lx": "First derivative along x, per pixel",
    "Ly": "First derivative along y, per pixel",
    "Lxx": "Second derivative along x, per square pixel",
    "Lxy": "Mixed second derivative, per square pixel",
    "Lyy": "Second derivative along y, per square pixel",
    "gradient_magnitude": "Length of (Lx, Ly)",
    "lambda_plus": "Larger eigenvalue of the Hessian, signed: positive on a dark vessel",
    "lambda_minus": "Smaller eigenvalue of the Hessian, signed",
}


def hessian_eigenvalues(lxx: Floats, lxy: Floats, lyy: Floats) -> tuple[Floats, Floats]:
    """The larger and the smaller eigenvalue, signed (Salem and Nandi, equations 4 and 5)."""
    alpha = np.sqrt((lxx - lyy) ** 2 + 4 * lxy**2)
    trace = lxx + lyy
    return (trace + alpha) / 2, (trace - alpha) / 2


def scale_planes(plane: Array, scales: Sequence[float]) -> Floats:
    """Each of `PLANES` at each scale: shape (len(PLANES), len(scales), h, w)."""
    out = np.empty((len(PLANES), len(scales), *plane.shape), np.float32)
    for index, sigma in enumerate(scales):
        _, lx, ly, lxx, lxy, lyy = out[:6, index] = derivatives(plane, sigma)
        out[6, index] = np.sqrt(lx**2 + ly**2)
        out[7, index], out[8, index] = hessian_eigenvalues(lxx, lxy, lyy)
    return out


def stored_planes(image: GridImage, names: Sequence[str], sigma: float) -> list[Floats] | None:
    """The named planes at one scale, if the image comes from a cube that has them."""
    planes = []
    for name in names:
        if image.scales is None or (plane := image.scales(name, sigma)) is None:
            return None
        planes.append(plane)
    return planes


def green_jet(image: GridImage, names: Sequence[str], sigma: float) -> list[Floats]:
    """Some of green's `JET` at one scale: from the image's cube, or else by filtering."""
    if (stored := stored_planes(image, names, sigma)) is not None:
        return stored
    jet = derivatives(image.rgb[..., 1], sigma)
    return [jet[JET.index(name)] for name in names]
