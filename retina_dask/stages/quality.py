"""The stage that scores a photograph's quality."""

from retina_dask.imaging.columns import QUALITY_COLUMNS
from retina_dask.imaging.quality import assess
from retina_dask.stages.case import Case
from retina_dask.stages.stage import IMAGE, Made, Stage


def _assess(case: Case) -> Made:
    return Made(assess(case.image, case.field))


# Version 2 adds columns, and redefines none.
_NAMES = tuple(column.name for column in QUALITY_COLUMNS)
QUALITY = Stage("quality", 2, _assess, IMAGE, QUALITY_COLUMNS, steady=_NAMES)
