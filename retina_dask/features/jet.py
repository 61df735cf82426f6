"""The 31 pixel features of Niemeijer et al. 2004: green, and its Gaussian jet at five scales."""

from collections.abc import Sequence

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.features.scale_space import JET, green_jet
from retina_dask.imaging.grid import GridImage


def jet_names(scales: Sequence[float]) -> tuple[str, ...]:
    """`g` for green itself, then names such as `Lxy@4` for the derivatives at each scale."""
    return ("g", *(_name(derivative, scale) for scale in scales for derivative in JET))


def jet_features(image: GridImage, scales: Sequence[float], names: Sequence[str]) -> Floats:
    """The named features of the pixels of the FOV in reading order: shape (len(names), n)."""
    columns: dict[str, Array] = {"g": image.rgb[..., 1][image.fov]}
    for scale in scales:
        wanted = [derivative for derivative in JET if _name(derivative, scale) in names]
        for derivative, plane in zip(wanted, green_jet(image, wanted, scale), strict=True):
            columns[_name(derivative, scale)] = plane[image.fov]
    return np.stack([columns[name] for name in names], dtype=np.float32)


def _name(derivative: str, scale: float) -> str:
    return f"{derivative}@{scale:g}"
