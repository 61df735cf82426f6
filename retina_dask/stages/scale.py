"""The stage that gives lengths in micrometres, from the row's columns alone."""

from retina_dask.basics.columns import Row
from retina_dask.imaging.grade import is_possible_spacing
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.measures.columns import LENGTHS, MICROMETRES, SCALE_COLUMNS
from retina_dask.measures.scale import pixel_size
from retina_dask.stages.case import Case
from retina_dask.stages.stage import Made, Stage


def scale_of(case: Case) -> tuple[float, str] | None:
    """The field's diameter in micrometres, and what says so."""
    diameter = case.row["fov_diameter"]
    found = pixel_size(case.row.get("pixel_spacing_um"), Landmarks.of_row(case.row))
    if found is None or not is_possible_spacing(found[0], diameter):
        return None
    return found[0] * diameter, found[1]


def _convert(case: Case) -> Made:
    if not (scale := scale_of(case)):
        return Made()
    field_um, source = scale
    lengths: Row = {n + MICROMETRES: case.row[n] * field_um for n in LENGTHS if n in case.row}
    return Made(lengths | {"fov_diameter_um": field_um, "scale_source": source})


_READS = ("fov_diameter", "pixel_spacing_um", *Landmarks().row(), *LENGTHS)
SCALE = Stage("scale", 1, _convert, _READS, SCALE_COLUMNS)
