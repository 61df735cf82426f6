"""A photograph with what is known of its landmarks, ready for training views to be cut from."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.sighting import CloseUp, Overview

_COARSE, _FINE = 256, 448
# What the networks must show before their own answer is used as a label.
_SURE, _CLEAR_MARGIN = 0.85, 0.1


@dataclass(frozen=True)
class Lesson:
    """`coarse` and `fine` hold red, green, blue and the FOV; `detail` the vessels' contrast.

    `axis` runs from the disc to the fovea, even when that is out of view. `radii` outline the
    disc about `centroid`. Positions are those of `looks`, and None is unknown.
    """

    coarse: Bytes
    fine: Bytes
    detail: Bytes
    disc: complex | None
    fovea: complex | None
    axis: complex | None
    centroid: complex | None
    radii: Array | None
    marked_disc: bool

    @property
    def picture(self) -> tuple[Bytes, Bytes]:
        """The colours and the FOV, as the networks take them."""
        return looks.colours_and_fov(self.fine)


def lesson(image: GridImage, marked: Landmarks, outlined: Landmarks) -> Lesson:
    """From the centres that somebody marked, and the disc that somebody outlined, on the grid."""
    side = len(image.fov)
    position = partial(looks.position_of_point, side=side)
    picture = np.dstack([image.rgb, image.fov * np.uint8(255)])
    coarse = looks.shrunk(picture, _COARSE)
    green = coarse[..., 1] + np.float32(8)
    detail = np.minimum(green / cv2.GaussianBlur(green, (0, 0), 3), 1.03) * 128
    detail = np.where(coarse[..., 3] == 255, detail, 128).round().astype(np.uint8)
    disc, fovea = position(marked.disc or outlined.disc), position(marked.fovea)
    axis = None if disc is None or fovea is None else fovea - disc
    radii = outlined.radii() / side if outlined.disc else None
    fine = looks.shrunk(picture, _FINE)
    return Lesson(
        coarse,
        fine,
        detail,
        disc,
        fovea,
        axis,
        position(outlined.disc),
        radii,
        marked.disc is not None,
    )


def with_centres(known: Lesson, overview: Overview) -> Lesson:
    """Add the centres of which the network is sure."""
    if known.axis is not None:
        return known
    survey = overview.survey(*known.picture)
    disc, fovea = (
        peak.at if given is None and peak.belief > _SURE else given
        for given, peak in ((known.disc, survey.disc), (known.fovea, survey.fovea))
    )
    axis = None if disc is None else survey.axis if fovea is None else fovea - disc
    return replace(known, disc=disc, fovea=fovea, axis=axis)


def with_outline(known: Lesson, close_up: CloseUp) -> Lesson:
    """Add the network's own outline, where it is clear."""
    if known.radii is not None or known.disc is None or known.axis is None:
        return known
    margin = close_up.margin(*known.picture, known.disc, abs(known.axis))
    if margin.doubt > _CLEAR_MARGIN or abs(margin.centre - known.disc) > 0.15 * margin.diameter:
        return known
    return replace(known, centroid=margin.centre, radii=margin.radii)
