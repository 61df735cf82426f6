"""The stage that measures the vessels."""

from contextlib import suppress
from typing import TYPE_CHECKING

from retina_dask.basics.errors import Unavailable
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.measures.columns import MEASURE_COLUMNS
from retina_dask.measures.eye import Eye
from retina_dask.stages.case import Case
from retina_dask.stages.stage import VESSELS, Made, Stage

if TYPE_CHECKING:
    from retina_dask.measures.equivalents import Trunk


def eye_of(case: Case, photograph: bool = True) -> Eye:
    """What a row offers to be measured, with its photograph if that is wanted and in reach."""
    pixels = None
    if photograph and case.has_photograph:
        with suppress(Unavailable):
            pixels = case.photograph()
    kinds = (case.vessels.artery, case.vessels.vein) if case.has_kinds else None
    landmarks = Landmarks.of_row(case.row).on_grid(case.placement)
    pixel = 1 if case.has_photograph else max(case.placement.length_to_grid(1.0), 1)
    return Eye(case.cover, case.fov, case.field.diameter, kinds, landmarks, pixels, pixel)


def eye_as_measured(case: Case) -> Eye:
    """The eye from which the row's own numbers came, as far as it can be had."""
    return eye_of(case, case.row.get("calibre_source") != "mask")


def equivalent_vessels(case: Case) -> list["Trunk"]:
    """The arteries, then the veins, behind a row's CRAE and CRVE, in the grid's pixels."""
    from retina_dask.measures.survey import survey

    found = survey(eye_as_measured(case)).equivalents.values()
    return [trunk for equivalent in found for trunk in equivalent.trunks()]


def _measure(case: Case) -> Made:
    from retina_dask.measures.summary import measure_eye

    return Made(measure_eye(eye_of(case)))


MEASURES = Stage("measures", 2, _measure, (*VESSELS, *Landmarks().row()), MEASURE_COLUMNS)
