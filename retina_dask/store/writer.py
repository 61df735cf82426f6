"""Making a store, and changing it in an order that any crash leaves recoverable."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import zarr
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore, StorePath

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import PARTIAL, is_local, make_folder, settle, write_whole
from retina_dask.basics.urls import filesystem
from retina_dask.store.lock import LEASE_FILE, LOCK_FILE, locked
from retina_dask.store.reader import ATTRIBUTE, TABLE_GROUP, Store, StoreInfo, read_info
from retina_dask.store.schema import Variable

_CODEC = ZstdCodec(level=1, checksum=True)
# Flat names cost one inode for a shard; nested ones would cost three.
_KEYS: Any = {"name": "default", "separator": "."}


class StoreWriter:
    """The driver's hold on a store. `check_lock` raises if that hold has been lost."""

    def __init__(self, store: Store, check_lock: Callable[[], None]) -> None:
        self.store = store
        self.check_lock = check_lock

    def commit(self, **changes: Any) -> None:
        """Change the store's attributes, in one step."""
        self.check_lock()
        self.store = Store(self.store.url, msgspec.structs.replace(self.store.info, **changes))
        _write_group(self.store.url, {ATTRIBUTE: self.store.info})

    def size_arrays(self, variables: Sequence[Variable], images: int) -> None:
        """Give every array `images` rows. It can be repeated, so a half-done resize is mended."""
        info = self.store.info
        for variable in variables:
            inner = info.shape_of(variable)
            chunk = (1, *inner[1:]) if "scale" in variable.dims else inner
            self._declare(
                variable.name,
                shape=(images, *inner),
                chunks=(1, *chunk),
                shards=(info.batch_size, *inner),
                dtype=variable.dtype,
                fill_value=variable.fill,
                dimension_names=("image", *variable.dims),
                attributes={"long_name": variable.meaning, "levels_per_unit": variable.unit},
            )
        shape = {"shape": (images,), "chunks": (info.block_rows,)}
        self._declare("image", dtype=str, dimension_names=("image",), **shape)
        if scales := info.settings.scales:
            self._declare("scale", shape=(len(scales),), dtype="f8", dimension_names=("scale",))
            _writable(self.store, "scale", len(scales))[:] = np.array(scales)

    def write_ids(self, block: int, ids: Sequence[str]) -> None:
        """One block of the `image` coordinate, which labels the arrays for any Zarr reader."""
        rows = self.store.info.block_rows
        padded = np.array([*ids, *[""] * (rows - len(ids))], dtype=np.dtypes.StringDType())
        _writable(self.store, "image", (block + 1) * rows)[block * rows :] = padded

    def _declare(self, name: str, **layout: Any) -> None:
        # Zarr's own resize lists every chunk, so only the metadata is written.
        files: dict[str, Any] = {}
        zarr.create_array(
            MemoryStore(files), compressors=_CODEC, chunk_key_encoding=_KEYS, **layout
        )
        write_whole(f"{self.store.url}/{name}/zarr.json", files["zarr.json"].to_bytes())


def write_shard(store: Store, variable: Variable, shard: int, maps: Mapping[int, Array]) -> None:
    """Replace one shard, in one step, with `maps` by row number. Its other rows are left unset."""
    size = store.info.batch_size
    array = _writable(store, variable.name, (shard + 1) * size)
    block = np.full((size, *array.shape[1:]), variable.fill, variable.dtype)
    for number, values in maps.items():
        block[number - shard * size] = values
    array[shard * size :] = block
    if is_local(store.url):
        settle(filesystem(store.shard_url(variable.name, shard * size))[1])


def _writable(store: Store, name: str, length: int) -> zarr.Array:
    """An array seen as ending at `length`. Whole shards are then written, with none read first."""
    stored = store.array(name)
    metadata = stored.metadata.update_shape((length, *stored.shape[1:]))
    path = StorePath(store.zarr_store(read_only=False), name)
    # Looking for chunks of nothing but fill costs more than compressing them.
    config: Any = {"write_empty_chunks": True}
    return zarr.Array(zarr.AsyncArray(metadata, path, config))  # type: ignore[call-overload]


@contextmanager
def open_writer(url: str, wanted: StoreInfo) -> Iterator[StoreWriter]:
    """Lock the store at `url`, making it if need be. One made another way is refused."""
    check_output(url, wanted)
    if is_local(url):
        make_folder(Path(filesystem(url)[1], TABLE_GROUP))
    with locked(f"{url}/{TABLE_GROUP}", lambda: _sweep(url)) as check_lock:
        present = check_output(url, wanted)
        writer = StoreWriter(Store(url, present or wanted), check_lock)
        if present is None:
            writer.commit()
        _write_group(f"{url}/{TABLE_GROUP}", {})
        yield writer


def check_output(url: str, wanted: StoreInfo) -> StoreInfo | None:
    """What is at `url`: a store that `wanted` can go on with, or nothing."""
    present = read_info(url)
    if present is None:
        if _holds_other_files(url):
            raise UsageError(
                f"{url} exists and is not a retina-dask store; choose a new or empty folder"
            )
    elif differences := _differences(present, wanted):
        raise UsageError(
            f"{url} was made another way ({'; '.join(differences)}); "
            "repeat its settings, or choose a new output"
        )
    return present


def blocks_of(batch_size: int) -> int:
    """Rows in a block of the table: whole batches, so that no shard spans two blocks."""
    return batch_size * math.ceil(8192 / batch_size)


def _differences(present: StoreInfo, wanted: StoreInfo) -> list[str]:
    if present.kind != wanted.kind:
        return [f"by `{present.kind}`, not `{wanted.kind}`"]
    old, new = present.model, wanted.model
    if old and new and old.digest != new.digest:
        return [f"model {old.method} {old.digest[:12]}, not {new.method} {new.digest[:12]}"]
    was, now = (msgspec.structs.asdict(info.settings) for info in (present, wanted))
    return [f"{key} {was[key]}, not {now[key]}" for key in was if was[key] != now[key]]


def _holds_other_files(url: str) -> bool:
    """Whether there is more at `url` than a run leaves if it dies while making a store."""
    fs, path = filesystem(url)
    fs.invalidate_cache()
    if not fs.isdir(path):
        return bool(fs.exists(path))

    def others(folder: str, *ours: str) -> bool:
        names = (entry.rstrip("/").rpartition("/")[2] for entry in fs.ls(folder, detail=False))
        return any(name not in ours and not name.endswith(PARTIAL) for name in names)

    inner = f"{path}/{TABLE_GROUP}"
    return others(path, TABLE_GROUP) or (fs.exists(inner) and others(inner, LOCK_FILE, LEASE_FILE))


def _write_group(url: str, attributes: Mapping[str, Any]) -> None:
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_whole(f"{url}/zarr.json", msgspec.json.format(msgspec.json.encode(metadata)))


def _sweep(url: str) -> None:
    """Remove the temporary files of a run that died."""
    if is_local(url):
        folder = Path(filesystem(url)[1])
        for partial in (*folder.glob(f"*{PARTIAL}"), *folder.glob(f"*/*{PARTIAL}")):
            partial.unlink(missing_ok=True)
