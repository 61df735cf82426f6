"""A store as a lazy xarray Dataset, and its table as a DataFrame."""

from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from retina_dask.basics.arrays import Array
from retina_dask.basics.files import Location
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.store.arrays import PROBABILITY
from retina_dask.store.columns import OK
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store

if TYPE_CHECKING:
    import dask.dataframe as dd

# Without these, one null would turn a column of whole numbers into floats.
_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}
# xarray can group only by what is in memory.
_GROUPS = ("status", "person", "visit", "laterality", "field", "quality_grade", "camera")


def open_results(store: Location, *, corrected: bool = True) -> xr.Dataset:
    """A store or cube, indexed by image id.

    Maps are float32 on the working grid, and NaN for an image that has none. They are read when
    computed, and checked against their digests. `mask`, `artery` and `vein` hold people's
    corrections, unless `corrected` is false. Each table column is a variable along `image`; those
    that name groups, and a manifest's own, are in memory, ready for `groupby`.
    """
    opened = Store.open(store)
    info, table = opened.info, opened.table
    held = table.read(["id", "row_number", *_groups_in(opened), *info.own_schema.names])
    numbers = np.asarray(held["row_number"])
    variables = {name: _lazy_map(opened, name, numbers, corrected) for name in info.arrays}
    declared = {column.name: column for column in info.declared}
    taken = {*variables, "image", "scale", "y", "x", "channel"}
    lengths = np.bincount(numbers // info.block_rows, minlength=max(table.block_count, 1))
    for field in table.schema:
        column = declared.get(field.name)
        attrs = {"long_name": column.meaning, "units": column.unit} if column else {}
        # A manifest's long integers would lose digits as floats.
        numeric = pa.types.is_floating(field.type) or (column and pa.types.is_integer(field.type))
        dtype = np.dtype(np.float64 if numeric else object)
        if field.name in held.column_names:
            values = _as_array(held[field.name], dtype)
        else:
            read = partial(_read_column, opened, field.name, dtype)
            chunks = (tuple(lengths.tolist()),)
            values = da.map_blocks(read, chunks=chunks, dtype=dtype, meta=np.empty(0, dtype))
        name = f"manifest_{field.name}" if field.name in taken else field.name
        variables[name] = xr.Variable("image", values, attrs)
    coords: dict[str, Any] = {"image": held["id"].to_numpy()}
    if info.settings.scales:
        coords["scale"] = list(info.settings.scales)
    return xr.Dataset(variables, coords, msgspec.to_builtins(info))


def open_table(store: Location, *, lazy: bool = False) -> "pd.DataFrame | dd.DataFrame":
    """The table, a row for each image: a pandas DataFrame, or with `lazy` a Dask one."""
    opened = Store.open(store)
    table = opened.table
    if not lazy:
        return as_frame(table.read())
    import dask.dataframe as dd

    meta = as_frame(table.schema.empty_table())
    if not table.block_count:
        return dd.from_pandas(meta)
    read = partial(_read_partition, opened)
    return dd.from_map(read, range(table.block_count), meta=meta, label="table")


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_NULLABLE.get)


def _groups_in(store: Store) -> list[str]:
    return [name for name in _GROUPS if name in store.table.schema.names]


def _read_partition(store: Store, number: int, columns: list[str] | None = None) -> pd.DataFrame:
    frame = as_frame(store.table.block(number, columns))
    frame.index += number * store.info.block_rows
    return frame


class _Maps:
    """One stored array as Dask slices it, so that taking one image reads one image."""

    def __init__(self, store: Store, name: str, numbers: Array, corrected: bool) -> None:
        self._store, self._numbers, self._corrected = store, numbers, corrected
        self.variable = PROBABILITY if name == PROBABILITY.name else store.info.arrays[name]
        self.shape = (len(numbers), *store.info.shape_of(self.variable))
        self.dtype, self.ndim = np.dtype(np.float32), len(self.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        first, rest = key[0], key[1:]
        if not isinstance(first, slice):
            return self[slice(first, first + 1), *rest][0]
        numbers, name = self._numbers[first].tolist(), self.variable.name
        out = np.full((len(numbers), *self.shape[1:]), np.nan, np.float32)
        for record in self._store.table.records_at(numbers):
            maps = Maps(self._store, record, self._corrected)
            if record.status == OK and maps.has(name):
                as_corrected = record.corrections and name in Vessels._fields
                values = getattr(maps.vessels, name) if as_corrected else maps.array(name)
                values = maps.levels if self.variable is PROBABILITY else values
                np.divide(
                    values, np.float32(self.variable.unit), out=out[numbers.index(record.number)]
                )
        return out[:, *rest]


def _lazy_map(store: Store, name: str, numbers: Array, corrected: bool) -> xr.Variable:
    maps = _Maps(store, name, numbers, corrected)
    variable = maps.variable
    in_shard = np.bincount(numbers // store.info.batch_size)
    chunks = (tuple(in_shard[in_shard > 0].tolist()) or (0,), *maps.shape[1:])
    meta = np.empty((0,) * maps.ndim, np.float32)
    lazy = da.from_array(maps, chunks, name=False, meta=meta, fancy=False, inline_array=False)
    return xr.Variable(("image", *variable.dims), lazy, {"long_name": variable.meaning})


def _read_column(store: Store, name: str, dtype: np.dtype, block_id: tuple[int]) -> Array:
    if not store.info.images:
        return np.empty(0, dtype)
    return _as_array(store.table.block(block_id[0], [name])[name], dtype)


def _as_array(values: pa.ChunkedArray, dtype: np.dtype) -> Array:
    """Numbers as floats, so that null is NaN."""
    if dtype.kind == "f" or values.type == pa.string():
        return values.to_numpy().astype(dtype)
    return np.fromiter(values.to_pylist(), object, len(values))
