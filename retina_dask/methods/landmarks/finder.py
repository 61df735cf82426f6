"""From the networks' beliefs to landmarks, or to the reason why there are none."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.landmarks import Landmarks, Point, closed_curve
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.layout import Found, field_of, side_of
from retina_dask.methods.landmarks.method import Parts
from retina_dask.methods.landmarks.sighting import CloseUp, Margin, Overview, Peak, Survey
from retina_dask.methods.model import Model

# The belief that a landmark needs where the other bears it out, and where it stands alone.
_SURE, _SURE_ALONE = 0.5, 0.8
# The distance between the two, over the span that the size of the anatomy suggests.
_SPANS = 0.6, 1.5
# Shares of the disc's area in doubt. Exudates can draw a fair belief, but have no clear margin.
_CLEAR, _MOST_DOUBT = 0.15, 0.2
_LEAST_IN_VIEW = 0.5


class Finder:
    """A landmarks model, ready to run. Several threads may use it at once."""

    def __init__(self, model: Model) -> None:
        overview, close_up, shifts = Parts.of(model.fitted)
        self._overview, self._close_up = Overview(overview), CloseUp(close_up)
        self._disc_shift, self._fovea_shift = (complex(x, y) for x, y in shifts)

    def find(self, image: GridImage, given: Landmarks | None = None) -> Found:
        """The landmarks in the grid's pixels. What is `given` is kept, and guides the rest."""
        marks = given = given or Landmarks()
        rgb, fov = image.rgb, image.fov.view(np.uint8)
        survey = self._overview.survey(rgb, fov)
        if given.disc and given.fovea:
            survey = survey._replace(span=max(math.dist(given.disc, given.fovea) / len(fov), 0.1))
        seen_disc, seen_fovea = _believed(survey, *looks.positions_of(given, len(fov)))
        no_disc = no_fovea = None
        if not (given.disc or seen_disc):
            no_disc = f"disc_{_why(survey.disc)}"
        elif given.disc_diameter is None:
            marks, no_disc = self._disc(rgb, fov, survey, given.disc)
        fovea = given.fovea
        if not (fovea or seen_fovea):
            no_fovea = f"fovea_{_why(survey.fovea)}"
        elif not fovea:
            at = self._close_up.fovea(rgb, fov, survey.fovea.at, survey.span)
            at += self._fovea_shift * survey.span
            if _in_view(np.array([at]), fov):
                fovea = looks.point_of(at, len(fov))
            else:
                no_fovea = "fovea_out_of_view"
        marks = replace(marks, fovea=fovea)

        start, end = looks.positions_of(marks, len(fov))
        axis: complex | None
        if start is not None and end is not None:
            axis, span = end - start, abs(end - start)
        else:
            axis, span = survey.axis if marks.disc or fovea else None, survey.span
        eye = side_of(axis)
        if not (given.disc and given.fovea) and side_of(survey.axis) not in (None, eye):
            eye = None
        reasons = tuple(filter(None, (no_disc, no_fovea)))
        return Found(marks, eye, field_of(start, end, axis, span), reasons)

    def _disc(
        self, rgb: Bytes, fov: Bytes, survey: Survey, stated: Point | None
    ) -> tuple[Landmarks, str | None]:
        """The disc with its outline, or as much of it as is sure and the reason for the rest."""
        side = len(fov)
        near = looks.position_of_point(stated, side) if stated else survey.disc.at
        assert near is not None
        margin = self._close_up.margin(rgb, fov, near, survey.span)
        if not stated and survey.disc.belief < _SURE_ALONE and margin.doubt > _CLEAR:
            return Landmarks(), "disc_unsure"
        if fault := _fault(margin, near, fov):
            return Landmarks(stated or looks.point_of(near, side)), f"outline_{fault}"
        if stated:
            return Landmarks.of_radii(stated, margin.radii * side), None
        shift = self._disc_shift * looks.DISCS_PER_SPAN * margin.diameter
        centre = looks.point_of(margin.centre + shift, side)
        assert centre is not None
        return _outlined(centre, margin.radii * side, -shift * side), None


@lru_cache(maxsize=2)
def finder_of(model: Model) -> Finder:
    return Finder(model)


def _believed(survey: Survey, disc: complex | None, fovea: complex | None) -> tuple[bool, bool]:
    """Whether to believe each peak. A landmark that was given is certain."""
    one, other = (
        peak if given is None else Peak(given, 2.0, 0.0)
        for peak, given in ((survey.disc, disc), (survey.fovea, fovea))
    )
    if min(one.belief, other.belief) < _SURE:
        return one.belief >= _SURE_ALONE, other.belief >= _SURE_ALONE
    if _SPANS[0] < abs(one.at - other.at) / survey.span < _SPANS[1]:
        return True, True
    return one.belief >= max(other.belief, _SURE_ALONE), other.belief > max(one.belief, _SURE_ALONE)


def _why(peak: Peak) -> str:
    return "out_of_view" if peak.absence > 0.5 else "unsure"


def _fault(margin: Margin, near: complex, fov: Bytes) -> str | None:
    """Why an outline cannot be used, if it cannot."""
    if margin.doubt > _MOST_DOUBT or abs(margin.centre - near) >= margin.diameter / 2:
        return "unsure"
    edge = margin.centre + closed_curve(margin.radii)
    return "out_of_view" if _in_view(edge, fov) < _LEAST_IN_VIEW else None


def _in_view(positions: Array, fov: Bytes) -> float:
    """The share of some positions that lie in the field."""
    pixels = looks.pixel_of(positions, len(fov))
    y, x = (np.rint(axis).astype(int).clip(0, len(fov) - 1) for axis in (pixels.imag, pixels.real))
    return float(fov[y, x].mean())


def _outlined(centre: Point, radii: Array, lean: complex) -> Landmarks:
    """A disc whose `radii` were measured from a point `lean` away from `centre`."""
    edge = closed_curve(radii) + lean
    bearings = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return Landmarks.of_radii(
        centre, np.interp(bearings, np.angle(edge), abs(edge), period=2 * np.pi)
    )
