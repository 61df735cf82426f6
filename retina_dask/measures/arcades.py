"""The angle at the disc between the upper and the lower temporal arcade."""

import math

import numpy as np

from retina_dask.measures.cuts import Cuts
from retina_dask.measures.eye import Eye, at, within

# Where the arcades are sought: in disc-to-fovea distances, and as an angle from the fovea.
_NEAR, _FAR, _WIDEST = 0.4, 0.9, math.radians(95)
_LEAST_IN_VIEW = 0.8
_SECTOR = np.outer(np.linspace(_NEAR, _FAR, 8), np.exp(1j * np.linspace(0, _WIDEST, 16)))


def arcade_angle(eye: Eye, cuts: Cuts) -> float:
    """In degrees; NaN unless both arcades are in view.

    An arcade's direction is the mean over the vessels on its side, each weighted by its flow,
    which goes with the fourth power of its width. So no one vessel has to be picked.
    """
    if eye.disc is None or eye.to_fovea is None:
        return math.nan
    sectors = eye.disc + eye.to_fovea * np.array([_SECTOR, _SECTOR.conj()])
    if at(eye.fov, sectors).mean(axis=(1, 2)).min() < _LEAST_IN_VIEW:
        return math.nan
    places = (cuts.points - eye.disc) / eye.to_fovea
    distance, angle = np.abs(places), np.angle(places)
    flow = (cuts.length * cuts.width**4)[:, None] * within(distance, (_NEAR, _FAR))
    sides = [flow * ((side > 0) & (side < _WIDEST)) for side in (angle, -angle)]
    if not all(side.any() for side in sides):
        return math.nan
    return sum(math.degrees(np.average(np.abs(angle), weights=side)) for side in sides)
