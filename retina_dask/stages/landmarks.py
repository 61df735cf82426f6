"""The stage that finds the optic disc, the fovea, the eye's side and the kind of field."""

from functools import partial

from retina_dask.decoding.photographs import load_mask
from retina_dask.decoding.sources import patiently
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.methods.landmarks.columns import LANDMARK_COLUMNS
from retina_dask.methods.landmarks.rows import landmark_row
from retina_dask.methods.model import Model
from retina_dask.stages.case import Absent, Case
from retina_dask.stages.stage import IMAGE, Made, Stage

_VERSION = 1
_READS = (*IMAGE, "corrections", *(f"stated_{p}_{xy}" for p in ("disc", "fovea") for xy in "xy"))


def landmark_stage(model: Model) -> Stage:
    version = f"{_VERSION}.{model.digest[:8]}"
    return Stage("landmarks", version, partial(_find, model), _READS, LANDMARK_COLUMNS)


def _find(model: Model, case: Case) -> Made:
    from retina_dask.methods.landmarks.finder import finder_of

    given = Landmarks.of_row(case.row, "stated_"), _corrected(case), "correction"
    try:
        find = partial(finder_of(model).find, case.image)
    except Absent:
        return Made(landmark_row(case.placement, case.row, *given))
    return Made(landmark_row(case.placement, find, *given))


def _take(case: Case) -> Made:
    """Beside a vessel mask there are only the landmarks that people give."""
    placement, drawn, by = case.placement, _corrected(case), "correction"
    if drawn is None and (url := case.row.get("disc_path")):
        shape = placement.height, placement.width
        mask = case.call(patiently, load_mask, url, shape, case.record.path)
        drawn, by = Landmarks.of_disc_mask(mask), "manifest"
    return Made(landmark_row(placement, {}, Landmarks.of_row(case.row, "stated_"), drawn, by))


def _corrected(case: Case) -> Landmarks | None:
    picture = case.correction("disc")
    return None if picture is None else Landmarks.of_disc_mask(picture > 0)


GIVEN_LANDMARKS = Stage("landmarks", _VERSION, _take, (*_READS, "disc_stamp"), LANDMARK_COLUMNS)
