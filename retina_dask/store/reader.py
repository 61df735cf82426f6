"""Reading a store: a Zarr group of maps on the working grid, with a table of one row an image."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DamageError, Unavailable, UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute, filesystem
from retina_dask.store.info import Kind, StoreInfo
from retina_dask.store.records import Record
from retina_dask.store.root import TABLE_GROUP, read_info
from retina_dask.store.rows import RowTable

if TYPE_CHECKING:
    from retina_dask.store.shards import Shard


class Changed(Unavailable):
    """A row that was read has since been redone or removed, so its maps are no longer its own."""


@dataclass(frozen=True)
class Store:
    """A store as it stood when it was opened. It is small, and can be sent to workers."""

    url: str
    info: StoreInfo
    _last_read: dict[str, tuple[int, "Shard"]] = field(
        default_factory=dict, compare=False, repr=False
    )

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
        return RowTable(f"{self.url}/{TABLE_GROUP}", self.info)

    def shard(self, name: str, number: int) -> "Shard":
        """One file of one of `info.arrays`."""
        from retina_dask.store.shards import Shard  # Readers of the table alone need no Zarr.

        return Shard(self.url, self.info, self.info.arrays[name], number)

    def read_map(self, name: str, record: Record) -> Array:
        """An image's part of an array, as stored and checked. Neighbours cost one read together."""
        number = record.number // self.info.batch_size
        last, shard = self._last_read.get(name, (None, None))
        if shard is not None and last == number:
            try:
                return shard.read(record.number, record.digests[name])
            except DamageError:
                pass  # A run may have replaced the file since.
        shard = self.shard(name, number)
        self._last_read[name] = number, shard
        try:
            return shard.read(record.number, record.digests[name])
        except DamageError:
            now = Store.open(self).table.records_at([record.number])
            if [(one.status, one.digests) for one in now] != [(record.status, record.digests)]:
                raise Changed("the store has changed: a run is writing to it; try again") from None
            raise

    def __reduce__(self) -> tuple[type["Store"], tuple[str, StoreInfo]]:
        return Store, (self.url, self.info)
