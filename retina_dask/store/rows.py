"""A store's table: Parquet files of a few thousand rows, each replaced in one step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import DamageError
from retina_dask.store import decisions
from retina_dask.store.columns import OK, REMOVED
from retina_dask.store.copies import read_either, write_both
from retina_dask.store.format_1 import upgrade_block
from retina_dask.store.info import StoreInfo
from retina_dask.store.records import RECORD_COLUMNS, Record, records_of
from retina_dask.store.tables import conform, equal, from_parquet, to_parquet


@dataclass(frozen=True)
class RowTable:
    """The committed rows of the blocks under `url`."""

    url: str
    info: StoreInfo

    @property
    def block_count(self) -> int:
        return -(-self.info.images // self.info.block_rows)

    @cached_property
    def stored_schema(self) -> pa.Schema:
        """Every column."""
        return self.info.schema

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns that users see: the declared ones, then the manifests' own."""
        internal = {column.name for column in self.info.declared if column.internal}
        return pa.schema([field for field in self.stored_schema if field.name not in internal])

    def block(
        self, number: int, columns: Sequence[str] | None = None, decided: bool = True
    ) -> pa.Table:
        """One block as users see it: without removed rows, and with people's decisions.

        It has the named columns, internal ones too, or else those of `schema`.
        """
        names = self.schema.names if columns is None else list(dict.fromkeys(columns))
        decided &= not set(names).isdisjoint(decisions.DECIDED)
        rows = self.stored(number, [*names, "status", "row_number", *decisions.KEYS * decided])
        gone = equal(rows["status"], REMOVED)
        if self.info.erasing:
            gone |= np.isin(rows["row_number"], self.info.erasing)
        if gone.any():
            rows = rows.filter(~gone)
        return (decisions.with_decisions(rows, self.url, number) if decided else rows).select(names)

    def blocks(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The table a block at a time, so that any length fits in memory."""
        return (self.block(number, columns) for number in range(self.block_count))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The whole table."""
        if not self.block_count:
            names = dict.fromkeys(columns or self.schema.names)
            return self.stored_schema.empty_table().select(list(names))
        return pa.concat_tables(self.blocks(columns))

    def records(self, columns: Sequence[str] = (), status: str | None = OK) -> Iterator[Record]:
        """Each row of one status, or of any, with these columns among its values."""
        for block in self.blocks([*RECORD_COLUMNS, *columns]):
            yield from records_of(block.filter(equal(block["status"], status)) if status else block)

    def records_at(self, numbers: Sequence[int], columns: Sequence[str] = ()) -> list[Record]:
        """Rows by their numbers, in that order, reading only the blocks that hold them."""
        found: dict[int, Record] = {}
        for number, wanted in self.by_block(numbers).items():
            block = self.block(number, [*RECORD_COLUMNS, *columns])
            chosen = block.filter(pc.is_in(block["row_number"], pa.array(wanted, pa.int64())))
            found |= {record.number: record for record in records_of(chosen)}
        return [found[number] for number in numbers if number in found]

    def by_block(self, numbers: Iterable[int]) -> dict[int, list[int]]:
        """Row numbers under the number of their block."""
        groups = defaultdict(list)
        for number in numbers:
            groups[int(number) // self.info.block_rows].append(int(number))
        return dict(sorted(groups.items()))

    def decide(self, choices: Mapping[int, str | None]) -> None:
        """Save `accept`, `reject` or None for rows, by number. It needs no lock on the store."""
        for block, numbers in self.by_block(choices).items():
            changes = {
                record.number: (record.checksum, choice) if choice and record.checksum else None
                for record in self.records_at(numbers)
                for choice in [choices[record.number]]
            }
            decisions.save_decisions(self.url, block, changes)

    def stored(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        """One block as it is kept, with a row for each place along the arrays."""
        wanted = self.stored_schema
        if columns is not None:
            wanted = pa.schema([wanted.field(name) for name in dict.fromkeys(columns)])
        return conform(self.raw(number, wanted.names), wanted)

    def raw(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        """The same in the columns and types that the block's file has."""
        url = self.block_url(number)
        length = min(self.info.block_rows, self.info.images - number * self.info.block_rows)
        data = read_either(url)
        file = None if data is None else from_parquet(data)
        if file is None or file.metadata.num_rows < length:
            raise DamageError(url)
        if self.info.blocks_format == 1 and "stages" not in file.schema_arrow.names:
            table = upgrade_block(file.read(use_threads=False), self.info)
        else:
            table = file.read(columns, use_threads=False)
        return table.slice(0, length)

    def write_block(self, number: int, block: pa.Table) -> None:
        """Replace a block. Only the holder of the store's lock may."""
        write_both(self.block_url(number), to_parquet(block))

    def block_url(self, number: int) -> str:
        return f"{self.url}/rows-{number:06d}.parquet"
