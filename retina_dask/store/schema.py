"""Every stored array and table column, declared once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from retina_dask.basics.columns import Column
from retina_dask.decoding.columns import PHOTOGRAPH_COLUMNS
from retina_dask.imaging.columns import QUALITY_COLUMNS
from retina_dask.imaging.placement import Placement
from retina_dask.measures.columns import MEASURE_COLUMNS

OK, FAILED, PENDING = "ok", "failed", "pending"


@dataclass(frozen=True)
class Variable:
    """An array with an `image` axis before `dims`. Stored values over `unit` are its true ones."""

    name: str
    dims: tuple[str, ...]
    dtype: str
    fill: float
    meaning: str
    unit: int = 1


PROBABILITY = Variable("probability", ("y", "x"), "uint8", 0, "Vessel probability", unit=255)
MASK = Variable("mask", ("y", "x"), "uint8", 255, "1 for vessel, 0 for background")
FOV = Variable("fov", ("y", "x"), "uint8", 255, "1 inside the field of view, 0 outside")
RGB = Variable("rgb", ("y", "x", "channel"), "uint8", 0, "The photograph, filled outside the FOV")
LABEL = Variable("label", ("y", "x"), "uint8", 0, "Share of the pixel labelled vessel", unit=255)


def scale_variable(name: str, meaning: str) -> Variable:
    """One plane of the scale space."""
    return Variable(name, ("scale", "y", "x"), "float32", float("nan"), meaning)


IDENTITY_COLUMNS = (
    Column("id", "string", "The manifest's id, else the path below the input folder"),
    Column("path", "string", "Where the image was read from"),
    Column("status", "string", "ok, failed or pending"),
    Column("reason", "string", "Why the image failed, as 'cause: detail'"),
)
GEOMETRY_COLUMNS = (
    Column("height", "int64", "Height of the photograph as a viewer shows it", "px"),
    Column("width", "int64", "Width of the photograph as a viewer shows it", "px"),
    Column("fov_centre_y", "float64", "Row of the centre of the FOV's circle", "px"),
    Column("fov_centre_x", "float64", "Column of the centre of the FOV's circle", "px"),
    Column("fov_diameter", "float64", "Diameter of the FOV's circle", "px"),
    Column("grid_top", "int64", "First row of the square that the working grid shows", "px"),
    Column("grid_left", "int64", "First column of that square", "px"),
    Column("grid_size", "int64", "Side of that square", "px"),
)
FILE_COLUMNS = (
    Column("fov_path", "string", "The FOV mask that was supplied, if any"),
    Column("label_path", "string", "The vessel label that came with the image, if any"),
    Column("file_size", "int64", "Size of the file", "bytes"),
    Column("checksum", "string", "SHA-256 of the file"),
)
# The columns that users see, in order. A manifest's own follow them.
COLUMNS = (
    *IDENTITY_COLUMNS,
    *GEOMETRY_COLUMNS,
    *QUALITY_COLUMNS,
    *MEASURE_COLUMNS,
    *PHOTOGRAPH_COLUMNS,
    *FILE_COLUMNS,
)
# Kept in the store, left out of exports.
INTERNAL_COLUMNS = (
    Column("row_number", "int64", "Position along the arrays' image axis"),
    Column("file_modified", "int64", "When the file last changed", "ns since 1970"),
    Column("companions", "string", "The state of the masks and manifest facts that were used"),
    Column("digests", "string", "XXH3-64 of the image's part of each array, as name=hex"),
)
# What a row needs for `placement_of`, and for `Store.read_map`.
PLACEMENT_COLUMNS = ("height", "width", "grid_top", "grid_left", "grid_size")
MAP_COLUMNS = ("row_number", "digests")
# A manifest's column of one of these names stands in for what the file's header says.
MANIFEST_WINS = ("laterality", "camera")
# The columns that are known before an image is read.
LISTED_COLUMNS = (
    "id",
    "path",
    "fov_path",
    "label_path",
    "file_size",
    "file_modified",
    "companions",
)


def result_columns(dicom_tags: Iterable[str]) -> list[str]:
    """The columns that working on an image fills in."""
    declared = (column.name for column in (*COLUMNS, *INTERNAL_COLUMNS))
    found = [name for name in declared if name not in (*LISTED_COLUMNS, "row_number")]
    return [*found, *(f"dicom_{tag}" for tag in dicom_tags)]


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    """The Arrow form of some declared columns."""
    return pa.schema([(column.name, pa.type_for_alias(column.dtype)) for column in columns])


def placement_of(row: Mapping[str, Any], side: int) -> Placement:
    """Where a grid of `side` pixels lies on the photograph of an `ok` row."""
    height, width, top, left, size = (row[name] for name in PLACEMENT_COLUMNS)
    return Placement(height, width, top, left, size, side)


def cause_of(reason: str) -> str:
    """The part of a reason by which failures are grouped; it names no file."""
    return reason.partition(":")[0]
