"""One task: a batch of images, from their files to the shards that this task alone writes."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from retina_dask.basics.arrays import Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import (
    DamageError,
    ImageError,
    Unavailable,
    UsageError,
    passing_trouble,
)
from retina_dask.basics.urls import escape
from retina_dask.inputs.walking import states
from retina_dask.parallel.guard import Guard
from retina_dask.parallel.serial import one_thread_each
from retina_dask.parallel.workers import stop_if_abandoned
from retina_dask.stages.advance import Outcome, advance
from retina_dask.stages.case import Case
from retina_dask.stages.original import Caller, InCube
from retina_dask.stages.stage import Stage
from retina_dask.store.columns import FAILED, PENDING
from retina_dask.store.marks import made_stale
from retina_dask.store.reader import Store
from retina_dask.store.records import Record, records_of, spell_marks
from retina_dask.store.removed import Removed
from retina_dask.store.tables import equal, known

# A whole image, kernels' compilation included, may take this many times a decode's limit.
_WHOLE_IMAGE = 10


@dataclass(frozen=True)
class Batch:
    """The pending rows of one shard, and by number those whose pixels a cube holds.

    The shard is made `afresh` if none of its rows has maps. A `suspect` batch was on a worker that
    was lost.
    """

    shard: int
    records: Sequence[Record]
    in_cube: Mapping[int, InCube]
    afresh: bool
    suspect: bool = False

    def __len__(self) -> int:
        return len(self.records)


def under_suspicion(batch: Batch) -> Batch:
    return replace(batch, suspect=True)


@dataclass(frozen=True)
class BatchTask:
    """The function that goes to each worker once. It returns the table's cells for its rows."""

    store: Store
    stages: Sequence[Stage]
    removed: Removed
    guard: Guard

    def __call__(self, batch: Batch) -> list[Row]:
        outcomes: dict[int, Outcome] = {}
        for record in batch.records:
            stop_if_abandoned()
            outcomes[record.number] = self._settle(record, batch)
        for name in self.store.info.arrays:
            maps = {n: made.arrays[name] for n, made in outcomes.items() if name in made.arrays}
            shard = self.store.shard(name, batch.shard)
            if any(values is not None for values in maps.values()):
                shard.write(maps, batch.afresh)
            elif maps:
                shard.erase(list(maps))
        columns = set(self.store.info.columns_of(self.store.info.stages))
        return [
            {name: value for name, value in made.values.items() if name in columns}
            | {"row_number": number, "status": made.status, "reason": made.reason}
            | {"stages": spell_marks(made.stages), "digests": spell_marks(made.digests)}
            for number, made in outcomes.items()
        ]

    def _settle(self, record: Record, batch: Batch) -> Outcome:
        """A row fails only for its own file's fault, and never once it has results."""
        in_cube = batch.in_cube.get(record.number)
        try:
            if not batch.suspect:
                return self._advance(record, in_cube, self.guard)
            # Only the death of a child that held this one image condemns it.
            roomy = Guard(self.guard.seconds * _WHOLE_IMAGE, 2 * self.guard.gigabytes)
            return roomy(self._serially, record, in_cube)
        except DamageError as error:
            trouble: Exception = Unavailable(f"damaged store: {error}")
        except (Unavailable, ImageError) as error:
            trouble = error
        except UsageError:
            raise
        except Exception as error:
            trouble = passing_trouble(error) or ImageError.unexpected(error)
        reason = escape(str(trouble))
        if isinstance(trouble, ImageError) and not record.digests and not _has_left(record):
            return Outcome(FAILED, reason, arrays=dict.fromkeys(self.store.info.arrays))
        return Outcome(PENDING, reason, record.stages, record.digests, record.values)

    def _advance(self, record: Record, in_cube: InCube | None, call: Caller) -> Outcome:
        try:
            return advance(Case(self.store, record, call, in_cube), self.stages, self.removed)
        except DamageError:
            makers = [stage.name for stage in self.stages if stage.arrays]
            record = replace(record, stages=made_stale(record.stages, makers))
            return advance(Case(self.store, record, call, in_cube), self.stages, self.removed)

    def _serially(self, record: Record, in_cube: InCube | None) -> Outcome:
        with one_thread_each():
            return self._advance(record, in_cube, operator.call)


def _has_left(record: Record) -> bool:
    """Whether a file that was there when it was listed is not now, as on a disk that is offline."""
    files = {"file_stamp": "path", "fov_stamp": "fov_path"}
    listed = [record.values[path] for stamp, path in files.items() if stamp in record.values]
    return any(stamp is None for _, stamp in states(listed))


def to_do(block: pa.Table, with_unread: bool) -> Mask:
    """The pending rows; without the unread ones, those that have maps to go on from."""
    return equal(block["status"], PENDING) & known(block["path" if with_unread else "digests"])


def pending_batches(
    store: Store, in_cube: Mapping[int, InCube], with_unread: bool = True
) -> Iterator[Batch]:
    """The shards that hold a row to do, found a block at a time."""
    size, table = store.info.batch_size, store.table
    for number in range(table.block_count):
        if not to_do(table.stored(number, ["status", "path", "digests"]), with_unread).any():
            continue
        block = table.stored(number, [column.name for column in store.info.declared])
        pending, has_maps = to_do(block, with_unread), known(block["digests"])
        records = records_of(block.filter(pending))
        for start in (np.unique(np.flatnonzero(pending) // size) * size).tolist():
            span = slice(start, start + size)
            some = [next(records) for _ in range(int(pending[span].sum()))]
            cubed = {one.number: in_cube[one.number] for one in some if one.number in in_cube}
            yield Batch(some[0].number // size, some, cubed, not has_maps[span].any())
