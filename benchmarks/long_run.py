"""A run of 50,000 real images beside one of 1,000: the rate, and the workers' memory."""

import subprocess
import time
from pathlib import Path

import psutil

import retina_dask
from benchmarks import harness


def _watch(photographs: Path, store: Path) -> tuple[float, list[float]]:
    """Images a second from the first shard to the last, and the largest worker's MB over time."""
    call = ["segment", photographs, "-o", store, "--model", "salem", "--no-measures", "--quiet"]
    run = psutil.Popen([harness.COMMAND, *call], stdout=subprocess.DEVNULL)
    memory = []
    while run.poll() is None:
        time.sleep(1)
        try:
            sizes = [child.memory_info().rss for child in run.children()]
        except psutil.Error:
            continue
        if sizes and (store / "mask/c.4.0.0").exists():
            memory.append(max(sizes) / 1e6)
    state = retina_dask.status(store)
    assert state.ok == state.total, state
    # The first few shards are left out: they wait for the workers' imports.
    written = sorted(path.stat().st_mtime for path in store.glob("mask/c.*"))
    rate = state.total / len(written) * (len(written) - 5) / (written[-1] - written[4])
    return rate, memory


def main() -> None:
    files = sorted(harness.data("DRIVE").glob("*/images/*"))
    rows, first = [], None
    for count in (300, 600) if harness.quick() else (1_000, 50_000):
        with harness.scratch() as folder:
            rate, memory = _watch(harness.link_copies(files, count, folder / "in"), folder / "out")
        first = first or rate
        third = max(len(memory) // 3, 1)
        peaks = (f"{max(part):.0f} MB" for part in (memory[:third], memory[-third:]))
        rows.append((f"{count:,}", f"{rate:.0f}", f"{rate / first:.0%}", *peaks))
    headings = ("Images", "Images a second", "Of the first", "Worker, first third", "Last third")
    harness.print_table("A long run: DRIVE links, `salem`, no measurements", headings, rows)
