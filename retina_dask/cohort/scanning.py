"""The two ways over a table of any length: block by block, and person by person.

Both run on the active cluster if there is one. A job is a plain function of an Arrow table, so
without a cluster there is no need of Dask or of its import.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.parallel.workers import active_client, map_in_order
from retina_dask.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

R = TypeVar("R")
Step: TypeAlias = Callable[[pa.Table], pa.Table]
_Read: TypeAlias = Callable[[int], pa.Table]

# About so many rows are in one task's memory once they are gathered by person.
SHARE_ROWS = 65_536
_SAMPLED = 64
_SHARE = "\0share"


def scan(store: Store, job: Callable[[pa.Table], R], columns: Sequence[str]) -> list[R]:
    """What `job` makes of each block, in order. A store with no rows has one empty block."""
    if store.table.block_count <= 1:
        return [job(store.table.read(columns))]
    read = partial(_on_block, store, columns, job)
    return map_in_order(read, range(store.table.block_count), "table")


def by_person(
    store: Store, columns: Sequence[str], pick: Step, job: Callable[[pa.Table], R]
) -> Iterator[R]:
    """What `job` makes of each share of the people, in the order of their names.

    `pick` turns a block of `columns` into the rows that are wanted, each with a `person`. All of
    one person's rows reach `job` together.
    """
    client = active_client() if store.info.images else None
    if client is None and store.info.images <= SHARE_ROWS:
        return iter([job(pa.concat_tables(scan(store, pick, columns)))])
    empty = pick(store.table.stored_schema.empty_table().select(list(dict.fromkeys(columns))))
    read, blocks = partial(_on_block, store, columns, pick), range(store.table.block_count)
    if client is None:
        return map(job, _through_files(read, blocks, empty.schema, _first_names(store)))
    return _on_cluster(client, read, blocks, empty, _first_names(store), job)


def _on_block(store: Store, columns: Sequence[str], job: Callable[[pa.Table], R], number: int) -> R:
    return job(store.table.block(number, columns))


def _first_names(store: Store) -> list[str]:
    """Where each share but the first begins, by a sample of every block."""
    samples = scan(store, lambda rows: rows["person"].to_numpy()[::_SAMPLED].tolist(), ["person"])
    names = sorted(name for sample in samples for name in sample if name is not None)
    step = SHARE_ROWS // _SAMPLED
    return list(dict.fromkeys(names[step::step]))


def _shares(rows: pa.Table, starts: list[str]) -> Array:
    people = pc.dictionary_encode(rows["person"].combine_chunks())
    shares = np.searchsorted(np.array(starts, object), people.dictionary.to_numpy(False), "right")
    return shares[people.indices.to_numpy()]


def _through_files(
    read: _Read, blocks: range, schema: pa.Schema, starts: list[str]
) -> Iterator[pa.Table]:
    """Without a cluster, Dask's shuffle keeps up to 2 GB in memory, and no setting changes that."""
    with tempfile.TemporaryDirectory(prefix="retina-dask-") as folder:
        files = [str(Path(folder, f"{share}.arrow")) for share in range(len(starts) + 1)]
        with ExitStack() as stack:
            writers = [stack.enter_context(pa.ipc.new_stream(file, schema)) for file in files]
            held = schema.empty_table()
            for number in blocks:
                held = pa.concat_tables([held, read(number)])
                if len(held) >= SHARE_ROWS or number == blocks[-1]:
                    shares = _shares(held, starts)
                    held, sizes = held.take(np.argsort(shares, stable=True)), np.bincount(shares)
                    for writer, size in zip(writers, sizes.tolist(), strict=False):
                        writer.write_table(held[:size])
                        held = held[size:]
        for file in files:
            with pa.OSFile(file) as source:
                yield pa.ipc.open_stream(source).read_all()


def _on_cluster(
    client: "Client",
    read: _Read,
    blocks: range,
    empty: pa.Table,
    starts: list[str],
    job: Callable[[pa.Table], R],
) -> Iterator[R]:
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        partition, meta = partial(_partition, read, starts), _as_frame(empty, starts)
        frame = dd.from_map(partition, blocks, meta=meta, enforce_metadata=False, label="table")
        shuffled = frame.set_index(_SHARE, divisions=list(range(len(starts) + 2)))
        work = dask.delayed(partial(_on_share, empty.schema, job))
        futures = client.compute([work(share) for share in shuffled.to_delayed()])
    while futures:
        yield futures.pop(0).result()


def _partition(read: _Read, starts: list[str], number: int) -> "pd.DataFrame":
    return _as_frame(read(number), starts)


def _as_frame(rows: pa.Table, starts: list[str]) -> "pd.DataFrame":
    """Floats become one NumPy block, which is quick to shuffle; the rest keep their exact types."""
    import pandas as pd

    rows = rows.append_column(_SHARE, pa.array(_shares(rows, starts), pa.int64()))
    frame = rows.to_pandas(types_mapper=lambda t: None if t == pa.float64() else pd.ArrowDtype(t))
    return frame.astype({_SHARE: "int64"})


def _on_share(schema: pa.Schema, job: Callable[[pa.Table], R], share: "pd.DataFrame") -> R:
    return job(pa.Table.from_pandas(share, schema, preserve_index=False, nthreads=1))
