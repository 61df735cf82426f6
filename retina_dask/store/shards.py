"""The Zarr arrays, a file at a time.

Zarr encodes and decodes in memory, and whole files are read and written here. So a storage fault
is never taken for damage, and a damaged image leaves the others in its shard readable.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import xxhash
import zarr
from zarr.buffer import default_buffer_prototype
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, ShardingCodec, ZstdCodec
from zarr.storage import MemoryStore

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DamageError, passing_trouble
from retina_dask.basics.files import read_if_there, write_whole
from retina_dask.store.arrays import Variable
from retina_dask.store.info import StoreInfo
from retina_dask.store.root import METADATA

IDS, SCALES = "image", "scale"
_CODEC = ZstdCodec(level=1, checksum=True)
_BIT_CODECS = [
    BloscCodec(typesize=1, cname="zstd", clevel=1, shuffle="bitshuffle", blocksize=2**20),
    Crc32cCodec(),
]
# Flat names cost one inode for a shard; nested ones would cost three.
_KEYS: Any = {"name": "default", "separator": "."}
_CRC_BYTES = 4


class _InMemory:
    """An array of one chunk or shard, and the bytes of its file."""

    def __init__(self, data: bytes | None, **layout: Any) -> None:
        self._files: dict[str, Any] = {}
        # Looking for chunks of nothing but fill costs more than compressing them.
        options: Any = {"compressors": _CODEC, "config": {"write_empty_chunks": True}} | layout
        self.array = zarr.create_array(
            MemoryStore(self._files), chunk_key_encoding=_KEYS, **options
        )
        self._key = "c" + ".0" * self.array.ndim
        if data is not None:
            self._files[self._key] = default_buffer_prototype().buffer.from_bytes(data)

    @property
    def data(self) -> bytes:
        return self._files[self._key].to_bytes()

    @property
    def metadata(self) -> dict[str, Any]:
        return msgspec.json.decode(self._files[METADATA].to_bytes())


class Shard:
    """The file that holds one array for one batch of images, as it stands when first read."""

    def __init__(self, url: str, info: StoreInfo, variable: Variable, number: int) -> None:
        self.url = f"{url}/{variable.name}/{shard_name(variable, number)}"
        self._size, self._variable = info.batch_size, variable
        self._layout = _layout(info, variable, info.batch_size)

    @cached_property
    def _data(self) -> bytes | None:
        return read_if_there(self.url)

    @cached_property
    def _lenient(self) -> zarr.Array:
        """Read without the index's own checksum, since each image's digest is the better test."""
        layout = dict(self._layout)
        inner = ShardingCodec(
            chunk_shape=layout["chunks"],
            codecs=[BytesCodec(), *layout["compressors"]],
            index_codecs=[BytesCodec()],
        )
        layout |= {"chunks": layout.pop("shards"), "serializer": inner, "compressors": None}
        return _InMemory(self._data and self._data[:-_CRC_BYTES], **layout).array

    @property
    def has_sound_index(self) -> bool:
        """Whether other Zarr readers can use the file, if its images are sound."""
        strict = _InMemory(self._data, **self._layout).array
        return _decoded(strict, slice(None)) is not None

    def read(self, row_number: int, expected: str) -> Array:
        """One image's part. Without the digest, a lost shard would read as blank."""
        values = _decoded(self._lenient, row_number % self._size)
        if values is None or digest(values) != expected:
            raise DamageError(self.url)
        return values

    def holds(self, digests: Mapping[int, str]) -> bool:
        """Whether any Zarr reader finds these images, by row number, with these digests."""
        block = _decoded(_InMemory(self._data, **self._layout).array, slice(None))
        return block is not None and all(
            digest(block[number % self._size]) == digests[number] for number in digests
        )

    def write(self, maps: Mapping[int, Array | None], afresh: bool = False) -> None:
        """Replace some images' parts, by row number, in one step; None leaves no trace of one.

        The others stay as they are, unless there are none to keep and the file is made `afresh`.
        """
        if not afresh and self._data:
            shard = _InMemory(self._data, **self._layout)
            with suppress(ValueError):  # Its index is damaged.
                for number, values in maps.items():
                    shard.array[number % self._size] = self._or_unset(values)
                return write_whole(self.url, shard.data)
        return self._write_all(maps, keep=not afresh)

    def rebuild(self, without: Sequence[int]) -> None:
        """Make the file anew from those of its images that can be read."""
        self._write_all(dict.fromkeys(without), keep=True)

    def _write_all(self, maps: Mapping[int, Array | None], keep: bool) -> None:
        shard = _InMemory(None, **self._layout)
        block = np.empty(shard.array.shape, shard.array.dtype)
        changed = {number % self._size: values for number, values in maps.items()}
        for at in range(self._size):
            kept = _decoded(self._lenient, at) if keep and at not in changed else None
            block[at] = self._or_unset(changed.get(at, kept))
        shard.array[...] = block
        write_whole(self.url, shard.data)

    def erase(self, row_numbers: Sequence[int]) -> None:
        if self._data is not None:
            self.write(dict.fromkeys(row_numbers))

    def _or_unset(self, values: Array | None) -> Any:
        return self._variable.unset if values is None else values


