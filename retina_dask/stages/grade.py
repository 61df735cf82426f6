"""The stage that says whether a row's measurements can be used, from its columns alone."""

from retina_dask.imaging.columns import GRADE_COLUMNS, PICTURE_FLAGS
from retina_dask.stages.case import Case
from retina_dask.stages.stage import Made, Stage


def _grade(case: Case) -> Made:
    return Made({"quality_flags": case.row.get(PICTURE_FLAGS.name)})


GRADE = Stage("grade", 1, _grade, (PICTURE_FLAGS.name,), GRADE_COLUMNS)
