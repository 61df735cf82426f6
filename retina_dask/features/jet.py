"""The 31 pixel features of Niemeijer et al. 2004: green, and its Gaussian jet at five scales."""

from collections.abc import Sequence

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.features.gaussian import derivatives

_DERIVATIVES = ("L", "Lx", "Ly", "Lxx", "Lxy", "Lyy")


def jet_names(scales: Sequence[float]) -> tuple[str, ...]:
    """`g` for green itself, then names such as `Lxy@4` for the derivatives at each scale."""
    return ("g", *(name for scale in scales for name in _names_at(scale)))


def jet_features(green: Array, fov: Mask, scales: Sequence[float], names: Sequence[str]) -> Floats:
    """The named features of the pixels of `fov` in reading order: shape (len(names), n)."""
    columns = {"g": green[fov]}
    for scale in scales:
        if set(_names_at(scale)) & set(names):
            jet = zip(_names_at(scale), derivatives(green, scale), strict=True)
            columns |= {name: plane[fov] for name, plane in jet if name in names}
    return np.stack([columns[name] for name in names], dtype=np.float32)


def _names_at(scale: float) -> list[str]:
    return [f"{derivative}@{scale:g}" for derivative in _DERIVATIVES]
