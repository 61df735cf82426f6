"""A store's table: Parquet files of a few thousand rows, each replaced in one step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from retina_dask.basics.errors import DamageError
from retina_dask.basics.files import read_whole, write_whole
from retina_dask.store.schema import COLUMNS, INTERNAL_COLUMNS, arrow_schema

_DECLARED = arrow_schema((*COLUMNS, *INTERNAL_COLUMNS))
_INTERNAL = {column.name for column in INTERNAL_COLUMNS}
_SEAL, _BLANK = b"retina-dask-xxh3:", b"0" * 16


@dataclass(frozen=True)
class RowTable:
    """The first `length` rows of the blocks under `url`. Any beyond them are not yet committed."""

    url: str
    length: int
    block_rows: int

    @property
    def block_count(self) -> int:
        return -(-self.length // self.block_rows)

    @cached_property
    def stored_schema(self) -> pa.Schema:
        """Every column. New ones reach the first block first, so that block has them all."""
        if not self.length:
            return _DECLARED
        stored = self._open(0).schema_arrow
        return pa.schema([*_DECLARED, *(f for f in stored if f.name not in _DECLARED.names)])

    @property
    def schema(self) -> pa.Schema:
        """The columns that users see: the declared ones, then DICOM tags and the manifest's."""
        return pa.schema([field for field in self.stored_schema if field.name not in _INTERNAL])

    def block(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        """One block, with the named columns or else those of `schema`."""
        names = self.schema.names if columns is None else dict.fromkeys(columns)
        wanted = pa.schema([self.stored_schema.field(name) for name in names])
        rows = min(self.block_rows, self.length - number * self.block_rows)
        table = self._open(number).read(wanted.names, use_threads=False)
        if table.num_rows < rows:
            raise self._damage(number)
        return conform(table.slice(0, rows), wanted)

    def blocks(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The table a block at a time, so that any length fits in memory."""
        return (self.block(number, columns) for number in range(self.block_count))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The whole table."""
        if not self.length:
            return self.stored_schema.empty_table().select(columns or self.schema.names)
        return pa.concat_tables(self.blocks(columns))

    def rows(self, columns: Sequence[str], status: str | None = None) -> Iterator[dict[str, Any]]:
        """Each row, or each with the given status, as a dict."""
        for block in self.blocks([*columns, "status"]):
            if status is not None:
                block = block.filter(pc.equal(block["status"], status))
            yield from block.to_pylist()

    def head(self, length: int) -> "RowTable":
        """The first `length` rows, read afresh."""
        return RowTable(self.url, length, self.block_rows)

    def write_block(self, number: int, table: pa.Table) -> None:
        """Replace a block. Only the holder of the store's lock may."""
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, table.schema, compression="zstd", use_dictionary=False) as out:
            out.write_table(table)
            out.add_key_value_metadata({"checksum": (_SEAL + _BLANK).decode()})
        write_whole(self._block_url(number), _sealed(sink.getvalue().to_pybytes()))

    def _block_url(self, number: int) -> str:
        return f"{self.url}/rows-{number:06d}.parquet"

    def _open(self, number: int) -> pq.ParquetFile:
        try:
            data = read_whole(self._block_url(number))
        except FileNotFoundError as error:
            raise self._damage(number) from error
        if _sealed(data) != data:
            raise self._damage(number)
        return pq.ParquetFile(pa.BufferReader(data))

    def _damage(self, number: int) -> DamageError:
        return DamageError(self._block_url(number))


def _sealed(data: bytes) -> bytes:
    """A block with its own checksum in its footer. Parquet's checksums leave the headers out."""
    head, _, tail = data.rpartition(_SEAL)
    head, tail = head + _SEAL, tail[len(_BLANK) :]
    return head + xxhash.xxh3_64_hexdigest(head + _BLANK + tail).encode() + tail


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with exactly the columns of `schema`; those that it lacks are null."""
    present = set(table.column_names)
    columns = [
        table[f.name].cast(f.type) if f.name in present else pa.nulls(table.num_rows, f.type)
        for f in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def with_columns(table: pa.Table, columns: pa.Table) -> pa.Table:
    """`table` with its values in some columns replaced."""
    for name in columns.column_names:
        field = table.schema.field(name)
        values = columns[name].cast(field.type)
        table = table.set_column(table.schema.get_field_index(name), field, values)
    return table


def with_rows(table: pa.Table, positions: np.ndarray, rows: pa.Table) -> pa.Table:
    """`table` with `rows` put at `positions`, in the columns that `rows` has."""
    order = np.arange(table.num_rows)
    order[positions] = table.num_rows + np.arange(rows.num_rows)
    old = table.select(rows.column_names)
    return with_columns(table, pa.concat_tables([old, conform(rows, old.schema)]).take(order))
