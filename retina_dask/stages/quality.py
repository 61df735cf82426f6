"""The stage that scores a photograph's quality."""

from retina_dask.imaging.columns import PICTURE_FLAGS, QUALITY_COLUMNS
from retina_dask.imaging.quality import assess
from retina_dask.stages.case import Case
from retina_dask.stages.stage import IMAGE, Made, Stage


def _assess(case: Case) -> Made:
    scores = assess(case.image, case.field)
    flags = [flag for flag in str(scores["quality_flags"] or "").split(";") if flag]
    flags = [f for f in flags if f != "low_resolution"]
    flags += ["low_resolution"] * (case.row["fov_diameter"] < 200)
    return Made(scores | {PICTURE_FLAGS.name: ";".join(flags) or None})


QUALITY = Stage("quality", 1, _assess, IMAGE, QUALITY_COLUMNS)
