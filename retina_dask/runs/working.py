"""Working through a store's pending rows, with the driver alone writing the table."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa

from retina_dask.basics.columns import Row
from retina_dask.basics.files import Location
from retina_dask.basics.versions import software_versions
from retina_dask.parallel.clusters import Remote, connect
from retina_dask.parallel.guard import Guard, stop_children
from retina_dask.parallel.workers import progress_bar, run_tasks, worker_count
from retina_dask.runs.batches import BatchTask, pending_batches, to_do, under_suspicion
from retina_dask.stages.original import InCube
from retina_dask.stages.stage import Stage
from retina_dask.store.columns import REMOVED
from retina_dask.store.info import RunInfo
from retina_dask.store.removed import SIGN_COLUMNS, Removed, file_signs
from retina_dask.store.status import status_of
from retina_dask.store.writer import StoreWriter

# This many images are done before a cluster would have started.
HANDFUL = 32
# Seconds between flushes, and so the most work that a crash can undo beside running batches.
FLUSH_EVERY = 2.0


@dataclass(frozen=True)
class RunOptions:
    """How a run goes about its work. None of it changes a result."""

    workers: int | None = None
    remote: Remote | None = None
    guard: Guard = field(default_factory=Guard)
    retry_failed: bool = False
    replace: bool = False
    performance_report: Location | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        worker_count(self.workers)


class Results:
    """Finished rows on their way to the table. Each replaces every result column of its row."""

    def __init__(self, writer: StoreWriter) -> None:
        self._writer, self._waiting = writer, list[Row]()
        info, schema = writer.info, writer.store.table.stored_schema
        names = (
            "row_number",
            "status",
            "reason",
            "stages",
            "digests",
            *info.columns_of(info.stages),
        )
        self._schema = pa.schema([schema.field(name) for name in names])
        self._due = time.monotonic() + FLUSH_EVERY
        self.removed: list[int] = []

    def add(self, rows: Iterable[Row]) -> None:
        """Take rows whose shards are already written."""
        for row in rows:
            if row["status"] == REMOVED:
                self.removed.append(int(str(row["row_number"])))
            else:
                self._waiting.append(row)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._writer.set_cells(pa.Table.from_pylist(self._waiting, self._schema))
        self._waiting, self._due = [], time.monotonic() + FLUSH_EVERY


def work_through(
    writer: StoreWriter,
    stages: Sequence[Stage],
    options: RunOptions,
    in_cube: Mapping[int, InCube] | None = None,
    with_unread: bool = True,
) -> int:
    """Do what is pending. Returns how many photographs turned out to be removed ones."""
    blocks = writer.store.table.blocks(["status", "path", "digests"])
    count = sum(int(to_do(block, with_unread).sum()) for block in blocks)
    if not count:
        return 0
    run = RunInfo(datetime.now(UTC).isoformat(timespec="seconds"), software_versions())
    writer.commit(runs=(*writer.info.runs, run), duplicates_due=True)
    store, name = writer.store, writer.info.kind
    several = count > store.info.batch_size
    local = count > HANDFUL if options.workers is None else options.workers > 1 and several
    local |= options.performance_report is not None
    results = Results(writer)
    with ExitStack() as stack:
        stack.callback(stop_children)
        client = stack.enter_context(
            connect(options.workers, local, options.remote, options.progress)
        )
        page = None
        if client is not None:
            from retina_dask.parallel.dashboard import watched

            stop_children()
            before, report = status_of(store), options.performance_report
            page = stack.enter_context(watched(client, before, report, options.progress))
        stack.callback(results.flush)
        bar = stack.enter_context(progress_bar(count, name, options.progress))
        finished = run_tasks(
            BatchTask(store, stages, Removed.read(store.table.url), options.guard),
            pending_batches(store, in_cube or {}, with_unread),
            name,
            workers=options.workers if several else 1,
            client=client,
            after_loss=under_suspicion,
        )
        for batch, rows in stack.enter_context(closing(finished)):
            results.add(rows)
            bar.update(len(batch))
            if page is not None:
                page.add(row for row in rows if row["status"] != REMOVED)
    _bar(writer, results.removed)
    return len(results.removed)


def _bar(writer: StoreWriter, numbers: list[int]) -> None:
    """Erase removed photographs that came back, and know them next time without reading them."""
    if numbers:
        table = writer.store.table
        removed = Removed.read(table.url)
        for record in table.records_at(numbers, SIGN_COLUMNS):
            for sign in file_signs({**record.values, "id": record.id}):
                removed.add(sign, ())
        removed.write(table.url)
        writer.erase(numbers)
