"""The rows that an export takes, with the columns that only the whole table can give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.columns import Column
from retina_dask.cohort.outliers import OUTLIERS, Fences, outlier_columns, site_column
from retina_dask.cohort.rule import FLOW_COLUMNS, RULE, Flow, analysed, count_flow, usable
from retina_dask.cohort.scanning import scan
from retina_dask.cohort.where import Condition
from retina_dask.store.columns import OK, arrow_schema
from retina_dask.store.own_columns import free_names
from retina_dask.store.reader import Store
from retina_dask.store.records import RECORD_COLUMNS, Record, records_of
from retina_dask.store.tables import equal

DERIVED = (Column("usable", "bool", f"Whether to analyse it. {RULE}"), OUTLIERS)


@dataclass(frozen=True)
class Picker:
    """Takes the chosen rows from a block and adds `DERIVED`. It is small enough for each task.

    `chosen` is a bitmap by row number, and `own` the exported name of each manifest column.
    """

    chosen: bytes
    fences: Fences
    own: dict[str, str]

    def has(self, rows: pa.Table) -> Mask:
        bits = np.unpackbits(np.frombuffer(self.chosen, np.uint8))
        return bits[np.asarray(rows["row_number"])].view(bool)

    def __call__(self, rows: pa.Table) -> pa.Table:
        chosen = self.has(rows)
        return _with_derived(rows if chosen.all() else rows.filter(chosen), self.fences, self.own)


@dataclass(frozen=True)
class Selection:
    """The rows of a store that meet the condition `where`, of `among` in all.

    `rows`, `done` and `analysed` are the numbers of all of them, of the ok ones, and of those that
    eyes and people are made of.
    """

    store: Store
    where: str | None
    among: int
    flow: Flow
    rows: Array
    done: Array
    analysed: Array
    pick: Picker

    @staticmethod
    def of(store: Store, where: str | None = None) -> "Selection":
        own, columns = _own_names(store), [*_needed(store), *FLOW_COLUMNS]
        condition = None if where is None else Condition(where, exported_schema(store))
        if condition:
            stored = {name: name for name in store.table.schema.names if name not in own}
            stored |= {exported: name for name, exported in own.items()}
            columns += [stored[name] for name in condition.columns if name in stored]
        rows = pa.concat_tables(scan(store, lambda block: block, columns))
        fences, among = Fences.of_table(rows, site_column(store)), len(rows)
        if condition:
            rows = rows.filter(condition(_with_derived(rows, fences, own)))
        numbers, chosen = np.asarray(rows["row_number"]), np.zeros(store.info.images, bool)
        chosen[numbers] = True
        pick = Picker(np.packbits(chosen).tobytes(), fences, own)
        parts = numbers, numbers[equal(rows["status"], OK)], numbers[analysed(rows)]
        return Selection(store, where, among, count_flow(rows), *parts, pick)

    @property
    def columns(self) -> list[str]:
        """What to read for `pick` to give `exported_schema`."""
        return [*self.store.table.schema.names, "row_number"]

    @property
    def needed(self) -> list[str]:
        """The least that `pick` reads."""
        return _needed(self.store)

    def blocks(self) -> Iterator[pa.Table]:
        """The rows as a table shows them."""
        names = exported_schema(self.store).names
        for number in self._block_numbers(self.rows):
            yield self.pick(self.store.table.block(number, self.columns)).select(names)

    def records(self, columns: Sequence[str] = ()) -> Iterator[Record]:
        """The ok rows, with these columns among their values."""
        for number in self._block_numbers(self.done):
            block = self.store.table.block(number, [*RECORD_COLUMNS, *columns])
            yield from records_of(block.filter(self.pick.has(block) & equal(block["status"], OK)))

    def _block_numbers(self, rows: Array) -> list[int]:
        return np.unique(rows // self.store.info.block_rows).tolist()


def exported_schema(store: Store) -> pa.Schema:
    """The declared columns, `DERIVED`, then the manifests' own."""
    own, fields = _own_names(store), list(store.table.schema)
    theirs = [field.with_name(own[field.name]) for field in fields if field.name in own]
    return pa.schema([*(f for f in fields if f.name not in own), *arrow_schema(DERIVED), *theirs])


def _own_names(store: Store) -> dict[str, str]:
    names = store.info.own_schema.names
    return dict(zip(names, free_names(names, [column.name for column in DERIVED]), strict=True))


def _needed(store: Store) -> list[str]:
    return ["row_number", *outlier_columns(store)]


def _with_derived(rows: pa.Table, fences: Fences, own: dict[str, str]) -> pa.Table:
    renamed = rows.rename_columns([own.get(name, name) for name in rows.column_names])
    for column, values in zip(
        DERIVED, (pa.array(usable(rows)), fences.outliers(rows)), strict=True
    ):
        renamed = renamed.append_column(column.name, values)
    return renamed
