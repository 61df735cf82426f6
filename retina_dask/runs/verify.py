"""The `verify` verb: read a store back, and compare it with the digests in its table."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from retina_dask.basics.errors import BROKEN, DONE, DamageError
from retina_dask.basics.files import Location
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import progress_bar, run_tasks
from retina_dask.store.reader import Store
from retina_dask.store.reconcile import reset_rows
from retina_dask.store.schema import MAP_COLUMNS, OK
from retina_dask.store.writer import StoreWriter, open_writer


@dataclass(frozen=True)
class Verification:
    """`damaged_files` are named within the store; `damaged_images` is how many they affect."""

    checked: int
    damaged_images: int
    damaged_files: tuple[str, ...]
    repaired: bool

    @property
    def sound(self) -> bool:
        return not self.damaged_files

    @property
    def exit_status(self) -> int:
        return DONE if self.sound else BROKEN

    def to_dict(self) -> dict[str, Any]:
        return {"sound": self.sound, **vars(self)}

    def __str__(self) -> str:
        if self.sound:
            return f"{self.checked:,} images checked; no damage found"
        advice = (
            "They are marked to be redone: run the command that made the store again."
            if self.repaired
            else "Run `retina-dask verify --repair` to mark them to be redone."
        )
        files = "".join(f"\n  {name}" for name in self.damaged_files)
        return f"{self.damaged_images:,} images are in damaged or missing files:{files}\n{advice}"


def verify_store(
    store: Location | Store, repair: bool, workers: int | None, progress: bool
) -> Verification:
    """Check every `ok` image's maps and the whole table. `repair` makes damaged images pending."""
    opened = Store.open(store)
    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(opened.url, opened.info)) if repair else None
        opened = writer.store if writer else opened
        length, finished, files = _check_table(opened)
        checked = 0
        rows: list[int] = []
        stack.enter_context(reading(finished, workers, progress))
        bar = stack.enter_context(progress_bar(finished, "verify", progress))
        check = partial(_check_shard, opened)
        for shard, faults in run_tasks(check, _shards(opened, length), "verify", workers=workers):
            checked += len(shard)
            bar.update(len(shard))
            files.update(faults)
            rows += [row["row_number"] for row in shard if faults]
        if writer is not None and files:
            _mark(writer, sorted(rows), length)
    names = tuple(sorted(url.removeprefix(f"{opened.url}/") for url in files))
    lost = len(rows) + opened.info.images - length
    return Verification(checked, lost, names, repaired=repair and bool(files))


def _check_table(store: Store) -> tuple[int, int, set[str]]:
    """The rows before the first damaged block, how many of them are `ok`, and that block."""
    length = finished = 0
    try:
        for block in store.table.blocks(store.table.stored_schema.names):
            length += block.num_rows
            finished += block["status"].to_pylist().count(OK)
    except DamageError as error:
        return length, finished, {error.args[0]}
    return length, finished, set()


def _shards(store: Store, length: int) -> Iterator[list[dict[str, Any]]]:
    rows = store.table.head(length).rows(MAP_COLUMNS, OK)
    for _, shard in groupby(rows, lambda row: row["row_number"] // store.info.batch_size):
        yield list(shard)


def _check_shard(store: Store, rows: list[dict[str, Any]]) -> list[str]:
    """The damaged files among one batch's shards."""
    damaged = []
    for name in store.info.arrays:
        try:
            store.read_maps(name, rows)
        except DamageError as error:
            damaged.append(error.args[0])
    return damaged


def _mark(writer: StoreWriter, rows: list[int], length: int) -> None:
    """Reset `rows`. The table ends at a damaged block, so that the next run lists those anew."""
    writer.commit(images=length)
    table = writer.store.table
    for number, some in groupby(rows, lambda row: row // table.block_rows):
        positions = np.array(list(some)) % table.block_rows
        block = table.block(number, table.stored_schema.names)
        table.write_block(number, reset_rows(writer.store, block, positions))
