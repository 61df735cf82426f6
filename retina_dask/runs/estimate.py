"""`segment --dry-run`: what a run would cost, from a sample of its images."""

import math
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute
from retina_dask.methods.model import Model
from retina_dask.parallel.guard import stop_children
from retina_dask.parallel.workers import one_thread_each
from retina_dask.runs.archive import list_for, prepare
from retina_dask.runs.batches import BatchTask, pending_batches
from retina_dask.runs.inputs import Gathered, Inputs
from retina_dask.runs.working import Results, RunOptions
from retina_dask.store.info import StoreInfo
from retina_dask.store.removed import Removed
from retina_dask.store.status import status_of
from retina_dask.store.writer import open_writer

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
    inputs: Inputs,
    output: Location,
    wanted: StoreInfo,
    model: Model,
    options: RunOptions,
    landmarks: Model | None,
) -> Estimate:
    """Run an evenly spread sample into a temporary store."""
    gathered = list_for(inputs, absolute(output), wanted)
    images = gathered.listed.num_rows
    chosen = np.linspace(0, images - 1, min(images, SAMPLE)).astype(int).tolist()
    in_cube = {n: gathered.in_cube[at] for n, at in enumerate(chosen) if at in gathered.in_cube}
    sample = Gathered(gathered.listed.take(chosen), pa.table({}), in_cube)
    with (
        tempfile.TemporaryDirectory(prefix="retina-dask-") as folder,
        open_writer(absolute(folder), wanted) as writer,
        one_thread_each(),
    ):
        stages, _, in_cube = prepare(writer, sample, wanted, model, options, (), landmarks)
        task, results = BatchTask(writer.store, stages, Removed(), options.guard), Results(writer)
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
        failed, arrays = status_of(writer.store).failed, len(writer.info.arrays)
        shards = sum(path.stat().st_size for path in Path(folder).glob("*/c.*"))
        block = writer.store.table.stored(0)
        table = 2 * sum(column.nbytes for column in block.columns if column.null_count < len(block))
    blocks = math.ceil(images / wanted.block_rows)
    return Estimate(
        images,
        len(chosen),
        failed,
        core_hours=seconds / len(chosen) * images / 3600,
        worker_memory_mb=(memory - gathered.listed.get_total_buffer_size()) / 1e6 + _DASK_MEGABYTES,
        disk_gb=(shards + table) / len(chosen) * images / 1e9,
        files=arrays * (1 + math.ceil(images / wanted.batch_size)) + 3 * blocks + 5,
    )
