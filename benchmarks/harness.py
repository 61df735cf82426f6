"""Timing, data and Markdown tables for every benchmark."""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

# `python -m benchmarks` sets these from its options, so a benchmark's `main()` takes nothing.
QUICK, ONLY = "RETINA_BENCHMARK_QUICK", "RETINA_BENCHMARK_ONLY"
# The `retina-dask` command of the environment that is running.
COMMAND = str(Path(sys.executable).with_name("retina-dask"))


def quick() -> bool:
    """Whether to run a small version, which shows only that the benchmark works."""
    return bool(os.environ.get(QUICK))


def selected(options: Iterable[str]) -> list[str]:
    """The options of one axis that `--only` names, or all of them if it names none."""
    options, named = list(options), os.environ.get(ONLY, "").split(",")
    return [option for option in options if option in named] or options


def data(*parts: str) -> Path:
    """A path below `RETINA_DATA`, the folder that holds DRIVE, STARE, CHASE_DB1 and HRF."""
    path = Path(os.environ.get("RETINA_DATA", "."), *parts).resolve()
    if not path.exists():
        raise SystemExit(f"{path} does not exist; set RETINA_DATA to the folder of data sets")
    return path


def cpu_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The least CPU time of `repeats` calls in this process. Warm any kernels beforehand."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@dataclass(frozen=True)
class Cost:
    """Seconds of wall and CPU time, and peak resident MB: in all, and of the largest process."""

    wall: float
    cpu: float
    total_mb: float
    largest_mb: float


def run(*command: object, **environment: str) -> Cost:
    """Run a command that must succeed, and measure it with all the processes that it starts."""
    cpu: dict[int, float] = {}
    total = largest = 0
    with tempfile.TemporaryFile("w+") as log:
        before, start = os.times(), time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment
        )
        family, waiter = [process], threading.Thread(target=process.communicate)
        waiter.start()
        # Looking takes CPU from the command: look seldom, but notice its end at once.
        for look in itertools.count():
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)] if look % 5 == 0 else family
            sizes = [0]
            for member in family:
                with suppress(psutil.Error):
                    sizes.append(member.memory_info().rss)
                    cpu[member.pid] = sum(member.cpu_times()[:2])
            total, largest = max(total, sum(sizes)), max(largest, *sizes)
            waiter.join(timeout=0.1)
            if not waiter.is_alive():
                break
        wall, after = time.perf_counter() - start, os.times()
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read()[-2000:]}")
    # The system's count is exact but omits orphans; the samples miss each process's last moments.
    waited_for = sum(after[2:4]) - sum(before[2:4])
    return Cost(wall, max(waited_for, sum(cpu.values())), total / 1e6, largest / 1e6)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="retina-benchmark-") as folder:
        yield Path(folder)


def link_copies(files: Sequence[Path], count: int, folder: Path) -> Path:
    """Fill `folder` with `count` symbolic links that cycle through `files`."""
    folder.mkdir(parents=True)
    for number in range(count):
        file = files[number % len(files)]
        (folder / f"{number:06d}{file.suffix}").symlink_to(file)
    return folder


def duration(seconds: float) -> str:
    """A time with three figures and its unit."""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
