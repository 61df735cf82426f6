"""What every cluster that this package starts has in common."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"
# Dask takes any free port on the same address if this one is taken.
DASHBOARD = f"{LOOPBACK}:8787"
# Near a limit a worker pauses. Tasks leave nothing to spill, so it would never resume.
NO_MEMORY_LIMIT = 0
DASK_SETTINGS = {
    # A lost worker's tasks come back to the driver at once, which knows how to run them safely.
    "distributed.scheduler.allowed-failures": 0,
    # Dask watches itself up to a hundred times a second, on the cores that the workers need.
    "distributed.worker.profile.interval": "100ms",
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.worker.memory.monitor-interval": "2s",
}


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Silence Dask's account of lost workers and closed connections, which the run handles."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "bokeh")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
