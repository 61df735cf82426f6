"""Micrometres, from a stated pixel size or else from the eye's own anatomy."""

import math

from retina_dask.imaging.landmarks import Landmarks

# Adults' means. From the disc's centre to the fovea varies by 7% between people; the disc by more.
FOVEA_UM = 4760.0
DISC_UM = 1800.0


def pixel_size(stated_um: float | None, landmarks: Landmarks) -> tuple[float, str] | None:
    """The micrometres in one of the landmarks' pixels, and what says so."""
    if stated_um:
        return stated_um, "pixel_spacing"
    if landmarks.disc and landmarks.fovea and landmarks.disc != landmarks.fovea:
        return FOVEA_UM / math.dist(landmarks.disc, landmarks.fovea), "disc_to_fovea"
    if landmarks.disc_diameter:
        return DISC_UM / landmarks.disc_diameter, "disc_diameter"
    return None
