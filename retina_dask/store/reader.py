"""Reading a store: a Zarr group of maps on the working grid, with a table of one row an image."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
import xxhash
import zarr
from zarr.storage import FsspecStore, LocalStore

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DamageError, UsageError
from retina_dask.basics.files import Location, is_local, read_whole
from retina_dask.basics.urls import absolute, filesystem
from retina_dask.basics.versions import check_format
from retina_dask.store.rows import RowTable
from retina_dask.store.schema import Variable

Kind: TypeAlias = Literal["segment", "measure", "cube"]

ATTRIBUTE = "retina_dask"
# A Zarr group with no arrays, so that Zarr readers pass over the table and the lock in it.
TABLE_GROUP = "table"


class ModelInfo(msgspec.Struct, frozen=True):
    """The model that made a store."""

    method: str
    digest: str
    threshold: float
    parameters: dict[str, Any]
    trained_on: tuple[str, ...]


class StoreSettings(msgspec.Struct, frozen=True):
    """Everything beside the model that decides a store's contents."""

    diameter: int
    exact: bool = False
    measures: bool = False
    probabilities: bool = False
    dicom_tags: tuple[str, ...] = ()
    scales: tuple[float, ...] = ()


class RunInfo(msgspec.Struct, frozen=True):
    """One run that wrote to a store."""

    started: str
    versions: dict[str, str]


class StoreInfo(msgspec.Struct, frozen=True):
    """The root group's attributes. Writing `images` is what commits appended rows."""

    format_version: int
    kind: Kind
    model: ModelInfo | None
    settings: StoreSettings
    side: int
    arrays: tuple[str, ...]
    batch_size: int
    block_rows: int
    images: int = 0
    skipped: int = 0
    runs: tuple[RunInfo, ...] = ()

    def shape_of(self, variable: Variable) -> tuple[int, ...]:
        """The shape of one image's part of an array."""
        sizes = {"y": self.side, "x": self.side, "channel": 3, "scale": len(self.settings.scales)}
        return tuple(sizes[dim] for dim in variable.dims)


@dataclass(frozen=True)
class Store:
    """A store as it stood when it was opened. It is small, and can be sent to workers."""

    url: str
    info: StoreInfo
    _arrays: dict[str, zarr.Array] = field(default_factory=dict, compare=False, repr=False)

    @staticmethod
    def open(location: "Location | Store", *kinds: Kind) -> "Store":
        """Open a store, which must be of one of `kinds` if any are given."""
        if isinstance(location, Store):
            location = location.url
        url = absolute(os.fspath(location)).rstrip("/")
        info = read_info(url)
        if info is None:
            fs, path = filesystem(url)
            fault = "is not a retina-dask store" if fs.exists(path) else "does not exist"
            raise UsageError(f"{location} {fault}; give the output of `retina-dask segment`")
        if kinds and info.kind not in kinds:
            raise UsageError(
                f"{location} was made by `{info.kind}`; give a store made by `{kinds[0]}`"
            )
        return Store(url, info)

    @cached_property
    def table(self) -> RowTable:
        return RowTable(f"{self.url}/{TABLE_GROUP}", self.info.images, self.info.block_rows)

    def zarr_store(self, read_only: bool = True) -> LocalStore | FsspecStore:
        if is_local(self.url):
            return LocalStore(filesystem(self.url)[1], read_only=read_only)
        return FsspecStore.from_url(self.url, read_only=read_only)

    def array(self, name: str) -> zarr.Array:
        """One of `info.arrays`, as stored."""
        if name not in self._arrays:
            try:
                self._arrays[name] = zarr.open_array(
                    self.zarr_store(), path=name, mode="r", zarr_format=3
                )
            except (FileNotFoundError, ValueError) as error:
                raise DamageError(f"{self.url}/{name}/zarr.json") from error
        return self._arrays[name]

    def read_map(self, name: str, row: Mapping[str, Any]) -> Array:
        """An `ok` image's part of an array. `row` needs `schema.MAP_COLUMNS`."""
        return self.read_maps(name, [row])[0]

    def read_maps(self, name: str, rows: Sequence[Mapping[str, Any]]) -> list[Array]:
        """The same for several rows of one shard, in order, which is quicker in one read.

        Each is checked against its row's digest. Without that, a lost shard would read as blank.
        """
        array, first, last = self.array(name), rows[0]["row_number"], rows[-1]["row_number"]
        try:
            span = np.asarray(array[first : last + 1])
            maps = [span[row["row_number"] - first] for row in rows]
        except Exception as error:  # Each codec has its own way to reject damaged bytes.
            if isinstance(error, PermissionError | ConnectionError | TimeoutError | MemoryError):
                raise
            raise DamageError(self.shard_url(name, first)) from error
        for row, values in zip(rows, maps, strict=True):
            if digest(name, values) not in row["digests"].split():
                raise DamageError(self.shard_url(name, first))
        return maps

    def shard_url(self, name: str, row_number: int) -> str:
        """The file that holds an image's part of an array."""
        array = self.array(name)
        position = (row_number // self.info.batch_size,) + (0,) * (array.ndim - 1)
        return f"{self.url}/{name}/{array.metadata.encode_chunk_key(position)}"

    def __reduce__(self) -> tuple[type["Store"], tuple[str, StoreInfo]]:
        return Store, (self.url, self.info)


def digest(name: str, values: Array) -> str:
    """An entry of the `digests` column."""
    return f"{name}={xxhash.xxh3_64_hexdigest(np.ascontiguousarray(values).data)}"


def read_info(url: str) -> StoreInfo | None:
    """What the store at `url` says of itself, or None if there is none."""
    try:
        stated = msgspec.json.decode(read_whole(f"{url}/zarr.json"))["attributes"][ATTRIBUTE]
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, msgspec.DecodeError):
        return None
    check_format(stated["format_version"], f"the store {url}")
    return msgspec.convert(stated, StoreInfo)
