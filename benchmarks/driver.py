"""The driver on a million-row manifest. The image work and the shard writes are stood in for."""

import resource
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import retina_dask
from benchmarks import harness
from retina_dask.runs import archive
from retina_dask.runs.batches import Batch, BatchTask, pending_batches
from retina_dask.store.reader import Store
from retina_dask.store.schema import COLUMNS, result_columns

_RESULTS = [column for column in COLUMNS if column.name in result_columns(())]
_NUMBERS = {column.name: column.dtype for column in _RESULTS if column.dtype != "string"}


class _StandIn(BatchTask):
    """Returns rows as full as real ones, and reads and writes nothing."""

    def __call__(self, batch: Batch) -> list[dict[str, Any]]:
        random = np.random.default_rng(batch.shard)
        values = 1000 * random.random((len(batch.sources), len(_NUMBERS)))
        return [
            {n: v if t == "float64" else int(v) for (n, t), v in zip(_NUMBERS.items(), row)}  # noqa: B905
            | {"status": "ok", "row_number": number, "file_format": "JPEG"}
            | {"checksum": random.bytes(32).hex(), "digests": random.bytes(32).hex()}
            for number, row in zip(batch.sources, values.tolist(), strict=True)
        ]


def main() -> None:
    count = 20_000 if harness.quick() else 1_000_000
    seconds: dict[str, float] = {}

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            seconds[name] = time.perf_counter() - start
            return result

        return call

    with harness.scratch() as folder:
        manifest, store = folder / "archive.csv", folder / "store"
        with manifest.open("w") as rows:
            rows.write("id,path,site\n")
            rows.writelines(f"{n:07d},{n // 1000}/{n}.jpg,site {n % 20}\n" for n in range(count))
        steps = ("gather", "reconcile", "_work_through")
        stand_ins = {step: timed(step, getattr(archive, step)) for step in steps}
        with mock.patch.multiple(archive, BatchTask=_StandIn, **stand_ins):
            assert retina_dask.segment(manifest, store, progress=False).ok == count
            first = dict(seconds)
            retina_dask.segment(manifest, store, progress=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        timed("left", lambda: list(pending_batches(Store.open(store), {})))()
        timed("status", retina_dask.status)(store)
        timed("open", lambda: retina_dask.open_results(store))()

    times = {
        "Listing the manifest": first["gather"],
        "Writing its pending rows": first["reconcile"],
        "Finding what is left, on a rerun": seconds["reconcile"] + seconds["left"],
        "`status`": seconds["status"],
        "`open_results`": seconds["open"],
    }
    harness.print_table(
        f"The driver on {count:,} rows, the image work stood in for",
        ("What", "Measured"),
        [
            ("Images a second, cluster start included", f"{count / first['_work_through']:,.0f}"),
            ("Peak memory of the driver and its scheduler", f"{peak:.0f} MB"),
            *((name, harness.duration(value)) for name, value in times.items()),
        ],
    )
