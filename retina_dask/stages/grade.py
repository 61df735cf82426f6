"""The stage that says whether a row's measurements can be used, from its columns alone."""

from retina_dask.imaging.columns import GRADE_COLUMNS
from retina_dask.imaging.grade import READS, grade
from retina_dask.stages.case import Case
from retina_dask.stages.stage import Made, Stage


def _grade(case: Case) -> Made:
    return Made(grade(case.row))


GRADE = Stage("grade", 1, _grade, READS, GRADE_COLUMNS)
