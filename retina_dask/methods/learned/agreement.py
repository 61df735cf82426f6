"""Which vessels are arteries and which veins."""

import numpy as np

from retina_dask.basics.arrays import Floats, Mask
from retina_dask.imaging.levels import first_vessel_level, to_levels
from retina_dask.methods.learned.filters import Response

# A pixel is both artery and vein above this logit of a crossing.
_CROSSING = 0.5


def arteries_and_veins(
    response: Response, votes: Floats, threshold: float, side: int
) -> tuple[Mask, Mask]:
    """Two planes that together cover the vessel mask."""
    vessel = np.flatnonzero(to_levels(votes[None])[0] >= first_vessel_level(threshold))
    pixels, (kind, crossing) = response.pixels[vessel], response.logits[2:, vessel]
    artery, vein = np.zeros((2, side, side), bool)
    artery.ravel()[pixels] = (kind > 0) | (crossing > _CROSSING)
    vein.ravel()[pixels] = (kind <= 0) | (crossing > _CROSSING)
    return artery, vein
