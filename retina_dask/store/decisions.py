"""What people decided about single photographs.

Decisions lie beside the table's blocks, not in them, so that one can be saved while a run writes.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.files import is_local
from retina_dask.basics.urls import filesystem
from retina_dask.store.columns import ACCEPT, REJECT
from retina_dask.store.copies import read_either, write_both
from retina_dask.store.tables import from_parquet, to_parquet, with_columns

# The columns that a decision changes, and those needed to find it.
DECIDED, KEYS = ("reviewed", "quality_grade"), ("row_number", "checksum")
_SCHEMA = pa.schema([("row_number", "int64"), ("checksum", "string"), ("reviewed", "string")])


def decisions_url(folder: str, block: int) -> str:
    return f"{folder}/decisions-{block:06d}.parquet"


def with_decisions(rows: pa.Table, folder: str, block: int) -> pa.Table:
    """Rows of one block with the decisions in. A decision lapses if its photograph is replaced."""
    decided = _read(folder, block)
    if not decided.num_rows:
        return rows
    found = decided.take(pc.index_in(rows["row_number"], decided["row_number"]))
    reviewed = pc.if_else(pc.equal(found["checksum"], rows["checksum"]), found["reviewed"], None)
    changes = {"reviewed": reviewed}
    if "quality_grade" in rows.column_names:
        changes["quality_grade"] = graded(rows["quality_grade"], reviewed)
    return with_columns(rows, changes)


def graded(grade: pa.ChunkedArray, reviewed: pa.ChunkedArray) -> pa.ChunkedArray:
    """The grade once a person has spoken. To accept lifts `reject` to `usable`, and no more."""
    accepted = pc.and_(pc.equal(reviewed, ACCEPT), pc.equal(grade, REJECT))
    grade = pc.if_else(accepted.fill_null(False), "usable", grade)
    return pc.if_else(pc.equal(reviewed, REJECT).fill_null(False), REJECT, grade)


def save_decisions(folder: str, block: int, changes: Mapping[int, tuple[str, str] | None]) -> None:
    """Set the (checksum, decision) of some rows of one block, by number; None takes one back."""
    with _one_at_a_time(folder):
        before = _read(folder, block)
        others = pc.invert(pc.is_in(before["row_number"], pa.array(list(changes), pa.int64())))
        new = [
            dict(zip(_SCHEMA.names, (n, *one), strict=True)) for n, one in changes.items() if one
        ]
        after = pa.concat_tables([before.filter(others), pa.Table.from_pylist(new, _SCHEMA)])
        if before.num_rows or new:
            write_both(decisions_url(folder, block), to_parquet(after))


def _read(folder: str, block: int) -> pa.Table:
    data = read_either(decisions_url(folder, block))
    return _SCHEMA.empty_table() if data is None else from_parquet(data).read(use_threads=False)


def _one_at_a_time(folder: str) -> Any:
    if not is_local(folder):
        return contextlib.nullcontext()
    return filelock.FileLock(f"{filesystem(folder)[1]}/decisions.lock")
