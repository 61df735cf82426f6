"""The first stages: where the field and the grid lie, and what the file says of itself."""

from retina_dask.imaging.columns import PICTURE_FLAGS
from retina_dask.imaging.fov import field_from_mask
from retina_dask.imaging.vessel_field import field_around
from retina_dask.stages.case import PATIENT_ID, Case
from retina_dask.stages.original import located
from retina_dask.stages.stage import Made, Stage
from retina_dask.store.arrays import FOV
from retina_dask.store.columns import (
    CHECKSUM,
    FACTS,
    GEOMETRY_COLUMNS,
    HEADER_COLUMNS,
    dicom_columns,
)
from retina_dask.store.info import StoreSettings


def _locate(case: Case) -> Made:
    where = case.reach(case.original.locate)
    (checksum,) = case.original.checksums
    return Made({**where.geometry, "checksum": checksum}, {FOV.name: where.fov})


def _locate_mask(case: Case) -> Made:
    vessels, supplied, checksum = case.reach(lambda: case.mask_file)
    field = field_around(vessels.mask) if supplied is None else field_from_mask(supplied)
    where = located(field, case.store.info.settings.diameter)
    flags = "fov_estimated" if supplied is None else None
    values = {**where.geometry, "fov_fit": None, "checksum": checksum, PICTURE_FLAGS.name: flags}
    return Made(values, {FOV.name: where.fov})


def _read_header(case: Case) -> Made:
    header = case.reach(lambda: case.original.header(case.row))
    values = {f"header_{name}" if name in FACTS else name: value for name, value in header.items()}
    if case.store.info.settings.dicom_person:
        values["header_person"] = header.get(f"dicom_{PATIENT_ID}")
    return Made(values)


_COLUMNS = (*GEOMETRY_COLUMNS, CHECKSUM)
GRID = Stage("grid", 1, _locate, ("fov_stamp",), _COLUMNS, (FOV,))
MASK_GRID = Stage("grid", 1, _locate_mask, ("fov_stamp",), (*_COLUMNS, PICTURE_FLAGS), (FOV,))


def header_stage(settings: StoreSettings) -> Stage:
    columns = (*HEADER_COLUMNS, *dicom_columns(settings.dicom_tags))
    version = "1" + ".person" * settings.dicom_person
    names = tuple(column.name for column in columns)
    return Stage("header", version, _read_header, ("checksum",), columns, steady=names)
