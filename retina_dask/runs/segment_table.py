"""The table of vessel segments, measured afresh from a store's maps and its photographs."""

import operator
from collections.abc import Iterator
from functools import partial
from itertools import islice

import pyarrow as pa

from retina_dask.cohort.selection import Selection
from retina_dask.measures.columns import SEGMENT_COLUMNS
from retina_dask.measures.segment_rows import measure_segments
from retina_dask.parallel.workers import progress_bar, run_tasks, stop_if_abandoned
from retina_dask.stages.case import Case
from retina_dask.stages.measures import eye_as_measured
from retina_dask.stages.scale import scale_of
from retina_dask.store.columns import COLUMNS as IMAGE_COLUMNS
from retina_dask.store.columns import arrow_schema
from retina_dask.store.reader import Store
from retina_dask.store.records import Record

COLUMNS = (IMAGE_COLUMNS[0], *SEGMENT_COLUMNS)
SCHEMA = arrow_schema(COLUMNS)
_BATCH = 16
# Rows written together. Parquet keeps a record of each such group in memory until the end.
_GROUP_ROWS = 100_000


def segment_blocks(selection: Selection, workers: int | None, progress: bool) -> Iterator[pa.Table]:
    """A row for each segment of each selected `ok` image, in the store's order."""
    store = selection.store
    rows = selection.records([column.name for column in store.info.declared])
    batches = enumerate(iter(lambda: list(islice(rows, _BATCH)), []))
    early: dict[int, pa.Table] = {}
    due, group = 0, SCHEMA.empty_table()
    with progress_bar(len(selection.done), "segments", progress) as bar:
        for (number, batch), table in run_tasks(
            partial(_measure_batch, store), batches, "segments", workers=workers
        ):
            early[number] = table
            bar.update(len(batch))
            while due in early:
                group = pa.concat_tables([group, early.pop(due)])
                due += 1
                if group.num_rows >= _GROUP_ROWS:
                    yield group
                    group = SCHEMA.empty_table()
    yield group


def _measure_batch(store: Store, batch: tuple[int, list[Record]]) -> pa.Table:
    found = []
    for row in batch[1]:
        stop_if_abandoned()
        case = Case(store, row, operator.call)
        scale = scale_of(case)
        segments = measure_segments(eye_as_measured(case), case.placement, scale and scale[0])
        found += [segment | {"id": row.id} for segment in segments]
    return pa.Table.from_pylist(found, SCHEMA)
