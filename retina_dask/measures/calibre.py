"""Each cut's width from the photograph, the same whether that is sharp or blurred."""

from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.measures.bands import Bands, fit_bands
from retina_dask.measures.cuts import Cuts
from retina_dask.measures.profiles import Profiles

# No vessel is quite a flat band, so what a fit reads depends on how sharply it sees. Every
# photograph is therefore brought to this blur, in thousandths of the field, which is about the
# most that a usable one has.
COMMON_BLUR = 2.0
# Cuts enough to tell a photograph's blur.
_PROBES = 150
# How far, as a share, widths stray from what the mask predicts.
_STRAY = 0.05
# A fit's residuals are not independent, so it overrates itself by about this factor of variance.
_DOUBT = 4.0


class Calibres(NamedTuple):
    """Each cut's width with its relative error, and the blur; in thousandths of the field."""

    width: Array
    error: Array
    blur: float


def fit_calibres(profiles: Profiles, cuts: Cuts, kind: Array, diameter: float) -> Calibres:
    """`kind` runs from 1 for an artery to -1 for a vein."""
    probes = profiles.every(max(1, len(cuts) // _PROBES))
    blur = fit_bands(probes, np.empty((len(probes.width), 0)), 1.5, steps=5).blur
    alike = profiles.blurred(COMMON_BLUR**2 - blur**2)
    bands = fit_bands(alike, _blur_pattern(cuts, diameter), max(blur, COMMON_BLUR), steps=4)
    if blur > COMMON_BLUR:  # Nothing was added, and the second fit has had longer to get there.
        blur = bands.blur
    return Calibres(*_with_mask(bands, cuts, profiles.width, kind), blur)


def _blur_pattern(cuts: Cuts, diameter: float) -> Array:
    """Focus changes across the field, and astigmatism or movement blurs one direction most."""
    middle = cuts.points.shape[1] // 2
    place = (cuts.points[:, middle] - cuts.points[:, middle].mean()) * (2 / diameter)
    outwards, direction = np.abs(place) ** 2, cuts.normals[:, middle] ** 2
    terms = place.real, place.imag, outwards - outwards.mean(), direction.real, direction.imag
    return np.column_stack(terms)


def _with_mask(bands: Bands, cuts: Cuts, rough: Array, kind: Array) -> tuple[Array, Array]:
    """Blend each fitted width with the width usual for a cut that is as wide in the mask.

    The mask ranks vessels with little noise, but blur swells it; a fit is right on average, but
    is noisy for a thin or crowded vessel. So the fits of this photograph calibrate its mask.
    """
    # One cut's width in the mask is noisy enough to flatten the law; its segment's is not.
    along = cuts.mean_by_segment(rough, 0)[cuts.segment]
    terms = np.column_stack([np.ones(len(kind)), kind, *np.log(np.maximum([rough, along], 1))])
    slight = 1e-6 * np.eye(terms.shape[1])
    usual = np.maximum(rough, 1.0) ** 2
    for _ in range(4):
        excess = (bands.squared_width / usual - 1).clip(-3, 3)
        noise = _DOUBT * bands.variance / usual**2
        # The wide vessels, which decide CRAE and CRVE, count most.
        weight = usual / (noise + (4 * _STRAY) ** 2 + excess**2 / 4)
        weighted = terms.T * weight
        law = np.linalg.solve(weighted @ terms + slight, weighted @ (np.log(usual) + excess))
        usual = np.exp((terms @ law).clip(0, 10))
    noise = _DOUBT * bands.variance / usual**2
    gain = (2 * _STRAY) ** 2 / (noise + (2 * _STRAY) ** 2)
    squared = usual + gain * (bands.squared_width - usual)
    return np.sqrt(squared.clip(usual / 4, usual * 4)), np.sqrt(gain * noise) / 2
