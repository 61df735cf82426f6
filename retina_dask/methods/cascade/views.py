"""The cascade's training material: views of a labelled photograph, and what is asked of a pixel."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.imaging.augment import degrade
from retina_dask.methods.protocol import Example

# At full strength a view is up to e^-0.3 = 0.74 or e^0.3 = 1.35 times the working diameter.
_LOG_ZOOM = 0.3
_SQUARE = np.ones((3, 3), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class View:
    """A green plane on a working grid, with the `label` of each pixel from 0 to 1."""

    green: Bytes
    fov: Mask
    label: Floats

    def targets(self) -> Floats:
        """(side, side, 3): the label, and those of observers who mark a pixel wider or narrower.

        A metric that predicts all three can tell an edge from a faint centre line, which is what
        new neighbours need in order to follow another way of labelling.
        """
        return np.dstack(
            [self.label, cv2.dilate(self.label, _CROSS), cv2.erode(self.label, _CROSS)]
        )


def views(
    example: Example, diameter: int, count: int, strength: float, widen: float, random: Generator
) -> Iterator[View]:
    """`count` views at random scales, each degraded at `strength`."""
    for _ in range(count):
        zoom = np.exp(_LOG_ZOOM * strength * random.uniform(-1, 1))
        image, share = example.on_grid(round(diameter * zoom))
        green, share = degrade(image, share, strength, random)
        yield View(green, image.fov, widen_thin(share, widen))


def widen_thin(share: Floats, most: float) -> Floats:
    """Raise vessels thinner than a pixel towards a full one, by a factor of at most `most`.

    Such a vessel covers under half of every pixel on its way, so it would never win a vote.
    """
    peak: Array = cv2.dilate(share, _SQUARE)
    return np.divide(share, np.maximum(peak, 1 / most), dtype=np.float32)
