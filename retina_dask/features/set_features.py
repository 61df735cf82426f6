"""The 18 features of a convex set (Staal et al. 2004), under the paper's symbols."""

import math
from collections.abc import Sequence

import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.features.convex_sets import ConvexSets
from retina_dask.features.primitives import SCALES, Primitives, ratio
from retina_dask.features.profiles import mean_profiles, profile_edges
from retina_dask.features.ridges import dominant_eigenvalue

_STRENGTHS = {f"lambda@{sigma:g}": sigma for sigma in SCALES}
SET_FEATURES = (
    *("h", "w", "h/w", "s_e", "s_e/w", "h_e", "h-h_e", "h/h_e"),
    *("d", "l", "kappa", "mu_g", "sigma_g", "g/r"),
    *_STRENGTHS,
)


def set_features(primitives: Primitives, names: Sequence[str] = SET_FEATURES) -> Floats:
    """The named features, one row a convex set."""
    sets = primitives.sets
    columns = _profile_features(primitives, "h/h_e" in names) | _shape_features(sets)
    colours = primitives.green, primitives.red
    columns["g/r"] = ratio(*(sets.mean(sets.read(colour.for_ratios)) for colour in colours))
    for name in _STRENGTHS.keys() & names:
        hessian = (sets.read(plane) for plane in primitives.jet(_STRENGTHS[name])[3:])
        columns[name] = sets.mean(dominant_eigenvalue(*hessian))
    return np.stack([columns[name] for name in names], axis=1)


def _profile_features(primitives: Primitives, with_ratio: bool) -> dict[str, Floats]:
    sets, half = primitives.sets, primitives.geometry.half_profile
    # The patch is 1.5 widths across, and a width is at most the whole profile.
    reach = math.floor(1.5 * half)
    mean, mean_square = mean_profiles(primitives.green.normalised, sets, reach)
    height = mean[:, reach]
    edges = profile_edges(mean[:, reach - half : reach + half + 1])
    patch = np.abs(np.arange(-reach, reach + 1)) <= 0.75 * edges.width[:, None]
    patch_mean = mean.mean(axis=1, where=patch)
    patch_variance = mean_square.mean(axis=1, where=patch) - patch_mean**2
    columns = {
        "h": height,
        "w": edges.width,
        "h/w": height / edges.width,
        "s_e": edges.strength,
        "s_e/w": edges.strength / edges.width,
        "h_e": edges.height,
        "h-h_e": height - edges.height,
        "mu_g": patch_mean,
        "sigma_g": np.sqrt(np.maximum(patch_variance, 0)),
    }
    if with_ratio:  # It needs profiles of its own.
        profiles, _ = mean_profiles(primitives.green.for_ratios, sets, half)
        columns["h/h_e"] = ratio(profiles[:, half], profile_edges(profiles).height)
    return columns


def _shape_features(sets: ConvexSets) -> dict[str, Floats]:
    continues = np.diff(sets.owner, prepend=-1) == 0
    steps = np.hypot(*(sets.points - np.roll(sets.points, 1, axis=0)).T)
    turns = (sets.across * np.roll(sets.across, 1, axis=0)).sum(axis=1)
    return {
        "d": np.hypot(*sets.chords().T),
        "l": sets.total(steps * continues),
        "kappa": sets.total(turns * continues),
    }
