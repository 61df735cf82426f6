"""Bringing a store's table up to date with its inputs: rows added, renamed, restated or reset."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.inputs.columns import LISTED, ROLES
from retina_dask.store import marks
from retina_dask.store.columns import FAILED, PENDING
from retina_dask.store.facts import with_facts
from retina_dask.store.identity import IDENTITY_COLUMNS, Matching, match
from retina_dask.store.info import packed
from retina_dask.store.own_columns import common_type, free_names, retyped
from retina_dask.store.removed import SIGN_COLUMNS, Removed, person_signs, signs_of
from retina_dask.store.rows import RowTable
from retina_dask.store.tables import (
    cleared,
    differ,
    equal,
    known,
    take,
    with_columns,
    with_rows,
)
from retina_dask.store.writer import StoreWriter

_NAMES = [column.name for column in LISTED]
_FILE = ("path", "file_size", "file_stamp")
_STAMPS = ("file_stamp", *(f"{role}_stamp" for role in ROLES))
# What a folder knows of a file as well as a manifest does.
_OF_THE_FILE = ("id", *_FILE, *(name for name in _NAMES if name.startswith("name_")))


def match_listing(table: RowTable, listed: pa.Table, replace: bool) -> Matching:
    """Pair a listing with a store, changing nothing. Every refusal comes from here."""
    pool = pa.default_memory_pool()
    pool.release_unused()  # Arrow would hold what the listing needed, and then this too.
    matching = match(table.read(IDENTITY_COLUMNS), listed, replace)
    pool.release_unused()
    return matching


def relist(writer: StoreWriter, listed: pa.Table, own: pa.Table, matching: Matching) -> Array:
    """Give each listed image its row, and return their numbers: -1 for one that was removed.

    `listed` has `LISTED` and `checksum`, and `own` the manifests' own columns.
    """
    listed = with_columns(listed, {"id": matching.ids})
    barred = _barred(Removed.read(writer.store.table.url), listed, matching.rows >= 0)
    writer.erase([*matching.dropped, *matching.rows[barred & (matching.rows >= 0)]])
    rows = np.where(barred, -1, matching.rows)
    file_of = np.full(writer.info.images, -1)
    file_of[rows[rows >= 0]] = np.flatnonzero(rows >= 0)

    taken = {column.name for column in writer.info.declared}
    own = own.rename_columns(free_names(own.column_names, taken))
    update = _Update(writer, listed, own, file_of, matching)
    # A column whose type changes is text meanwhile, as which every block can be read.
    writer.commit(own=packed(update.meanwhile))
    for number in range(writer.store.table.block_count):
        writer.update(number, update)
    writer.commit(own=packed(update.own_schema))

    new = np.flatnonzero((rows < 0) & ~barred)
    rows[new] = writer.info.images + np.arange(len(new))
    writer.append(update.new_rows(new))
    return rows


def _barred(removed: Removed, listed: pa.Table, has_row: Mask) -> Mask:
    """A row that stayed when its file was removed under another id goes only with its person."""
    if not removed:
        return np.zeros(listed.num_rows, bool)
    names = [name for name in SIGN_COLUMNS if name in listed.column_names]
    rows = (row for batch in listed.select(names).to_batches(20_000) for row in batch.to_pylist())
    signs = (
        (person_signs if old else signs_of)(row) for row, old in zip(rows, has_row, strict=True)
    )
    return np.fromiter(map(removed.holds, signs), bool, listed.num_rows)


class _Update:
    """The change to each block. `file_of` is each row's position in the listing, or -1."""

    def __init__(
        self,
        writer: StoreWriter,
        listed: pa.Table,
        own: pa.Table,
        file_of: Array,
        matching: Matching,
    ) -> None:
        self._info, self._listed, self._own = writer.info, listed, own
        self._file_of, self._replaced = file_of, matching.replaced
        self._in_manifest = np.append(equal(listed["in_manifest"], True), False)
        manifests = pc.unique(listed["origin"].filter(self._in_manifest[:-1]))
        self._manifests = manifests.filter(pc.is_in(manifests, matching.continued))
        self.own_schema = self._choose_own(writer.store.table)
        before = {field.name: field.type for field in self._info.own_schema}
        self.meanwhile = pa.schema(
            field
            if before.get(field.name, field.type) == field.type
            else field.with_type(pa.string())
            for field in self.own_schema
        )

    def __call__(self, block: pa.Table) -> pa.Table:
        files = self._file_of[np.asarray(block["row_number"])]
        listed = files >= 0
        block = marks.emptied(block, listed & self._replaced[files], self._info)
        after = with_facts(
            with_rows(
                block, np.flatnonzero(listed), self._restated(block.filter(listed), files[listed])
            )
        )
        mended = equal(block["status"], FAILED) & differ(block, after, ["path", *_STAMPS])
        after = marks.with_readers_stale(
            block, marks.emptied(after, mended, self._info), self._info
        )
        present = np.zeros_like(listed)
        present[listed] = known(take(self._listed.select(["file_stamp"]), files[listed])[0])
        waited = marks.rows_where(after, lambda has: marks.PROVISIONAL in "".join(has.values()))
        return self._with_own(marks.with_pending(after, present & waited), files)

    def new_rows(self, files: Array) -> Iterator[pa.Table]:
        for start in range(0, len(files), self._info.block_rows):
            some = files[start : start + self._info.block_rows]
            rows = take(self._listed.select(_NAMES), some)
            for name, values in self._own_cells(some).items():
                rows = rows.append_column(name, values)
            yield rows.append_column("status", pa.repeat(PENDING, len(some)))

    def _restated(self, old: pa.Table, files: Array) -> pa.Table:
        """The listed columns of rows that are listed again."""
        new = take(self._listed.select(_NAMES), files)
        done = known(old["checksum"])
        # A file that is out of reach takes nothing from the result that it gave.
        away = done & ~known(new["file_stamp"])
        by_folder = ~equal(new["in_manifest"], True)
        # A folder does not unsay what a manifest said.
        said = by_folder & equal(old["in_manifest"], True)
        keep = {name: said & (name not in _OF_THE_FILE) for name in _NAMES}
        keep |= dict.fromkeys(_FILE, away)
        for role in ROLES:
            path, stamp = f"{role}_path", f"{role}_stamp"
            keep[path] |= done & by_folder & ~known(new[path])
            keep[stamp] = keep[path] | away | (done & known(new[path]) & ~known(new[stamp]))
        keep["named"] = ~differ(old, new, ["id"]) & differ(old, new, ["origin"])
        keep["named"] &= equal(old["named"], True)
        return pa.table({name: pc.if_else(keep[name], old[name], new[name]) for name in _NAMES})

    def _with_own(self, block: pa.Table, files: Array) -> pa.Table:
        restated, names = self._in_manifest[files], self.own_schema.names
        block = cleared(self._without_dropped(block), restated, names)
        for field in self.own_schema:
            at = block.schema.get_field_index(field.name)
            block = block.set_column(at, field, retyped(block[field.name], field.type))
        if not names or not restated.any():
            return block
        cells = pa.table(self._own_cells(files[restated]))
        return with_rows(block, np.flatnonzero(restated), cells) if cells.num_columns else block

    def _without_dropped(self, block: pa.Table) -> pa.Table:
        """A column that a manifest has dropped goes from the rows that it has dropped, too."""
        names = set(self._info.own_schema.names) - set(self._own.column_names)
        theirs = np.array(pc.is_in(block["origin"], self._manifests))
        return cleared(block, theirs, names.intersection(block.column_names))

    def _own_cells(self, files: Array) -> dict[str, pa.ChunkedArray]:
        own = take(self._own, files) if self._own.num_columns else self._own
        return {n: retyped(own[n], self.own_schema.field(n).type) for n in own.column_names}

    def _choose_own(self, table: RowTable) -> pa.Schema:
        """The columns that some row will have a value in or a manifest lists, with their types."""
        before = {field.name: field.type for field in self._info.own_schema}
        given = {name: self._own[name] for name in self._own.column_names}
        kinds = before | {name: _plain(values.type) for name, values in given.items()}
        doubtful = [name for name in before if name not in given or kinds[name] != before[name]]
        if doubtful:
            rows = self._without_dropped(table.read(["row_number", "origin", *doubtful]))
            staying = rows.filter(~self._in_manifest[self._file_of[np.asarray(rows["row_number"])]])
            for name in doubtful:
                if name in given:
                    kinds[name] = common_type([given[name].cast(kinds[name]), staying[name]])
                elif staying[name].null_count == staying.num_rows:
                    del kinds[name]
        return pa.schema(kinds.items())


def _plain(kind: pa.DataType) -> pa.DataType:
    """Each block would get a dictionary of its own."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.null()) else kind
