"""The driver on a million-row manifest. The image work and the shard writes are stood in for."""

import resource
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import retina_dask
from benchmarks import harness
from retina_dask.imaging.fingerprint import FINGERPRINT_BYTES
from retina_dask.runs import archive, working
from retina_dask.runs.batches import Batch, BatchTask
from retina_dask.store.records import spell_marks


class _StandIn(BatchTask):
    """Returns rows as full as real ones, and reads and writes nothing."""

    def __call__(self, batch: Batch) -> list[dict[str, Any]]:
        random = np.random.default_rng(batch.shard)
        columns = [c for stage in self.stages for c in stage.columns if c.dtype[-2:] == "64"]
        kinds = {c.name: float if c.dtype == "float64" else int for c in columns}
        stages = spell_marks({stage.name: str(stage.version) for stage in self.stages})
        values = 1000 * random.random((len(batch), len(kinds)))
        return [
            {name: kind(value) for (name, kind), value in zip(kinds.items(), row, strict=True)}
            | {"status": "ok", "row_number": record.number, "stages": stages}
            | {"checksum": random.bytes(32).hex(), "digests": f"unused={random.bytes(48).hex()}"}
            | {"fingerprint": random.bytes(FINGERPRINT_BYTES)}
            for record, row in zip(batch.records, values.tolist(), strict=True)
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
            rows.write("id,path,person,site\n")
            lines = (f"{n:07d},{n // 1000}/{n}.jpg,{n // 2},site {n % 20}\n" for n in range(count))
            rows.writelines(lines)
        steps = ("list_for", "prepare", "work_through", "finish")
        with (
            mock.patch.multiple(archive, **{s: timed(s, getattr(archive, s)) for s in steps}),
            mock.patch.object(working, "BatchTask", _StandIn),
        ):
            assert retina_dask.segment(manifest, store, progress=False).ok == count
            first = dict(seconds)
            retina_dask.segment(manifest, store, progress=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        timed("status", retina_dask.status)(store)
        timed("open", retina_dask.open_results)(store)
        people = np.linspace(0, count // 2 - 1, 100).astype(int).tolist()
        assert timed("remove", retina_dask.remove)(store, person=people).photographs == 200

    times = {
        "Listing the manifest": first["list_for"],
        "Writing its pending rows": first["prepare"],
        "Finding duplicates": first["finish"],
        "Finding what is left, on a rerun": seconds["prepare"] + seconds["work_through"],
        "`status`": seconds["status"],
        "`open_results`": seconds["open"],
        "Removing 100 people, spread over all the blocks": seconds["remove"],
    }
    harness.print_table(
        f"The driver on {count:,} rows, the image work stood in for",
        ("What", "Measured"),
        [
            ("Images a second, cluster start included", f"{count / first['work_through']:,.0f}"),
            ("Peak memory of the driver and its scheduler", f"{peak:.0f} MB"),
            *((name, harness.duration(value)) for name, value in times.items()),
        ],
    )
