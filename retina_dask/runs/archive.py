"""The run loop behind `segment`, `measure` and `cube`: do what is pending, and lose nothing."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from retina_dask.basics.columns import Row
from retina_dask.basics.errors import SOME_FAILED, UsageError
from retina_dask.basics.files import Location, check_writable
from retina_dask.basics.urls import absolute
from retina_dask.basics.versions import FORMAT_VERSION, software_versions
from retina_dask.imaging.grid import grid_side
from retina_dask.parallel.clusters import Remote, connect
from retina_dask.parallel.guard import Guard, stop_children
from retina_dask.parallel.workers import progress_bar, run_tasks, worker_count
from retina_dask.runs.batches import BatchTask, Recipe, pending_batches, under_suspicion
from retina_dask.runs.inputs import Inputs, gather
from retina_dask.store.reader import Kind, ModelInfo, RunInfo, StoreInfo, StoreSettings
from retina_dask.store.reconcile import reconcile
from retina_dask.store.results_buffer import ResultsBuffer
from retina_dask.store.status import Status, status
from retina_dask.store.writer import StoreWriter, blocks_of, check_output, open_writer

# This many images are done before a cluster would have started.
HANDFUL = 32
LARGEST_BATCH = 256


@dataclass(frozen=True)
class RunOptions:
    """How a run goes about its work. None of it changes a result."""

    workers: int | None = None
    remote: Remote | None = None
    guard: Guard = field(default_factory=Guard)
    retry_failed: bool = False
    performance_report: Location | None = None
    progress: bool = True
    names: str | None = None

    def __post_init__(self) -> None:
        worker_count(self.workers)


def describe_store(
    kind: Kind,
    recipe: Recipe,
    settings: StoreSettings,
    batch_size: int,
    model: ModelInfo | None = None,
) -> StoreInfo:
    """The attributes of a new store for `recipe`."""
    if not 1 <= batch_size <= LARGEST_BATCH:
        raise UsageError(f"the batch size is {batch_size}; give 1 to {LARGEST_BATCH}")
    if not 64 <= settings.diameter <= 2048:
        raise UsageError(f"the diameter is {settings.diameter}; give 64 to 2048 pixels")
    arrays = tuple(variable.name for variable in recipe.variables)
    side, block_rows = grid_side(settings.diameter), blocks_of(batch_size)
    return StoreInfo(FORMAT_VERSION, kind, model, settings, side, arrays, batch_size, block_rows)


def run_archive(
    inputs: Inputs, output: Location, wanted: StoreInfo, recipe: Recipe, options: RunOptions
) -> Status:
    """Make or resume the store at `output`, so that each input has an `ok` or a `failed` row."""
    url = absolute(os.fspath(output))
    with ExitStack() as stack:
        stack.callback(stop_children)
        check_output(url, wanted)
        if options.performance_report is not None:
            check_writable(options.performance_report)
        gathered = gather(inputs, url, wanted, options.progress, options.names)
        writer = stack.enter_context(open_writer(url, wanted))
        reconcile(writer, gathered.roster, recipe.variables, options.retry_failed)
        in_cube, skipped = gathered.in_cube, gathered.skipped
        del gathered
        before = status(writer.store)
        if before.pending:
            run = RunInfo(datetime.now(UTC).isoformat(timespec="seconds"), software_versions())
            writer.commit(runs=(*writer.store.info.runs, run), skipped=skipped)
            _work_through(writer, recipe, in_cube, before, options)
    after = status(url)
    return replace(after, exit_status=SOME_FAILED) if after.failed else after


def _work_through(
    writer: StoreWriter,
    recipe: Recipe,
    in_cube: Mapping[str, tuple[str, Row]],
    before: Status,
    options: RunOptions,
) -> None:
    store, stage = writer.store, writer.store.info.kind
    if options.workers is None:
        local = before.pending > HANDFUL
    else:
        local = options.workers > 1 and before.pending > store.info.batch_size
    local |= options.performance_report is not None
    with ExitStack() as stack:
        client = stack.enter_context(
            connect(options.workers, local, options.remote, options.progress)
        )
        page = None
        if client is not None:
            from retina_dask.parallel.dashboard import watched

            stop_children()
            report = options.performance_report
            page = stack.enter_context(watched(client, before, report, options.progress))
        results = ResultsBuffer(writer)
        stack.callback(results.flush)
        bar = stack.enter_context(progress_bar(before.pending, stage, options.progress))
        finished = run_tasks(
            BatchTask(store, recipe, options.guard),
            pending_batches(store, in_cube),
            stage,
            workers=options.workers if before.pending > store.info.batch_size else 1,
            client=client,
            after_loss=under_suspicion,
        )
        for batch, rows in stack.enter_context(closing(finished)):
            results.add(rows)
            bar.update(len(batch))
            if page is not None:
                page.add(row for row in rows if row["row_number"] not in batch.kept)
