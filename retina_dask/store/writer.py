"""Making a store, and changing it in an order that any crash leaves recoverable."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import (
    PARTIAL,
    is_local,
    list_files,
    make_folder,
    remove_file,
    write_whole,
)
from retina_dask.basics.urls import filesystem
from retina_dask.store import shards
from retina_dask.store.columns import REMOVED
from retina_dask.store.corrections import remove_corrections
from retina_dask.store.decisions import save_decisions
from retina_dask.store.facts import with_facts
from retina_dask.store.info import STORE_FORMAT, StoreInfo
from retina_dask.store.lock import LEASE_FILE, LOCK_FILE, locked
from retina_dask.store.reader import Store
from retina_dask.store.root import METADATA, TABLE_GROUP, read_info, spelled, stated_in, write_info
from retina_dask.store.tables import cleared, conform, with_rows

# Arrow, Zstandard and the file system all release the GIL.
_THREADS = 4


class StoreWriter:
    """The driver's hold on a store. `check_lock` raises if that hold has been lost."""

    def __init__(self, store: Store, check_lock: Callable[[], None]) -> None:
        self.store = store
        self.check_lock = check_lock

    @property
    def info(self) -> StoreInfo:
        return self.store.info

    def commit(self, **changes: Any) -> None:
        """Change the store's attributes, in one step."""
        info = msgspec.structs.replace(self.info, **changes)
        if info != self.info:
            self._describe(info, (info.images, info.arrays) != (self.info.images, self.info.arrays))

    def describe_again(self) -> None:
        """Write all the metadata afresh."""
        self._describe(self.info, with_arrays=True)

    def update(self, number: int, change: Callable[[pa.Table], pa.Table]) -> None:
        """Replace a block, as it is kept, by what `change` makes of it."""
        before = self.store.table.raw(number)
        after = with_facts(change(conform(before, self.store.table.stored_schema)))
        if after.equals(before):
            return
        self.check_lock()
        renamed = not after["id"].equals(before["id"])
        if renamed and not self.info.erasing:
            self.commit(untidy=True, duplicates_due=True)
        self.store.table.write_block(number, after)

    def set_cells(self, rows: pa.Table) -> None:
        """Put the cells of `rows` into the rows that its `row_number` names."""
        numbers, size = np.asarray(rows["row_number"]), self.info.block_rows
        for number in np.unique(numbers // size)[::-1].tolist():
            here = numbers // size == number
            cells, positions = rows.filter(here), numbers[here] % size
            self.update(number, lambda block, c=cells, p=positions: with_rows(block, p, c))  # type: ignore[misc]

    def append(self, parts: Iterable[pa.Table]) -> None:
        """Write rows past the table's end, then move the end."""
        table, size, length = self.store.table, self.info.block_rows, self.info.images
        schema = table.stored_schema
        held = table.stored(length // size) if length % size else schema.empty_table()
        for part in parts:
            part = conform(part, schema)
            numbers = pa.table({"row_number": length + np.arange(part.num_rows)})
            held = pa.concat_tables([held, with_rows(part, np.arange(part.num_rows), numbers)])
            length += part.num_rows
            while held.num_rows >= size:
                self.write_block(held[:size])
                held = held[size:]
        if held.num_rows and length > self.info.images:
            self.write_block(held)
        self.commit(images=length)

    def write_block(self, block: pa.Table) -> None:
        """Write a whole block, with its part of the `image` coordinate."""
        self.check_lock()
        number = block["row_number"][0].as_py() // self.info.block_rows
        self.store.table.write_block(number, with_facts(block))
        shards.write_ids(self.store.url, self.info, number, block["id"].to_pylist())

    def erase(self, numbers: Iterable[int]) -> None:
        """Take rows out of every file. They are gone for readers from the first write on."""
        self.commit(erasing=tuple(sorted({*self.info.erasing, *map(int, numbers)})))
        if not self.info.erasing:
            return
        self._forget_originals()
        groups = self.store.table.by_block(self.info.erasing)
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(self._erase_in_block, groups, groups.values()))
        gone = set(self.info.erasing)
        remove_corrections(self.store.table.url, lambda number, *_: number in gone)
        self.commit(erasing=())

    def tidy(self) -> None:
        """Bring the `image` coordinate up to the table."""
        if self.info.untidy:
            for number in range(self.store.table.block_count):
                ids = self.store.table.stored(number, ["id"])["id"].to_pylist()
                shards.write_ids(self.store.url, self.info, number, ids)
            self.commit(untidy=False)

    def trim(self) -> None:
        """Delete whatever an append or a write that never finished has left behind."""
        info, url, table = self.info, self.store.url, self.store.table
        _sweep(url)
        if info.images % info.block_rows:
            self.write_block(table.stored(table.block_count - 1))
        for name in list_files(table.url):
            numbered = re.match(r"(?:rows|decisions)-(\d+)", name)
            if numbered and int(numbered[1]) >= table.block_count:
                remove_file(f"{table.url}/{name}")
        remove_corrections(table.url, lambda number, *_: number >= info.images)
        for array in (*info.arrays, shards.IDS):
            size = info.block_rows if array == shards.IDS else info.batch_size
            for name in list_files(f"{url}/{array}"):
                if name.startswith("c.") and int(name.split(".")[1]) * size >= info.images:
                    remove_file(f"{url}/{array}/{name}")

    def migrate(self) -> None:
        """Save an older store in today's format. Readers upgrade any block that is not yet."""
        if self.info.blocks_format == STORE_FORMAT:
            return
        self.store.table.read(["id"])  # A damaged store is repaired first.
        self.commit(format_version=STORE_FORMAT)
        for number in range(self.store.table.block_count):
            self.write_block(self.store.table.stored(number))
        self._describe(msgspec.structs.replace(self.info, blocks_format=STORE_FORMAT), True)

    def _describe(self, info: StoreInfo, with_arrays: bool) -> None:
        self.check_lock()
        url, arrays = self.store.url, shards.array_metadata(info)
        if with_arrays:
            for name, metadata in arrays.items():
                write_whole(f"{url}/{name}/{METADATA}", spelled(metadata))
            if info.settings.scales:
                shards.write_scales(url, info)
        write_info(url, info, arrays)
        self.store = Store(url, info)

    def _forget_originals(self) -> None:
        """Among the duplicates of a row that goes, the first that stays becomes the original."""
        table, gone = self.store.table, self.info.erasing
        ids = [
            table.stored(block, ["id"])["id"].take(np.array(numbers) % self.info.block_rows)
            for block, numbers in table.by_block(gone).items()
        ]
        gone_ids = pa.concat_arrays([some.combine_chunks() for some in ids]).drop_null()
        heirs: dict[str, str] = {}
        changes = []
        for block in table.blocks(["row_number", "id", "duplicate_of"]):
            for row in block.filter(pc.is_in(block["duplicate_of"], gone_ids)).to_pylist():
                changes.append((row["row_number"], heirs.get(row["duplicate_of"])))
                heirs.setdefault(row["duplicate_of"], row["id"])
        if changes:
            numbers, originals = zip(*changes, strict=True)
            self.set_cells(pa.table({"row_number": numbers, "duplicate_of": originals}))

    def _erase_in_block(self, number: int, rows: list[int]) -> None:
        block = self.store.table.stored(number)
        names = set(block.column_names) - {"row_number", "status"}
        self.write_block(cleared(block, np.isin(block["row_number"], rows), names, status=REMOVED))
        save_decisions(self.store.table.url, number, dict.fromkeys(rows))
        for shard, some in groupby(rows, lambda row: row // self.info.batch_size):
            numbers = list(some)
            for name in self.info.arrays:
                self.store.shard(name, shard).erase(numbers)


@contextmanager
def open_writer(
    url: str, new: StoreInfo | None = None, repairing: bool = False
) -> Iterator[StoreWriter]:
    """Lock the store at `url`, or make it as `new`, and finish what the last writer left."""
    if new is not None:
        check_free(url)
    if is_local(url):
        make_folder(Path(filesystem(url)[1], TABLE_GROUP))
    with locked(f"{url}/{TABLE_GROUP}", lambda: _sweep(url)) as check_lock:
        if new is not None and read_info(url) is None:
            write_info(url, new, {})
        writer = StoreWriter(Store.open(url), check_lock)
        if not repairing:
            writer.migrate()
            if not writer.info.images or stated_in(url) != stated_in(writer.store.table.url):
                writer.describe_again()
            writer.erase(())
        yield writer
        writer.tidy()


def check_free(url: str) -> None:
    """Refuse a place that holds more than a store, or what a run leaves if it dies making one."""
    fs, path = filesystem(url)
    fs.invalidate_cache()

    def others(folder: str, *ours: str) -> bool:
        names = (entry.rstrip("/").rpartition("/")[2] for entry in fs.ls(folder, detail=False))
        return any(name not in ours and not name.endswith(PARTIAL) for name in names)

    if read_info(url) is not None or not fs.exists(path):
        return
    inner = f"{path}/{TABLE_GROUP}"
    if (
        not fs.isdir(path)
        or others(path, TABLE_GROUP)
        or (fs.exists(inner) and others(inner, LOCK_FILE, LEASE_FILE))
    ):
        raise UsageError(
            f"{url} exists and is not a retina-dask store; choose a new or empty folder"
        )


def _sweep(url: str) -> None:
    """Remove the temporary files of a run that died."""
    if is_local(url):
        for partial in Path(filesystem(url)[1]).rglob(f"*{PARTIAL}"):
            partial.unlink(missing_ok=True)
