"""A labelled photograph in the form that patches are cut from."""

from dataclasses import dataclass

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.imaging.grid import on_grid
from retina_dask.methods.protocol import Example

# The network's logits. `kind` is positive for an artery and negative for a vein.
PLANES = ("vessel", "centreline", "kind", "crossing")
# Lessons are this much finer than the working grid, so that turning a patch does not blur it.
FINER = 1.5
# The width of a centreline, in pixels of the working grid.
_CENTRELINE = 2.0


@dataclass(frozen=True)
class Lesson:
    """`picture` holds red, green, blue and the FOV; `truth` vessel, centreline, artery and vein.

    Both are (side, side, 4), from 0 to 255. `source` is the data set, which has its way of drawing.
    """

    picture: Bytes
    truth: Bytes
    source: int


def lesson(example: Example, diameter: int, thinnest: float) -> Lesson:
    """Its vessels are widened to `thinnest` pixels of a working grid of that `diameter`."""
    image, _, placement = on_grid(example.rgb, round(FINER * diameter), example.field)
    drawn = placement.mask_to_grid(example.label)
    away = from_centrelines(drawn)
    vessel = np.maximum(drawn, band(away, FINER * thinnest))
    kinds = np.zeros((*drawn.shape, 2), np.uint8)
    if example.kinds:
        kinds = np.dstack([placement.mask_to_grid(kind) for kind in example.kinds])
        added = (vessel > drawn) & (np.maximum(kinds[..., 0], kinds[..., 1]) < 128)
        kinds[added] = cv2.dilate(kinds, np.ones((3, 3), np.uint8))[added]
    picture = np.dstack([image.rgb, image.fov * np.uint8(255)])
    truth = np.dstack([vessel, band(away, FINER * _CENTRELINE), kinds])
    return Lesson(picture, truth, example.source)


def from_centrelines(share: Bytes) -> Array:
    """Each pixel's distance from the nearest centreline of a label."""
    from skimage.morphology import skeletonize

    return cv2.distanceTransform((~skeletonize(share >= 80)).view(np.uint8), cv2.DIST_L2, 5)


def band(away: Array, width: float) -> Bytes:
    """The share of each pixel, 0 to 255, that lines of this `width` cover."""
    return np.asarray(255 * (width / 2 + 0.5 - away).clip(0, min(width, 1)), np.uint8)
