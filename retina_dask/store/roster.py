"""A listing restated in the store's columns: what is known of each image before it is read."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.columns import Row
from retina_dask.inputs.listing import Listing
from retina_dask.store.schema import COLUMNS, INTERNAL_COLUMNS, MANIFEST_WINS

_PIXEL_SIZE = "stated_pixel_spacing_um"


def roster(listing: Listing, dicom_tags: Iterable[str], uses_labels: bool) -> pa.Table:
    """The listed columns, then the manifest's own; `manifest_` goes before a name already taken."""
    listed = listing.table
    columns = {name: listed[name] for name in ("id", "path", "file_size")}
    columns |= {"file_modified": listed["file_stamp"]}
    columns |= {name: listed[name] for name in ("fov_path", "label_path")}
    facts = listed.select([_PIXEL_SIZE, "fov_stamp", *["label_stamp"] * uses_labels]).to_pylist()
    columns["companions"] = [
        msgspec.json.encode(row).decode() if any(row.values()) else None for row in facts
    ]
    columns["companions"] = pa.array(columns["companions"], pa.string())
    for name in (*MANIFEST_WINS, "person", "visit"):
        told = pc.coalesce(
            *(listed[n] for n in (f"stated_{name}", f"name_{name}") if n in listed.column_names)
        )
        if told.null_count < len(listed):
            columns[name] = told
    taken = {column.name for column in (*COLUMNS, *INTERNAL_COLUMNS)}
    taken |= {f"dicom_{tag}" for tag in dicom_tags}
    for heading in listing.own.column_names:
        name = heading
        while name in taken or (name != heading and name in listing.own.column_names):
            name = f"manifest_{name}"
        columns[name] = listing.own[heading]
    return pa.table(columns)


def given_facts(companions: str | None) -> Row:
    """What an image's manifest stated that bears on its results."""
    size = msgspec.json.decode(companions).get(_PIXEL_SIZE) if companions else None
    return {"pixel_spacing_um": size} if size else {}
