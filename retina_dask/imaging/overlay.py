"""Vessels, landmarks and zones drawn over their photograph."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.landmarks import ZONE_B, ZONE_C, Landmarks, closed_curve

# By 2 x vein + artery. Cyan, for an unknown kind, stands out from a red fundus, also for readers
# who confuse red and green; so does an artery whose red leans to magenta.
VESSEL_COLOURS = (0, 255, 255), (255, 0, 100), (0, 70, 255), (0, 255, 0)
OPACITY = 0.7
LANDMARK_COLOUR = (255, 255, 0)
ZONE_COLOUR = (255, 255, 255)

_KEPT = round(256 * (1 - OPACITY))
_TINTS = np.array(VESSEL_COLOURS) * (256 - _KEPT) + 128
# Lines are this share of the picture's shorter side wide.
_LINE = 1 / 600


def overlay(
    rgb: Bytes, vessels: Vessels | Mask, landmarks: Landmarks | None = None, *, copy: bool = True
) -> Bytes:
    """An (h, w, 3) photograph with `vessels` and `landmarks`, both in its own pixels, drawn on it.

    The disc is outlined and the fovea crossed. Zone B lies between the two solid rings, and zone C
    reaches from the inner one to the dashed one. Without `copy`, `rgb` itself may be drawn on.
    """
    picture: Array = np.array(rgb, order="C") if copy else np.require(rgb, requirements=["C", "W"])
    kinds = isinstance(vessels, Vessels)
    planes = [np.ascontiguousarray(p, bool) for p in (vessels if kinds else [vessels])]
    if any(plane.shape != picture.shape[:2] for plane in planes):
        raise ValueError(f"the vessels are {planes[0].shape} and the picture {picture.shape[:2]}")
    mask, artery, vein = planes if kinds else planes * 3
    _tint(picture, mask, artery, vein, _TINTS if kinds else _TINTS[[0] * 4])
    if landmarks:
        _draw(picture, landmarks)
    return picture


def _draw(picture: Bytes, landmarks: Landmarks) -> None:
    side = min(picture.shape[:2])
    width = max(1, round(side * _LINE))

    def lines(curves: Array, colour: tuple[int, int, int], closed: bool = False) -> None:
        corners = np.rint(16 * np.stack([curves.real, curves.imag], axis=-1)).astype(np.int32)
        # Smoothing is slow, and shows only on thin lines.
        kind = cv2.LINE_AA if width < 3 else cv2.LINE_8
        cv2.polylines(picture, list(corners), closed, colour, width, kind, shift=4)

    def cross(y: float, x: float, arm: float) -> None:
        lines(complex(x, y) + arm * side * np.array([[-1, 1], [-1j, 1j]]), LANDMARK_COLOUR)

    if (middle := landmarks.zone_centre) and landmarks.disc_diameter:
        centre = complex(middle.x, middle.y)
        ring = closed_curve(np.full(2, landmarks.disc_diameter))
        lines(centre + np.outer(ZONE_B, ring), ZONE_COLOUR, closed=True)
        lines((centre + ZONE_C[1] * ring).reshape(-1, 2), ZONE_COLOUR)
        lines(landmarks.edge()[None], LANDMARK_COLOUR, closed=True)
    if landmarks.disc:
        cross(*landmarks.disc, 0.006)
    if landmarks.fovea:
        cross(*landmarks.fovea, 0.02)


@kernel
def _tint(picture: Bytes, mask: Mask, artery: Mask, vein: Mask, tints: Array) -> None:
    height, width = mask.shape
    for y in range(height):
        for start in range(0, width, 32):
            run = mask[y, start : start + 32]
            any_set = False
            for x in range(len(run)):
                any_set |= run[x]
            for x in range(start, start + len(run) * any_set):
                if mask[y, x]:
                    kind = 2 * vein[y, x] + artery[y, x]
                    for c in range(3):
                        picture[y, x, c] = (_KEPT * picture[y, x, c] + tints[kind, c]) >> 8
