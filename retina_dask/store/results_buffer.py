"""Finished rows on their way to the table, written in timed flushes by the driver alone."""

import time
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.columns import Row
from retina_dask.store.rows import with_columns, with_rows
from retina_dask.store.schema import MANIFEST_WINS, result_columns
from retina_dask.store.writer import StoreWriter

# Seconds between flushes, and so the most work that a crash can undo beside running batches.
FLUSH_EVERY = 2.0


class ResultsBuffer:
    """Rows replace every result column of theirs, so a status never stands beside stale values."""

    def __init__(self, writer: StoreWriter) -> None:
        self._writer = writer
        self._table = writer.store.table
        names = (*result_columns(writer.store.info.settings.dicom_tags), "row_number")
        self._results = pa.schema([self._table.stored_schema.field(name) for name in names])
        self._waiting: defaultdict[int, list[Row]] = defaultdict(list)
        self._due = time.monotonic() + FLUSH_EVERY

    def add(self, rows: Iterable[Row]) -> None:
        """Take rows, each with its `row_number`, whose shards are already written."""
        for row in rows:
            assert isinstance(row["row_number"], int)
            self._waiting[row["row_number"] // self._table.block_rows].append(row)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._writer.check_lock()
        for number in sorted(self._waiting):
            block = self._table.block(number, self._table.stored_schema.names)
            rows = pa.Table.from_pylist(self._waiting[number], self._results)
            positions = np.asarray(rows["row_number"]) % self._table.block_rows
            updated = with_rows(block, positions, rows)
            stated = {name: pc.coalesce(block[name], updated[name]) for name in MANIFEST_WINS}
            self._table.write_block(number, with_columns(updated, pa.table(stated)))
            del self._waiting[number]
        self._due = time.monotonic() + FLUSH_EVERY
