"""Every column of the table, declared once."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from retina_dask.basics.columns import Column
from retina_dask.decoding.columns import PHOTOGRAPH_COLUMNS
from retina_dask.imaging.columns import FIELD_COLUMNS, GRADE_COLUMNS, QUALITY_COLUMNS
from retina_dask.inputs.columns import LISTED
from retina_dask.measures.columns import MEASURE_COLUMNS, SCALE_COLUMNS
from retina_dask.methods.landmarks.columns import LANDMARK_COLUMNS

OK, FAILED, PENDING = "ok", "failed", "pending"
# A row that keeps its place along the arrays, and nothing else. Users never see it.
REMOVED = "removed"
ACCEPT, REJECT = "accept", "reject"

_LISTED = {column.name: column for column in LISTED}
_SHOWN_FIRST = ("id", "path")

STATUS_COLUMNS = (
    Column("status", "string", "ok, failed or pending"),
    Column("reason", "string", "Why the image failed or is held up, as 'cause: detail'"),
)
PEOPLE_COLUMNS = (
    Column("person", "string", "Whose eye it is, from the manifest, the file's name or DICOM"),
    Column("visit", "string", "The visit, from the manifest or the file's name"),
    Column("laterality", "string", "The eye, `L` or `R`"),
    Column("laterality_source", "string", "The first of manifest, name, header and image to say"),
    Column("duplicate_of", "string", "The id of an earlier row that shows the same photograph"),
    Column("reviewed", "string", "What a person decided: accept or reject"),
    Column(
        "corrected", "string", "What a person changed: mask, artery_vein or disc, joined by `;`"
    ),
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
    *FIELD_COLUMNS,
)
CHECKSUM = Column("checksum", "string", "SHA-256 of the file")
UNFAMILIARITY = Column(
    "unfamiliarity",
    "float64",
    "Distance to the nearest of the model's training photographs; theirs is about 1",
)

# A fact is the first of its sources that gives it. Each source is a column, `<source>_<fact>`.
FACTS = {
    "person": ("stated", "name", "header"),
    "visit": ("stated", "name"),
    "laterality": ("stated", "name", "header", "image"),
    "camera": ("stated", "header"),
    "pixel_spacing_um": ("stated", "header"),
}
HEADER_COLUMNS = tuple(
    replace(column, name=f"header_{column.name}", internal=True) if column.name in FACTS else column
    for column in (*PHOTOGRAPH_COLUMNS, PEOPLE_COLUMNS[0])
)
_BOOKKEEPING = (
    Column("row_number", "int64", "Position along the arrays' image axis", internal=True),
    Column("stages", "string", "The version of each stage that made the row", internal=True),
    Column("digests", "string", "XXH3-64 of the image's part of each array", internal=True),
    Column("corrections", "string", "XXH3-64 of each corrected picture", internal=True),
)


def _once(*columns: Column) -> tuple[Column, ...]:
    first: dict[str, Column] = {}
    for column in columns:
        first.setdefault(column.name, column)
    return tuple(first.values())


# In the order in which users see them. Those of further stages, then the manifests', follow.
DECLARED = _once(
    *(_LISTED[name] for name in _SHOWN_FIRST),
    *STATUS_COLUMNS,
    *GEOMETRY_COLUMNS,
    *GRADE_COLUMNS,
    *QUALITY_COLUMNS,
    UNFAMILIARITY,
    *LANDMARK_COLUMNS,
    *MEASURE_COLUMNS,
    *SCALE_COLUMNS,
    *PEOPLE_COLUMNS,
    *PHOTOGRAPH_COLUMNS,
    *LISTED,
    CHECKSUM,
    *HEADER_COLUMNS,
    *_BOOKKEEPING,
)
COLUMNS = tuple(column for column in DECLARED if not column.internal)
PLACEMENT_COLUMNS = ("height", "width", "grid_top", "grid_left", "grid_size")


def dicom_columns(tags: Iterable[str]) -> tuple[Column, ...]:
    """The columns of DICOM attributes that were asked for by keyword."""
    return tuple(Column(f"dicom_{tag}", "string", f"{tag} from the DICOM header") for tag in tags)


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    """The Arrow form of some declared columns."""
    return pa.schema([(column.name, pa.type_for_alias(column.dtype)) for column in columns])


def cause_of(reason: str) -> str:
    """The part of a reason by which failures are grouped; it names no file."""
    return reason.partition(":")[0]
