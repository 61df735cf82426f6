"""A row for each eye, or for each person, at each visit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.columns import Column
from retina_dask.cohort.outliers import OUTLIERS
from retina_dask.cohort.rule import EYE, FLOW_COLUMNS, VISIT, analysed, group_numbers, measures_of
from retina_dask.cohort.scanning import by_person
from retina_dask.cohort.selection import Picker, Selection
from retina_dask.store.columns import arrow_schema
from retina_dask.store.own_columns import free_names
from retina_dask.store.tables import as_text, known

AVERAGING = (
    "An eye's value is the mean of its usable photographs at that visit, and a person's is the "
    "mean of their eyes' values. A photograph of unknown side is used only at a visit with "
    "no other."
)
AGREED = "where all the photographs used that have a value agree, else null"
# What an analysis may adjust for. They describe photographs, as the manifests' own columns do.
_CARRIED = ("field", "camera", "scale_source", "calibre_source")
_COUNTS = (
    Column("eyes", "int64", "Eyes that were averaged", "count"),
    Column("photographs", "int64", "Photographs that were used", "count"),
    Column(
        "photographs_left_out",
        "int64",
        "Those that were failed, pending, duplicate, rejected or of unknown side",
        "count",
    ),
    Column("photographs_outlying", "int64", "Those used that have `outliers`", "count"),
    Column("ids", "string", "The ids of the photographs that were used, joined by `;`"),
)


@dataclass(frozen=True)
class Averaging:
    """How photographs become rows that agree in `keys`. `carried` gives each column's new name."""

    keys: tuple[str, ...]
    measures: tuple[str, ...]
    carried: dict[str, str]
    pick: Picker

    def take(self, block: pa.Table) -> pa.Table:
        """The selected photographs that have a person, in types that can be compared."""
        rows = self.pick(block)
        rows = rows.filter(known(rows["person"]))
        columns = {name: rows[name] for name in ("row_number", "id", *FLOW_COLUMNS)}
        columns[OUTLIERS.name] = pc.not_equal(rows[OUTLIERS.name], "").fill_null(False)
        columns |= {name: rows[name].cast(pa.float64()) for name in self.measures}
        return pa.table(columns | {name: _comparable(rows[name]) for name in self.carried})

    def __call__(self, rows: pa.Table) -> pa.Table:
        """`rows` holds whole people. Sorting fixes the order, and so the last bits, of sums."""
        order = pc.sort_indices(rows, [(name, "ascending") for name in (*EYE, "row_number")])
        rows = rows.take(order)
        used, groups = analysed(rows), group_numbers(rows, self.keys)
        rows, found = rows.filter(used), np.bincount(groups)
        _, first, group = np.unique(groups[used], return_index=True, return_inverse=True)
        eye = group_numbers(rows, EYE)
        group_of_eye = group[np.unique(eye, return_index=True)[1]]

        photographs = np.bincount(group)
        ids = pa.ListArray.from_arrays(np.r_[first, len(rows)], rows["id"].combine_chunks())
        counts = (
            np.bincount(group_of_eye),
            photographs,
            found[groups[used][first]] - photographs,
            np.bincount(group, np.asarray(rows[OUTLIERS.name])).astype(np.int64),
            pc.binary_join(ids, ";"),
        )
        columns = {name: rows[name].take(first) for name in self.keys}
        columns |= {column.name: values for column, values in zip(_COUNTS, counts, strict=True)}
        for name in self.measures:
            means = _means(_means(rows[name].to_numpy(), eye), group_of_eye)
            columns[name] = pa.array(means, mask=np.isnan(means))
        return pa.table(
            columns | {new: _agreed(rows[old], group) for old, new in self.carried.items()}
        )


@dataclass(frozen=True)
class People:
    """The table of a selection's eyes or people: its schema, its declared columns and its rows."""

    schema: pa.Schema
    declared: Sequence[Column]
    blocks: Iterator[pa.Table]


def averaged(selection: Selection, per: Literal["eye", "person"]) -> People:
    store, keys = selection.store, EYE if per == "eye" else VISIT
    known_as, own = {column.name: column for column in store.info.declared}, selection.pick.own
    measures = [
        replace(c, dtype="float64", meaning=f"Mean of: {c.meaning}") for c in measures_of(store)
    ]
    declared = [*(known_as[name] for name in keys), *_COUNTS[per == "eye" :], *measures]
    declared += [replace(c := known_as[n], meaning=f"{c.meaning}; {AGREED}") for n in _CARRIED]
    theirs = list(own.values())
    carried = {name: name for name in _CARRIED}
    carried |= zip(theirs, free_names(theirs, [column.name for column in _COUNTS]), strict=True)
    job = Averaging(keys, tuple(column.name for column in measures), carried, selection.pick)

    fields = [
        pa.field(carried[own[field.name]], _comparable(pa.chunked_array([], field.type)).type)
        for field in store.info.own_schema
    ]
    schema = pa.schema([*arrow_schema(declared), *fields])
    columns = ["id", *selection.needed, *FLOW_COLUMNS, *job.measures, *_CARRIED, *own]
    shares = by_person(store, columns, job.take, job)
    return People(schema, declared, (share.select(schema.names).cast(schema) for share in shares))


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    given = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, np.where(given, values, 0)) / np.bincount(groups, given)


def _comparable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    is_simple = pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type)
    return values if is_simple and values.type != pa.null() else as_text(values)


def _agreed(values: pa.ChunkedArray, groups: np.ndarray) -> pa.ChunkedArray:
    """Each group's one value; null if it has none, or several."""
    given = np.flatnonzero(known(values))
    source = np.full(groups.max(initial=-1) + 1, -1)
    source[groups[given]] = given
    differs = np.asarray(pc.not_equal(values.take(given), values.take(source[groups[given]])))
    source[groups[given[differs]]] = -1
    return values.take(pa.array(source, mask=source < 0))
