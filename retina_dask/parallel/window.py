"""Futures through a bounded window, so that the driver's memory does not grow with the archive."""

import math
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, get_worker

from retina_dask.basics.errors import RetinaError, Unavailable, passing_trouble
from retina_dask.basics.heap import keep_heap
from retina_dask.parallel.serial import one_thread_each

T = TypeVar("T")
R = TypeVar("R")

# Enough queued that no worker waits for the driver.
TASKS_PER_THREAD, LEAST_WINDOW = 4, 32
# Polling costs the driver far less than a callback for each future.
POLL_EVERY = 0.05
# A task that loses this many workers in turn is taken to be their killer, and stops the run.
MOST_LOSSES = 10


class _Shared(WorkerPlugin):
    """Carries a function, and the model in it, to each worker once, later arrivals included."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.pickled = cloudpickle.dumps(function)
        self.driver = os.getpid()

    def setup(self, worker: Worker) -> None:
        self._function: Callable[[Any], Any] | None = None
        self._lock = threading.Lock()
        self._limits = ExitStack()

    def teardown(self, worker: Worker) -> None:
        self._limits.close()

    def function(self) -> Callable[[Any], Any]:
        # Unpickled by the first task, so that its imports do not stall the worker's event loop.
        with self._lock:
            if self._function is None:
                self._function = pickle.loads(self.pickled)
                self._limits.enter_context(one_thread_each())
                if os.getpid() != self.driver:  # A worker may be a thread of the user's process.
                    keep_heap()
            return self._function


class _Sealed:
    """An argument or result that Dask neither walks through nor shows in its logs and pages."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call_shared(item: _Sealed, shared_as: str) -> _Sealed:
    shared = get_worker().plugins[shared_as]
    assert isinstance(shared, _Shared)
    try:
        return _Sealed((shared.function()(item.value), None))
    except (RetinaError, OSError) as error:  # Expected, and may name a file: for the driver alone.
        return _Sealed((None, passing_trouble(error) or error))


def run_on_client(
    client: Client,
    function: Callable[[T], R],
    items: Iterator[T],
    stage: str,
    after_loss: Callable[[T], T] | None,
) -> Iterator[tuple[T, R]]:
    """Yield each item with its result as it finishes, releasing its future at once."""
    name = f"retina-dask-{uuid.uuid4().hex}"
    running: dict[Future, tuple[T, int]] = {}

    def submit(tasks: list[tuple[T, int]]) -> None:
        if tasks:  # Together, since the scheduler's cost is mostly for each message.
            keys = [f"{stage}-{uuid.uuid4().hex}" for _ in tasks]
            sealed = [_Sealed(item) for item, _ in tasks]
            futures = client.map(_call_shared, sealed, key=keys, shared_as=name)
            running.update(zip(futures, tasks, strict=True))

    client.register_plugin(_Shared(function), name=name)
    try:
        window, sized = 0, -math.inf
        while True:
            if time.monotonic() - sized > 2:  # Batch jobs come and go.
                window = max(TASKS_PER_THREAD * sum(client.nthreads().values()), LEAST_WINDOW)
                sized = time.monotonic()
            submit([(item, 0) for item in islice(items, max(window - len(running), 0))])
            if not running:
                return
            time.sleep(POLL_EVERY)
            for future in [f for f in running if f.status in ("error", "cancelled")]:
                item, losses = running.pop(future)
                _raise_unless_lost(future, losses)
                submit([(after_loss(item) if after_loss else item, losses + 1)])
            for future, sealed in _gather(client, [f for f in running if f.status == "finished"]):
                item, _ = running.pop(future)
                future.release()
                result, error = sealed.value
                if error is not None:
                    raise error
                yield item, result
    finally:
        with suppress(Exception):  # The scheduler may be gone, which is then the error to show.
            client.cancel(list(running))
            client.unregister_worker_plugin(name)


def _gather(client: Client, futures: list[Future]) -> list[tuple[Future, _Sealed]]:
    """The results in one round trip; none for now if one was lost with its worker meanwhile."""
    try:
        return list(zip(futures, client.gather(futures), strict=True)) if futures else []
    except (KilledWorker, CancelledError):
        return []


def _raise_unless_lost(future: Future, losses: int) -> None:
    """A lost worker says nothing about its task; any other failure ends the run."""
    if future.status == "cancelled":
        raise Unavailable("the Dask scheduler was lost; start it and run the same command again")
    error = future.exception()
    if error is not None and not isinstance(error, KilledWorker):
        raise passing_trouble(error) or error
    if losses >= MOST_LOSSES:
        raise Unavailable(
            f"one task lost {MOST_LOSSES} workers in turn; give workers more memory or wall time"
        )
