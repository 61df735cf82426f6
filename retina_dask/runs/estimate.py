"""`segment --dry-run`: what a run would cost, from a sample of its images."""

import math
import os
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute
from retina_dask.parallel.guard import stop_children
from retina_dask.parallel.workers import one_thread_each
from retina_dask.runs.archive import RunOptions
from retina_dask.runs.batches import BatchTask, Recipe, pending_batches
from retina_dask.runs.inputs import Inputs, gather
from retina_dask.store.reader import StoreInfo
from retina_dask.store.reconcile import reconcile
from retina_dask.store.results_buffer import ResultsBuffer
from retina_dask.store.status import status
from retina_dask.store.writer import check_output, open_writer

SAMPLE = 16
# What a Dask worker holds beyond the task itself.
_DASK_MEGABYTES = 80


@dataclass(frozen=True)
class Estimate:
    """The cost of all `images`, scaled up from `sampled` of them on this machine."""

    images: int
    sampled: int
    sampled_failed: int
    core_hours: float
    worker_memory_mb: float
    disk_gb: float
    files: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return (
            f"{self.images:,} images, estimated from {self.sampled} "
            f"({self.sampled_failed} of which failed). Nothing was written.\n"
            f"  time:   {self.core_hours:.3g} core-hours\n"
            f"  memory: {self.worker_memory_mb:,.0f} MB for each worker\n"
            f"  disk:   {self.disk_gb:.3g} GB in {self.files:,} files"
        )


def estimate(
    inputs: Inputs, output: Location, wanted: StoreInfo, recipe: Recipe, options: RunOptions
) -> Estimate:
    """Run an evenly spread sample into a temporary store."""
    url = absolute(os.fspath(output))
    check_output(url, wanted)
    gathered = gather(inputs, url, wanted, options.progress)
    images = gathered.roster.num_rows
    sample = gathered.roster.take(np.linspace(0, images - 1, min(images, SAMPLE)).astype(int))
    in_cube = gathered.in_cube
    with (
        tempfile.TemporaryDirectory(prefix="retina-dask-") as folder,
        open_writer(absolute(folder), wanted) as writer,
        one_thread_each(),
    ):
        reconcile(writer, sample, recipe.variables, retry_failed=False)
        task, results = BatchTask(writer.store, recipe, options.guard), ResultsBuffer(writer)
        batches = list(pending_batches(writer.store, in_cube))
        try:
            task(batches[0])  # Compiles the kernels, which a real run pays for once.
            start = time.perf_counter()
            rows = [row for batch in batches for row in task(batch)]
            seconds = time.perf_counter() - start
            me = psutil.Process()
            memory = sum(process.memory_info().rss for process in (me, *me.children()))
        finally:
            stop_children()
        results.add(rows)
        results.flush()
        failed = status(writer.store).failed
        shards = sum(path.stat().st_size for path in Path(folder).glob("*/c.*"))
        table_row = writer.store.table.read().nbytes / sample.num_rows
    arrays = len(wanted.arrays)
    files = arrays * math.ceil(images / wanted.batch_size) + 2 * math.ceil(
        images / wanted.block_rows
    )
    return Estimate(
        images,
        sample.num_rows,
        failed,
        core_hours=seconds / sample.num_rows * images / 3600,
        worker_memory_mb=(memory - gathered.roster.nbytes) / 1e6 + _DASK_MEGABYTES,
        disk_gb=(shards / sample.num_rows + table_row) * images / 1e9,
        files=files + arrays + 4,
    )
