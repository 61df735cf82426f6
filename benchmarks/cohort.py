"""The work on a long table: people, repeats, duplicates and whole exports, at two lengths."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import harness
from benchmarks.synthetic import synthetic_store

_DUPLICATES = """
import sys
from retina_dask.runs.archive import finish
from retina_dask.store.writer import open_writer
with open_writer(sys.argv[1]) as writer:
    finish(writer)
"""
# The baseline: each block read once, with every column, as any job on whole rows must.
_READ = """
import sys
from retina_dask.store.reader import Store
for block in Store.open(sys.argv[1]).table.blocks():
    pass
"""


def main() -> None:
    lengths = (2_000, 20_000) if harness.quick() else (100_000, 1_000_000)
    headings = ["rows", "job", "wall", "CPU", "CPU / reading", "peak MB"]
    rows = (row for length in lengths for row in _rows(length))
    harness.print_table("A table of people whose rows are scattered", headings, rows)


def _rows(length: int) -> Iterator[list[str]]:
    with harness.scratch() as folder:
        store = synthetic_store(folder / "store", length, shuffled=True, marked=False).url
        jobs = _jobs(store, folder)
        reading = harness.run(sys.executable, "-c", _READ, store)
        for name in ["read", *harness.selected(jobs)]:
            cost = harness.run(sys.executable, *jobs[name]) if name in jobs else reading
            times = map(harness.duration, (cost.wall, cost.cpu))
            ratio = f"{cost.cpu / reading.cpu:.1f}"
            yield [f"{length:,}", name, *times, ratio, f"{cost.total_mb:.0f}"]


def _jobs(store: str, folder: Path) -> dict[str, list[object]]:
    export = ["-m", "retina_dask", "export", store, "--table"]
    return {
        "duplicates": ["-c", _DUPLICATES, store],
        "per-person": [*export, folder / "people.parquet", "--per", "person"],
        "per-eye": [*export, folder / "eyes.parquet", "--per", "eye"],
        "table": [*export, folder / "images.parquet"],
        "repeatability": ["-m", "retina_dask", "repeatability", store],
        "cite": ["-m", "retina_dask", "cite", store],
    }
