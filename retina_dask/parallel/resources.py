"""The cores and memory that this process may use.

Dask reads the limits of the root control group, but a batch job or a login session is given a
group further down, and any group above that one may hold the limit.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from retina_dask.basics.errors import UsageError

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# A worker with its decoder, and its share of the driver.
_WORKER_MEMORY = 2**30


def worker_count(workers: int | None) -> int:
    """`workers`, or else one for each core, as far as memory allows."""
    if workers is None:
        return max(1, min(_cores(), _memory() // _WORKER_MEMORY))
    if workers < 1:
        raise UsageError(f"workers is {workers}; give 1 or more")
    return workers


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def _memory() -> int:
    files = (("", "memory.max"), ("", "memory.high"), ("memory", "memory.limit_in_bytes"))
    limits = [limit for file in files for (limit,) in _limits(*file)]
    return min([psutil.virtual_memory().total, *limits])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each group that sets them. Version 2's controller is ""."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # No limit reads "max", or else -1.
                    texts = [(GROUPS / controllers / group / name).read_text() for name in files]
                    if min(numbers := [int(word) for word in " ".join(texts).split()]) > 0:
                        yield numbers
