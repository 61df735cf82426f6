"""Making a store ready for a run's stages: whatever a row lacks of them becomes pending."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import list_files
from retina_dask.stages.stage import Stage
from retina_dask.store import marks
from retina_dask.store.columns import DECLARED, FAILED
from retina_dask.store.reader import Store
from retina_dask.store.records import Marks
from retina_dask.store.shards import IDS, SCALES, shard_name
from retina_dask.store.tables import cleared, equal, known
from retina_dask.store.writer import StoreWriter


def adopt(
    writer: StoreWriter, stages: Sequence[Stage], retry_failed: bool, retry_absent: bool = False
) -> None:
    """Declare `stages`, and mark the rows that have another version of one, or have lost a map."""
    _declare(writer, stages)
    info, lost = writer.info, _lost_shards(writer.store)
    is_behind = partial(_is_behind, stages, retry_absent)

    def without_map(block: pa.Table, array: str) -> Mask:
        gone = np.isin(np.asarray(block["row_number"]) // info.batch_size, lost[array])
        named = pc.match_substring_regex(block["digests"], f"(^| ){array}=")
        return gone & equal(named, True)

    def change(block: pa.Table) -> pa.Table:
        block = marks.emptied(block, equal(block["status"], FAILED) & retry_failed, info)
        for array in lost:
            block = marks.with_stale(block, without_map(block, array), info.maker_of(array))
        return outdated(block, stages, retry_absent)

    for number in range(writer.store.table.block_count):
        block = writer.store.table.stored(number, ["row_number", "status", "stages", "digests"])
        due = known(block["stages"]) & marks.rows_where(block, is_behind)
        due |= equal(block["status"], FAILED) & retry_failed
        if due.any() or any(without_map(block, array).any() for array in lost):
            writer.update(number, change)


def outdated(rows: pa.Table, stages: Sequence[Stage], retry_absent: bool = False) -> pa.Table:
    """Rows with the values of other versions cleared, and pending if they lack a stage."""
    for stage in stages:
        other = known(rows["stages"]) & marks.rows_where(rows, partial(_lacks, stage))
        rows = cleared(rows, other, {column.name for column in stage.columns} - set(stage.steady))
    behind = marks.rows_where(rows, partial(_is_behind, stages, retry_absent))
    return marks.with_pending(rows, behind)


def _lacks(stage: Stage, has: Marks) -> bool:
    return marks.version_of(has.get(stage.name)) != str(stage.version)


def _is_behind(stages: Sequence[Stage], retry_absent: bool, has: Marks) -> bool:
    signs = (marks.STALE, *[marks.PROVISIONAL] * retry_absent)
    return any(_lacks(stage, has) or has[stage.name].endswith(signs) for stage in stages)


def _declare(writer: StoreWriter, stages: Sequence[Stage]) -> None:
    info, built_in = writer.info, {column.name for column in DECLARED}
    declared = info.stages | {stage.name: stage.info for stage in stages}
    written = [name for stage in declared.values() for name in stage.writes]
    others = {IDS, SCALES, "table", *info.own_schema.names}
    clashes = {name for name in written if written.count(name) > 1 or name in others}
    if clashes or len({stage.name for stage in stages}) < len(stages):
        shown = ", ".join(sorted(clashes)) or "a stage's name"
        raise UsageError(f"{shown} is taken in this store; give the new stage other names")
    columns = {column.name: column for column in info.columns}
    for column in (c for stage in stages for c in stage.columns if c.name not in built_in):
        if columns.get(column.name, column).dtype != column.dtype:
            raise UsageError(f"{column.name} has another type in this store; give it a new name")
        columns[column.name] = column
    arrays = {array.name: array for stage in stages for array in stage.arrays}
    writer.commit(stages=declared, columns=tuple(columns.values()), arrays=arrays | info.arrays)


def _lost_shards(store: Store) -> dict[str, Array]:
    """By array, the shards whose files are missing or empty. Finding more takes `verify`."""
    count = -(-store.info.images // store.info.batch_size)
    lost = {}
    for name, variable in store.info.arrays.items():
        sizes = list_files(f"{store.url}/{name}") if count else {}
        if numbers := [n for n in range(count) if not sizes.get(shard_name(variable, n))]:
            lost[name] = np.array(numbers)
    return lost
