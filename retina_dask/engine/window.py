"""Futures through a bounded window, so that the driver's memory does not grow with the archive."""

import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, get_worker

from retina_dask.engine.workers import one_thread_each
from retina_dask.errors import RetinaError

T = TypeVar("T")
R = TypeVar("R")

# Enough queued that no worker waits for the driver.
TASKS_PER_THREAD = 4
# A task that loses this many workers in turn is taken to be their killer, and stops the run.
MOST_LOSSES = 10


class _Shared(WorkerPlugin):
    """Carries a function, and the model in it, to each worker once, later arrivals included."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.pickled = cloudpickle.dumps(function)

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
            return self._function


class _Sealed:
    """An argument or result that Dask neither walks through nor shows in its logs and pages."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call_shared(name: str, item: _Sealed) -> _Sealed:
    shared = get_worker().plugins[name]
    assert isinstance(shared, _Shared)
    try:
        return _Sealed((shared.function()(item.value), None))
    except (RetinaError, OSError) as error:  # Expected, and may name a file: for the driver alone.
        return _Sealed((None, error))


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
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def submit(item: T, losses: int = 0) -> None:
        key = f"{stage}-{uuid.uuid4().hex}"
        future = client.submit(_call_shared, name, _Sealed(item), key=key)
        running[future] = item, losses
        future.add_done_callback(finished.put)

    client.register_plugin(_Shared(function), name=name)
    try:
        window, sized = 0, -float("inf")
        while True:
            if time.monotonic() - sized > 2:  # Batch jobs come and go.
                window = TASKS_PER_THREAD * max(sum(client.nthreads().values()), 4)
                sized = time.monotonic()
            for item in islice(items, max(window - len(running), 0)):
                submit(item)
            if not running:
                return
            ready = _take_ready(finished)
            for future in [future for future in ready if future.status != "finished"]:
                ready.remove(future)
                item, losses = running.pop(future)
                _raise_unless_lost(future, losses)
                submit(after_loss(item) if after_loss else item, losses + 1)
            for future, sealed in zip(ready, _gather(client, ready), strict=True):
                if sealed is None:
                    future.add_done_callback(finished.put)
                    continue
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


def _take_ready(finished: "queue.SimpleQueue[Future]") -> list[Future]:
    """Every future that has ended, waiting a moment for the first."""
    ready = []
    with suppress(queue.Empty):
        ready.append(finished.get(timeout=1))
        while True:
            ready.append(finished.get_nowait())
    return ready


def _gather(client: Client, futures: list[Future]) -> list[_Sealed | None]:
    """The results in one round trip; None for each if one was lost with its worker meanwhile."""
    try:
        return client.gather(futures)
    except KilledWorker:
        return [None] * len(futures)


def _raise_unless_lost(future: Future, losses: int) -> None:
    """A lost worker says nothing about its task; any other failure ends the run."""
    if future.status == "cancelled":
        raise RetinaError("the Dask scheduler was lost; start it and run the same command again")
    error = future.exception()
    if error is not None and not isinstance(error, KilledWorker):
        raise error
    if losses >= MOST_LOSSES:
        raise RetinaError(
            f"one task lost {MOST_LOSSES} workers in turn; give workers more memory or wall time"
        )
