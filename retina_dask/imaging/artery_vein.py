"""Arteries and veins as a picture: red, blue, green for both, and white for an unknown kind."""

from typing import NamedTuple

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.imaging.placement import Placement


class Vessels(NamedTuple):
    """A vessel mask with its kinds. A crossing is both; a vessel of unknown kind is neither."""

    mask: Mask
    artery: Mask
    vein: Mask

    @classmethod
    def of_picture(cls, rgb: Bytes) -> "Vessels":
        red, green, blue = (plane > 127 for plane in cv2.split(rgb))
        crossing = green & ~red & ~blue
        return cls(red | green | blue, red & ~blue | crossing, blue & ~red | crossing)

    def picture(self) -> Bytes:
        mask, artery, vein = (plane.view(np.uint8) * np.uint8(255) for plane in self)
        return np.asarray(cv2.merge([mask & ~vein, mask & ~(artery ^ vein), mask & ~artery]))

    def on_photograph(self, placement: Placement, mask: Mask) -> "Vessels":
        """The kinds on the grid, carried to the vessels in `mask`, at the photograph's size."""
        return Vessels(mask, *(mask & (placement.to_photograph(k) >= 128) for k in self._shares()))

    def on_grid(self, placement: Placement) -> "Vessels":
        """The kinds in a photograph's own pixels, brought to the grid."""
        cover, artery, vein = map(placement.mask_to_grid, self)
        mask = cover >= 128
        return Vessels(mask, mask & (artery >= cover // 2), mask & (vein >= cover // 2))

    def _shares(self) -> list[Array]:
        """Each kind x 255, a pixel beyond the mask too, where resampling may move an edge."""
        kinds = [kind.view(np.uint8) * np.uint8(255) for kind in (self.artery, self.vein)]
        square = np.ones((3, 3), np.uint8)
        outside = self.mask.view(np.uint8) - np.uint8(1)  # 255 outside, and quicker than `where`.
        return [kind | (np.asarray(cv2.dilate(kind, square), np.uint8) & outside) for kind in kinds]
