"""The data dictionary: what each column of a table means."""

from collections.abc import Sequence

import pyarrow as pa

from retina_dask.basics.columns import Column
from retina_dask.cohort.selection import DERIVED, exported_schema
from retina_dask.store.reader import Store

_TEXTS = ("column", "type", "unit", "meaning", "formula")
_SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXTS), ("icc", pa.float64())])


def table_dictionary(store: Store) -> pa.Table:
    """The dictionary of a store's table of images, as it is exported."""
    return dictionary(exported_schema(store), (*store.info.declared, *DERIVED))


def dictionary(schema: pa.Schema, declared: Sequence[Column], own: str = "unchanged") -> pa.Table:
    """A row for each field of `schema`. `own` says what became of the manifests' columns."""
    known = {column.name: column for column in declared}
    passed_through = Column("", "string", f"From the manifest, {own}")
    entries = [
        {
            "column": field.name,
            "type": known[field.name].dtype if field.name in known else str(field.type),
            "unit": (column := known.get(field.name, passed_through)).unit,
            "meaning": column.meaning,
            "formula": column.formula,
            "icc": column.icc,
        }
        for field in schema
    ]
    return pa.Table.from_pylist(entries, _SCHEMA)
