"""The two ways over a table of any length: block by block, and person by person.

Both run on the active cluster if there is one. A job is a plain function of an Arrow table, so a
small store needs neither Dask nor its import.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.parallel.resources import worker_count
from retina_dask.parallel.workers import active_client, map_in_order
from retina_dask.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R")
Step: TypeAlias = Callable[[pa.Table], pa.Table]

# About so many rows are in one task's memory once they are gathered by person.
PARTITION_ROWS = 65_536
# More threads than this gain little against the GIL, and each holds a partition.
_THREADS = 2
_SAMPLED = 64
_PART = "\0part"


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
    client = active_client()
    if client is None and store.info.images <= PARTITION_ROWS:
        yield job(pa.concat_tables(scan(store, pick, columns)))
        return
    import dask
    import dask.dataframe as dd

    empty = pick(store.table.stored_schema.empty_table().select(list(dict.fromkeys(columns))))
    starts = _first_names(store)
    read = partial(_partition, store, columns, pick, starts)
    with (
        tempfile.TemporaryDirectory(prefix="retina-dask-") as folder,
        dask.config.set({"dataframe.convert-string": False, "temporary-directory": folder}),
    ):
        blocks = range(max(store.table.block_count, 1))
        frame = dd.from_map(read, blocks, meta=_as_frame(empty, starts), enforce_metadata=False)
        shuffled = frame.set_index(_PART, divisions=list(range(len(starts) + 2)))
        work = dask.delayed(partial(_on_share, empty.schema, job))
        results = [work(share) for share in shuffled.to_delayed()]
        if client is not None:
            yield from (future.result() for future in client.compute(results))
            return
        # Results wait on disk, since those of a million rows are as large as the rows.
        files = [Path(folder, f"{number}.result") for number in range(len(results))]
        saved = map(dask.delayed(_save), results, files)
        dask.compute(*saved, scheduler="threads", num_workers=min(worker_count(None), _THREADS))
        yield from (pickle.loads(file.read_bytes()) for file in files)


def _on_block(store: Store, columns: Sequence[str], job: Callable[[pa.Table], R], number: int) -> R:
    return job(
        store.table.block(number, columns) if store.info.images else store.table.read(columns)
    )


def _first_names(store: Store) -> list[str]:
    """Where each share but the first begins, by a sample of every block."""
    samples = scan(store, lambda rows: rows["person"].to_numpy()[::_SAMPLED].tolist(), ["person"])
    names = sorted(name for sample in samples for name in sample if name is not None)
    step = max(PARTITION_ROWS // _SAMPLED, 1)
    return list(dict.fromkeys(names[step::step]))


def _partition(
    store: Store, columns: Sequence[str], pick: Step, starts: list[str], number: int
) -> "pd.DataFrame":
    return _as_frame(_on_block(store, columns, pick, number), starts)


def _as_frame(rows: pa.Table, starts: list[str]) -> "pd.DataFrame":
    """Floats become one NumPy block, which is quick to shuffle; the rest keep their exact types."""
    import pandas as pd

    people = pc.dictionary_encode(rows["person"].combine_chunks())
    shares = np.searchsorted(np.array(starts, object), people.dictionary.to_numpy(False), "right")
    rows = rows.append_column(_PART, pa.array(shares[people.indices.to_numpy()], pa.int64()))
    plain = (pa.float64(),)
    frame = rows.to_pandas(types_mapper=lambda t: None if t in plain else pd.ArrowDtype(t))
    return frame.astype({_PART: "int64"})


def _on_share(schema: pa.Schema, job: Callable[[pa.Table], R], share: "pd.DataFrame") -> R:
    return job(pa.Table.from_pandas(share, schema, preserve_index=False, nthreads=1))


def _save(result: Any, file: Path) -> None:
    with file.open("wb") as out:
        pickle.dump(result, out, pickle.HIGHEST_PROTOCOL)
