"""Kills and damage for a store, and a search of all that it holds."""

import json
import os
import shutil
from contextlib import suppress
from itertools import count
from unittest import mock

import pyarrow.parquet as pq
import zarr
from zarr.buffer import default_buffer_prototype


class Killed(BaseException):
    pass


def killed_at_each_write(store, work, at_least):
    """Yield a copy of `store` as each kill of `work` leaves it. Nothing is written after a kill."""
    for stop in count(1):
        copy = store.with_name(f"{store.name}-killed")
        shutil.rmtree(copy, ignore_errors=True)
        if store.exists():
            shutil.copytree(store, copy)
        writes = count(1)

        def dying(change, writes=writes, stop=stop, copy=copy):
            def call(path, *more, **options):
                name = str((path, *more)[-1])
                ours = name.startswith(str(copy)) and "lease" not in name and "lock" not in name
                if ours and os.path.exists(path) and next(writes) >= stop:
                    raise Killed
                return change(path, *more, **options)

            return call

        changes = {name: dying(getattr(os, name)) for name in ("replace", "remove")}
        with suppress(Killed), mock.patch.multiple(os, **changes):
            work(copy)
            assert stop > at_least
            return
        yield copy


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 4 if at is None else at] ^= 4
    path.write_bytes(data)


def empty(path):
    path.write_bytes(b"")


def delete(path):
    path.unlink()


def every_byte(store):
    """Each file's name and content, and whatever its Parquet or Zarr unpacks to."""
    parts = []
    for path in filter(os.path.isfile, store.rglob("*")):
        data = path.read_bytes()
        parts += [str(path.relative_to(store)).encode(), data]
        if data.startswith(b"PAR1"):
            parts.append(repr(pq.read_table(path).to_pydict()).encode())
    # Zarr reads every place in a shard, those past the last row too.
    for path in store.glob("*/c.*"):
        metadata = json.loads(path.with_name("zarr.json").read_bytes())
        metadata["shape"] = shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        files = {
            "zarr.json": json.dumps(metadata).encode(),
            "c" + ".0" * len(shape): path.read_bytes(),
        }
        buffers = {
            name: default_buffer_prototype().buffer.from_bytes(b) for name, b in files.items()
        }
        values = zarr.open_array(zarr.storage.MemoryStore(buffers))[...]
        parts.append(values.tobytes() if len(shape) > 1 else " ".join(values).encode())
    return b"\n".join(parts)
