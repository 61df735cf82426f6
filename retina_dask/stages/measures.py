"""The stage that measures the vessels."""

from retina_dask.measures.columns import MEASURE_COLUMNS
from retina_dask.stages.case import Case
from retina_dask.stages.stage import VESSELS, Made, Stage


def grid_units(case: Case) -> tuple[float, float | None]:
    """The FOV's diameter in grid pixels, and a grid pixel's size in micrometres if known."""
    spacing = case.row.get("pixel_spacing_um")
    return case.field.diameter, spacing * case.placement.scale if spacing else None


def _measure(case: Case) -> Made:
    from retina_dask.measures.summary import measure_mask

    return Made(measure_mask(case.cover, case.fov, *grid_units(case)))


MEASURES = Stage("measures", 1, _measure, (*VESSELS, "pixel_spacing_um"), MEASURE_COLUMNS)
