"""A parallel map with a bounded window, on a Dask client or else on this process's threads."""

import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

from retina_dask.parallel.resources import worker_count
from retina_dask.parallel.serial import one_thread_each

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

_pool_thread = threading.local()


def active_client() -> "Client | None":
    """The user's Dask client, found without paying for the import when there can be none."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def run_tasks(
    function: Callable[[T], R],
    items: Iterable[T],
    stage: str,
    *,
    workers: int | None = None,
    client: "Client | None" = None,
    after_loss: Callable[[T], T] | None = None,
) -> Generator[tuple[T, R], None, None]:
    """Yield each item with its result as it finishes, holding only a few at a time.

    The work goes to `client`, else to the active client, else to `workers` threads. `function`
    reaches each Dask worker once, and its tasks are named for `stage`. An item whose worker was
    lost is sent again, changed by `after_loss`.
    """
    threads = worker_count(workers)
    client = client or active_client()
    if client is not None:
        from retina_dask.parallel.window import run_on_client

        yield from run_on_client(client, function, iter(items), stage, after_loss)
        return
    with one_thread_each():
        if threads == 1:
            yield from ((item, function(item)) for item in items)
        else:
            yield from _run_on_threads(function, iter(items), threads)


def map_in_order(
    function: Callable[[T], R],
    items: Sequence[T],
    stage: str,
    progress: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
) -> list[R]:
    """`run_tasks` for results that fit in memory, in order. Only a long wait shows a bar."""
    results: dict[int, R] = {}
    done = run_tasks(
        lambda pair: function(pair[1]), enumerate(items), stage, workers=workers, client=client
    )
    with progress_bar(len(items), stage, progress, unit="task", delay=2) as bar:
        for (number, _), result in done:
            results[number] = result
            bar.update()
    return [results[number] for number in range(len(items))]


def stop_if_abandoned() -> None:
    """Long tasks call this between images, so that an interrupted run ends promptly."""
    abandoned = getattr(_pool_thread, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def progress_bar(total: int, stage: str, shown: bool, **options: Any) -> tqdm:
    """A bar on stderr with rate and time left; a log file gets a line now and then."""
    pause = 0.2 if sys.stderr.isatty() else 10
    options = {"unit": "image", "mininterval": pause, "smoothing": 0.05} | options
    return tqdm(total=total, desc=stage, disable=not shown, **options)


def say(message: str, shown: bool) -> None:
    """Tell the user something, on stderr and clear of any progress bar."""
    if shown:
        tqdm.write(message, file=sys.stderr)


def _run_on_threads(
    function: Callable[[T], R], items: Iterator[T], threads: int
) -> Iterator[tuple[T, R]]:
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, "retina", setattr, (_pool_thread, "abandoned", abandoned))
    try:
        running = {pool.submit(function, item): item for item in islice(items, 2 * threads)}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
                running |= {pool.submit(function, item): item for item in islice(items, 1)}
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
