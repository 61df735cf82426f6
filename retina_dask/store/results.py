"""A store as a lazy xarray Dataset, and its table as a DataFrame."""

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import dask.array as da
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from retina_dask.basics.arrays import Array
from retina_dask.basics.files import Location
from retina_dask.store.reader import Store
from retina_dask.store.schema import COLUMNS, MAP_COLUMNS, OK

if TYPE_CHECKING:
    import dask.dataframe as dd

# Without these, one null would turn a column of whole numbers into floats.
_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def open_results(store: Location) -> xr.Dataset:
    """A store or cube, indexed by image id, with nothing read but the ids.

    Maps are float32 on the working grid, and NaN for an image that is pending or failed. Reading
    one checks it against its digest. Each table column is a variable along `image`.
    """
    opened = Store.open(store)
    info = opened.info
    variables = {name: _lazy_map(opened, name) for name in info.arrays}
    declared = {column.name: column for column in COLUMNS}
    taken = {*variables, "image", "scale", "y", "x", "channel"}
    for field in opened.table.schema:
        column = declared.get(field.name)
        attrs = {"long_name": column.meaning, "units": column.unit} if column else {}
        name = f"manifest_{field.name}" if field.name in taken else field.name
        variables[name] = xr.Variable("image", _lazy_column(opened, field), attrs)
    coords: dict[str, Any] = {"image": opened.table.read(["id"])["id"].to_numpy()}
    if info.settings.scales:
        coords["scale"] = list(info.settings.scales)
    return xr.Dataset(variables, coords, msgspec.to_builtins(info))


def open_table(store: Location, *, lazy: bool = False) -> "pd.DataFrame | dd.DataFrame":
    """The table, a row for each image: a pandas DataFrame, or with `lazy` a Dask one."""
    opened = Store.open(store)
    table = opened.table
    if not lazy:
        return _frame(table.read())
    import dask.dataframe as dd

    meta = _frame(table.schema.empty_table())
    if not table.length:
        return dd.from_pandas(meta)
    read = partial(_read_partition, opened)
    return dd.from_map(read, range(table.block_count), meta=meta, label="table")


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_NULLABLE.get)


def _read_partition(store: Store, number: int, columns: list[str] | None = None) -> pd.DataFrame:
    frame = _frame(store.table.block(number, columns))
    frame.index += number * store.info.block_rows
    return frame


class _Maps:
    """One stored array as Dask slices it, so that taking one image reads one image."""

    def __init__(self, store: Store, name: str) -> None:
        stored = store.array(name)
        self.store, self.name = store, name
        self.shape = (store.info.images, *stored.shape[1:])
        self.dtype, self.ndim = np.dtype(np.float32), stored.ndim
        self.unit = np.float32(stored.attrs["levels_per_unit"])  # type: ignore[arg-type]

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        first, rest = key[0], key[1:]
        if not isinstance(first, slice):
            return self[slice(first, first + 1), *rest][0]
        numbers = range(self.shape[0])[first]
        maps = np.full((len(numbers), *self.shape[1:]), np.nan, np.float32)
        table, size = self.store.table, self.store.info.batch_size
        for shard, some in groupby(sorted(numbers), lambda number: number // size):
            block = table.block(shard * size // table.block_rows, ["status", *MAP_COLUMNS])
            rows = block.take([number % table.block_rows for number in some]).to_pylist()
            if done := [row for row in rows if row["status"] == OK]:
                for row, values in zip(done, self.store.read_maps(self.name, done), strict=True):
                    np.divide(values, self.unit, out=maps[numbers.index(row["row_number"])])
        return maps[:, *rest]


def _lazy_map(store: Store, name: str) -> xr.Variable:
    stored, maps = store.array(name), _Maps(store, name)
    chunks = (store.info.batch_size, *maps.shape[1:])
    meta = np.empty((0,) * maps.ndim, np.float32)
    lazy = da.from_array(maps, chunks, name=False, meta=meta, fancy=False, inline_array=True)
    dims: Any = stored.metadata.dimension_names  # type: ignore[union-attr]
    return xr.Variable(dims, lazy, {"long_name": stored.attrs["long_name"]})


def _lazy_column(store: Store, field: pa.Field) -> da.Array:
    """Numbers as floats, so that null is NaN. Long integers of a manifest would lose digits."""
    declared = any(column.name == field.name for column in COLUMNS)
    numeric = pa.types.is_floating(field.type) or (declared and pa.types.is_integer(field.type))
    dtype = np.dtype(np.float64 if numeric else object)
    chunks = da.core.normalize_chunks(store.info.block_rows, (store.info.images,))
    read = partial(_read_column, store, field.name, dtype)
    return da.map_blocks(read, chunks=chunks, dtype=dtype, meta=np.empty(0, dtype))


def _read_column(store: Store, name: str, dtype: np.dtype, block_id: tuple[int]) -> Array:
    values = store.table.block(block_id[0], [name])[name].to_pylist() if store.info.images else []
    return np.fromiter(values, object, len(values)).astype(dtype)
