"""Stores whose table a test writes out by hand."""

import msgspec
import pyarrow as pa

from retina_dask.runs.settings import describe_store
from retina_dask.store.columns import DECLARED
from retina_dask.store.info import StoreSettings, packed
from retina_dask.store.reader import Store
from retina_dask.store.writer import open_writer

_FACTS = ("person", "visit", "laterality")


def store_of(place, columns):
    """Columns that are not declared become the manifest's own. Rows are ok unless it is said."""
    given = pa.table(columns)
    table = {"id": [f"{n}.png" for n in range(len(given))], "status": ["ok"] * len(given)}
    table |= {f"stated_{n}" if n in _FACTS else n: given[n] for n in given.column_names}
    declared = {column.name for column in DECLARED}
    own = pa.schema([field for field in given.schema if field.name not in declared])
    info = describe_store("segment", StoreSettings(640, measures=True), 16)
    with open_writer(str(place), msgspec.structs.replace(info, own=packed(own))) as writer:
        writer.append([pa.table(table)])
    return Store.open(place)