def shard_name(variable: Variable, number: int) -> str:
    return f"c.{number}" + ".0" * len(variable.dims)


def digest(values: Array) -> str:
    """An entry of the `digests` column."""
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(values).data)


def array_metadata(info: StoreInfo) -> dict[str, dict[str, Any]]:
    """The Zarr metadata of every array of a store, its coordinates included."""
    layouts = {name: _layout(info, one, info.images) for name, one in info.arrays.items()}
    layouts[IDS] = _ids_layout(info) | {"shape": (info.images,)}
    if info.settings.scales:
        layouts[SCALES] = _scales_layout(info)
    return {name: _InMemory(None, **layout).metadata for name, layout in layouts.items()}


def write_scales(url: str, info: StoreInfo) -> None:
    chunk = _InMemory(None, **_scales_layout(info))
    chunk.array[:] = np.array(info.settings.scales)
    write_whole(f"{url}/{SCALES}/c.0", chunk.data)


def ids_url(url: str, block: int) -> str:
    return f"{url}/{IDS}/c.{block}"


def write_ids(url: str, info: StoreInfo, block: int, ids: Sequence[str | None]) -> None:
    """One block of the `image` coordinate, which labels the arrays for any Zarr reader."""
    chunk = _InMemory(None, **_ids_layout(info))
    padded = [id_ or "" for id_ in ids] + [""] * (info.block_rows - len(ids))
    chunk.array[:] = np.array(padded, dtype=np.dtypes.StringDType())
    write_whole(ids_url(url, block), chunk.data)


def read_ids(url: str, info: StoreInfo, block: int) -> list[str | None] | None:
    """The same back, or None if it is damaged."""
    data = read_if_there(ids_url(url, block))
    ids = _decoded(_InMemory(data, **_ids_layout(info)).array, slice(None)) if data else None
    length = info.images - block * info.block_rows
    return None if ids is None else [id_ or None for id_ in ids[:length].tolist()]


def _decoded(array: zarr.Array, where: int | slice) -> Array | None:
    try:
        return np.asarray(array[where])
    except Exception as error:  # Each codec has its own way to reject damaged bytes.
        if trouble := passing_trouble(error):
            raise trouble from error
        return None


def _layout(info: StoreInfo, variable: Variable, images: int) -> dict[str, Any]:
    inner = info.shape_of(variable)
    return {
        "shape": (images, *inner),
        "chunks": (1, 1, *inner[1:]) if "scale" in variable.dims else (1, *inner),
        "shards": (info.batch_size, *inner),
        "compressors": _BIT_CODECS if variable.bits else [_CODEC],
        "dtype": variable.dtype,
        "fill_value": variable.unset,
        "dimension_names": (IDS, *variable.dims),
        "attributes": {"long_name": variable.meaning, "levels_per_unit": variable.unit},
    }


def _ids_layout(info: StoreInfo) -> dict[str, Any]:
    size = (info.block_rows,)
    return {"shape": size, "chunks": size, "dtype": str, "dimension_names": (IDS,)}


def _scales_layout(info: StoreInfo) -> dict[str, Any]:
    size = (len(info.settings.scales),)
    return {"shape": size, "chunks": size, "dtype": "f8", "dimension_names": (SCALES,)}
