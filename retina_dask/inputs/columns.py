"""What is known of an image before it is read, under the names that the store uses."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import pyarrow as pa

from retina_dask.basics.columns import Column, Value

_COMPANIONS = {
    "fov": "The mask of the field of view that was supplied",
    "label": "The vessel label that came with the image",
    "second_label": "A second observer's vessel label",
    "artery_vein": "The artery and vein label that came with the image",
    "disc": "The mask of the optic disc that came with the image",
}
# The files that may come with a photograph.
ROLES = tuple(_COMPANIONS)
# What a manifest may state, and a file's name may tell.
WHO = ("person", "visit", "laterality")
STATED_TEXTS = (*WHO, "camera")
STATED_NUMBERS = ("pixel_spacing_um", "disc_x", "disc_y", "fovea_x", "fovea_y")

LISTED = (
    Column("id", "string", "The manifest's id, else the path below the input folder"),
    Column("named", "bool", "Whether a manifest chose the id", internal=True),
    Column("origin", "string", "The input that listed the image", internal=True),
    Column("in_manifest", "bool", "Whether that input is a manifest", internal=True),
    Column("path", "string", "Where the image was read from"),
    Column("file_size", "int64", "Size of the file", "bytes"),
    Column("file_stamp", "int64", "Changes whenever the file may have", internal=True),
    *(
        column
        for role, meaning in _COMPANIONS.items()
        for column in (
            Column(f"{role}_path", "string", meaning, internal=role not in ("fov", "label")),
            Column(f"{role}_stamp", "int64", f"The stamp of {role}_path", internal=True),
        )
    ),
    *(Column(f"stated_{n}", "string", f"The manifest's {n}", internal=True) for n in STATED_TEXTS),
    *(
        Column(f"stated_{name}", "float64", f"The manifest's {name}", internal=True)
        for name in STATED_NUMBERS
    ),
    *(Column(f"name_{n}", "string", f"The {n} in the file's name", internal=True) for n in WHO),
)
SCHEMA = pa.schema([(column.name, pa.type_for_alias(column.dtype)) for column in LISTED])

# So many rows at a time become Python objects.
BATCH_ROWS = 20_000


def listed_table(columns: Mapping[str, Any], **same: Value) -> pa.Table:
    """A table of `LISTED`. What is not among `columns` is `same` in every row, or else null."""
    length = len(columns["id"])

    @cache
    def constant(value: Value, kind: pa.DataType) -> pa.ChunkedArray:
        # One short block over and over, so that a million rows take no memory.
        block = pa.repeat(pa.scalar(value, kind), min(length, BATCH_ROWS))
        blocks = [block[: length - start] for start in range(0, length, BATCH_ROWS)]
        return pa.chunked_array(blocks, kind)

    return pa.table(
        [
            columns[field.name]
            if field.name in columns
            else constant(same.get(field.name), field.type)
            for field in SCHEMA
        ],
        schema=SCHEMA,
    )


def with_values(table: pa.Table, **columns: Any) -> pa.Table:
    """`table` with other values, of any type, in some of its columns."""
    for name, values in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, values)
    return table
