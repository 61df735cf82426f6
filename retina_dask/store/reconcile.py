"""Bringing a store's table up to date with the inputs: new rows appended, changed ones reset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.decoding.sources import file_checksum
from retina_dask.store.reader import Store
from retina_dask.store.rows import RowTable, conform, with_columns, with_rows
from retina_dask.store.schema import (
    FAILED,
    LISTED_COLUMNS,
    MANIFEST_WINS,
    OK,
    PENDING,
    Variable,
    result_columns,
)
from retina_dask.store.writer import StoreWriter


def reconcile(
    writer: StoreWriter, roster: pa.Table, variables: Sequence[Variable], retry_failed: bool
) -> None:
    """Give every image of `roster` a row. Rows that it does not name are kept as they are."""
    store, table = writer.store, writer.store.table
    schema = _widened(store, roster.schema)
    # One chunk a column: taking rows from several would join them anew for each block.
    roster = roster.combine_chunks()
    listed_at = _positions(table, roster, "id")
    if (listed_at < 0).any():
        roster = _under_known_ids(table, roster, listed_at < 0)
        listed_at = _positions(table, roster, "id")
    spans = np.split(listed_at, range(table.block_rows, table.length, table.block_rows))
    spans = spans[: table.block_count]
    # Every refusal comes before the first write.
    redo = [_to_redo(table, n, roster, span, retry_failed) for n, span in enumerate(spans)]

    for number, span in enumerate(spans):
        before = table.block(number, table.stored_schema.names)
        after = reset_rows(store, conform(before, schema), np.flatnonzero(redo[number]))
        after = _relisted(after, span, roster)
        if not after.equals(before):
            table.write_block(number, after)

    is_new = np.ones(roster.num_rows, bool)
    is_new[listed_at[listed_at >= 0]] = False
    new = np.flatnonzero(is_new)
    writer.size_arrays(variables, table.length + len(new))
    _append(writer, roster, new, schema)


def reset_rows(store: Store, block: pa.Table, positions: Array) -> pa.Table:
    """`block` with some rows made pending and their results cleared."""
    if not len(positions):
        return block
    names = result_columns(store.info.settings.dicom_tags)
    cleared = pa.table({"status": pa.repeat(PENDING, len(positions))})
    return with_rows(block, positions, conform(cleared, block.select(names).schema))


def _positions(table: RowTable, roster: pa.Table, column: str) -> Array:
    """Where in `roster` each stored row's value is, or -1."""
    found = pc.index_in(table.read([column])[column], roster[column].cast(pa.string()))
    return np.asarray(found.fill_null(-1))


def _under_known_ids(table: RowTable, roster: pa.Table, unlisted: Mask) -> pa.Table:
    """Keep the id of a file that is now reached from another folder, so that it has one row."""
    same_path = _positions(table, roster, "path")
    rows = np.flatnonzero(unlisted & (same_path >= 0))
    if not len(rows):
        return roster
    ids, known = roster["id"].to_pylist(), table.read(["id"])["id"].take(rows).to_pylist()
    paths = roster["path"].take(same_path[rows]).to_pylist()
    for at, path, earlier in zip(same_path[rows], paths, known, strict=True):
        if path.endswith(f"/{earlier}") and path.endswith(f"/{ids[at]}"):  # Not a manifest's own.
            ids[at] = earlier
    return with_columns(roster, pa.table({"id": ids})) if len(set(ids)) == len(ids) else roster


def _widened(store: Store, listed: pa.Schema) -> pa.Schema:
    """The table's columns with the new ones. A column that comes in two types becomes text."""
    fields = {field.name: field for field in store.table.stored_schema}
    for tag in store.info.settings.dicom_tags:
        fields.setdefault(f"dicom_{tag}", pa.field(f"dicom_{tag}", pa.string()))
    for field in listed:
        if field.name in (*LISTED_COLUMNS, *MANIFEST_WINS):
            continue
        pair = [pa.schema([fields.get(field.name, field)]), pa.schema([field])]
        try:
            fields[field.name] = pa.unify_schemas(pair, promote_options="permissive")[0]
        except pa.ArrowException:
            fields[field.name] = pa.field(field.name, pa.string())
    return pa.schema(fields.values())


def _to_redo(table: RowTable, number: int, roster: pa.Table, span: Array, retry: bool) -> Mask:
    """Which rows of a block are out of date."""
    block = table.block(number, [*LISTED_COLUMNS, "status", "checksum"])
    redo = np.asarray(pc.equal(block["status"], FAILED)) & retry
    positions = np.flatnonzero(span >= 0)
    old, new = block.take(positions), roster.select(LISTED_COLUMNS).take(span[positions])
    # A file that has gone takes nothing from the result that it gave.
    present = np.asarray(new["file_size"].is_valid())
    redo[positions[present & _differ(old, new, "companions")]] = True
    doubts = np.flatnonzero(present & _differ(old, new, "path", "file_size", "file_modified"))
    with ThreadPoolExecutor(8) as pool:
        changed = pool.map(_changed, old.take(doubts).to_pylist(), new.take(doubts).to_pylist())
        redo[positions[doubts[np.fromiter(changed, bool)]]] = True
    return redo


def _differ(old: pa.Table, new: pa.Table, *names: str) -> Mask:
    differ = np.zeros(old.num_rows, bool)
    for name in names:
        a, b = old[name], new[name].cast(old[name].type)
        differ |= np.asarray(pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())))
    return differ


def _changed(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether a file that was moved, copied or touched now holds something else."""
    moved = old["path"] != new["path"]
    if not moved and (old["status"] != OK or old["file_size"] != new["file_size"]):
        return True
    now = file_checksum(new["path"])
    if old["status"] == OK and now == old["checksum"]:
        return False
    if moved and file_checksum(old["path"]) not in (None, now):
        raise UsageError(
            f"the id {old['id']!r} is {old['path']} in the store and {new['path']} in the input; "
            "choose a new output, or give a manifest whose ids differ"
        )
    return True


def _relisted(block: pa.Table, span: Array, roster: pa.Table) -> pa.Table:
    """`block` with the paths, times and manifest cells that the inputs now give."""
    positions = np.flatnonzero(span >= 0)
    listed, old = roster.take(span[positions]), block.take(positions)
    gone = pc.and_(listed["file_size"].is_null(), pc.equal(old["status"], OK))
    kept = {
        name: pc.if_else(gone, old[name], listed[name].cast(old[name].type))
        for name in LISTED_COLUMNS
    }
    for name in set(MANIFEST_WINS) & set(listed.column_names):
        kept[name] = pc.coalesce(listed[name].cast(pa.string()), old[name])
    return with_rows(block, positions, with_columns(listed, pa.table(kept)))


def _append(writer: StoreWriter, roster: pa.Table, new: Array, schema: pa.Schema) -> None:
    """Write pending rows past the table's end, then move the end."""
    table = writer.store.table.head(writer.store.info.images)  # Sees the columns just added.
    length, done = table.length, 0
    while done < len(new):
        number, used = divmod(length + done, table.block_rows)
        rows = roster.take(new[done : done + table.block_rows - used])
        rows = rows.append_column("status", pa.repeat(PENDING, rows.num_rows))
        rows = rows.append_column("row_number", pa.array(length + done + np.arange(rows.num_rows)))
        earlier = [table.block(number, schema.names)] if used else []
        block = pa.concat_tables([conform(part, schema) for part in (*earlier, rows)])
        table.write_block(number, block)
        writer.write_ids(number, block["id"].to_pylist())
        done += rows.num_rows
    writer.commit(images=length + done)
