"""Arrow tables: changing some of their cells, and to and from sealed Parquet."""

import json
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retina_dask.basics.arrays import Array, Mask
from retina_dask.store.copies import SEAL


def to_parquet(table: pa.Table) -> bytes:
    """The seal goes in the footer. Parquet's own checksums leave the headers out."""
    sink = pa.BufferOutputStream()
    # Measurements do not compress, and trying takes most of the time.
    codecs = {f.name: "none" if pa.types.is_floating(f.type) else "zstd" for f in table.schema}
    options = {"compression": codecs, "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(sink, table.schema, **options) as out:
        out.write_table(table)
        out.add_key_value_metadata({"checksum": SEAL.decode()})
    return sink.getvalue().to_pybytes()


def from_parquet(data: bytes) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with exactly the columns of `schema`; those that it lacks are null."""
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns = [
        cast(present[f.name], f.type) if f.name in present else pa.nulls(table.num_rows, f.type)
        for f in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Arrow's cast, extended so that anything can become text, and nulls anything."""
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values), kind)])
    return as_text(values) if kind == pa.string() else values.cast(kind)


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as text: lists and records become JSON, and bytes hexadecimal."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.chunked_array([map(_spelled, values.to_pylist())], pa.string())
    return values.cast(pa.string())


def with_columns(table: pa.Table, columns: Mapping[str, pa.ChunkedArray]) -> pa.Table:
    """`table` with its values in some columns replaced."""
    arrays = [
        cast(columns[field.name], field.type) if field.name in columns else values
        for field, values in zip(table.schema, table.columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=table.schema)


def with_rows(table: pa.Table, positions: Array, rows: pa.Table) -> pa.Table:
    """`table` with `rows` put at `positions`, in the columns that `rows` has."""
    if not len(positions):
        return table
    order = np.arange(table.num_rows)
    order[positions] = table.num_rows + np.arange(rows.num_rows)
    old = table.select(rows.column_names)
    new = pa.concat_tables([old, conform(rows, old.schema)]).take(order)
    return with_columns(table, dict(zip(new.column_names, new.columns, strict=True)))


def cleared(table: pa.Table, where: Mask, names: Iterable[str], **values: str) -> pa.Table:
    """`table` with some rows null in the columns `names`, and set to `values` in others."""
    positions = np.flatnonzero(where)
    cells = {name: pa.nulls(len(positions)) for name in names}
    cells |= {name: pa.repeat(value, len(positions)) for name, value in values.items()}
    return with_rows(table, positions, pa.table(cells)) if cells else table


def take(table: pa.Table, rows: Array) -> pa.Table:
    """Arrow joins a column's chunks before each take, so first cut it down to the rows' span."""
    if not len(rows):
        return table[:0]
    return table[rows.min() : rows.max() + 1].take(rows - rows.min())


def equal(values: pa.ChunkedArray, value: object) -> Mask:
    return np.array(pc.equal(values, value).fill_null(False))


def known(values: pa.ChunkedArray) -> Mask:
    return np.array(values.is_valid())


def differ(old: pa.Table, new: pa.Table, names: Iterable[str]) -> Mask:
    """The rows that differ in any of these columns. Null equals null."""
    found = np.zeros(old.num_rows, bool)
    for name in names:
        a, b = old[name], new[name]
        found |= np.asarray(pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())))
    return found


def _spelled(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_spelled)
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)
