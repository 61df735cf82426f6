"""Where the work runs: the user's client, a named scheduler, batch jobs or a local cluster."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from retina_dask.basics.errors import Unavailable, UsageError, passing_trouble, require
from retina_dask.inputs.cluster_config import Jobs
from retina_dask.parallel.dask_settings import (
    DASHBOARD,
    DASK_SETTINGS,
    LOOPBACK,
    NO_MEMORY_LIMIT,
    quiet_dask,
)
from retina_dask.parallel.workers import active_client, say, worker_count

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

_WORTH_A_CLUSTER = 16_000


@dataclass(frozen=True)
class Remote:
    """A cluster elsewhere: a running `scheduler`, or batch `jobs` to submit."""

    scheduler: str | None = None
    jobs: Jobs | None = None


def remote_cluster(
    scheduler: str | None, cluster: str | Mapping[str, Any] | Jobs | None
) -> Remote | None:
    """Check a verb's `scheduler` and `cluster` arguments."""
    if scheduler and cluster:
        raise UsageError("both a scheduler and a cluster were given; give one of them")
    if not cluster:
        return Remote(scheduler) if scheduler else None
    try:
        jobs = msgspec.convert({"kind": cluster} if isinstance(cluster, str) else cluster, Jobs)
    except msgspec.ValidationError as error:
        raise UsageError(f"wrong cluster setting: {error}; see `retina-dask segment -h`") from error
    require("dask_jobqueue", "cluster")
    from retina_dask.parallel.jobs import check_jobs

    check_jobs(jobs)
    return Remote(jobs=jobs)


@contextmanager
def connect(
    workers: int | None, local: bool, remote: Remote | None = None, progress: bool = False
) -> Iterator["Client | None"]:
    """The client to use: on `remote`, else the active one, else a new one here if `local`."""
    with ExitStack() as stack:
        client = active_client()
        if remote and remote.jobs:
            from retina_dask.parallel.jobs import job_cluster

            client = stack.enter_context(job_cluster(remote.jobs, progress))
        elif remote and remote.scheduler:
            client = stack.enter_context(_join(remote.scheduler))
        elif client is None and local:
            client = stack.enter_context(local_cluster(workers))
        if client is not None:
            say(f"Dashboard: {client.dashboard_link}", progress)
        yield client


@contextmanager
def reading(images: int, workers: int | None, progress: bool) -> Iterator[None]:
    """Make a local cluster the active one, if this many stored images are worth starting it.

    Threads start at once, but Zarr reads on one of them, so they do not scale to many cores.
    """
    cores = worker_count(workers)
    worthwhile = cores > 1 and images * cores > _WORTH_A_CLUSTER
    with connect(workers, True, progress=progress) if worthwhile else nullcontext():
        yield


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator["Client"]:
    """A Dask client on one process for each core of this machine, to use in a `with` block.

    Every port is on loopback, and TLS keeps the machine's other users from running code on it.
    """
    import dask
    from distributed import Client, LocalCluster, Nanny

    class WithoutPlots(Nanny):
        """`LocalCluster` ties a worker's address for pages to Bokeh, which is slow to import."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"dashboard": False})

    with (
        dask.config.set(DASK_SETTINGS),
        quiet_dask(),
        _main_is_not_rerun(),
        _deaf_to_interrupts(
            LocalCluster,
            n_workers=worker_count(workers),
            worker_class=WithoutPlots,
            threads_per_worker=1,
            memory_limit=NO_MEMORY_LIMIT,
            host=LOOPBACK,
            security=True,
            dashboard_address=DASHBOARD,
            worker_dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def _main_is_not_rerun() -> Iterator[None]:
    """New workers would run the user's script again unless it has a `__main__` guard."""
    main: Any = sys.modules["__main__"]
    before = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)  # A name that multiprocessing does not import.
    try:
        yield
    finally:
        main.__spec__ = before


def _deaf_to_interrupts(make: Callable[..., T], **options: Any) -> T:
    """Start a cluster whose workers inherit blocked signals, and are stopped by the driver.

    Ctrl-C reaches the whole process group, and each worker would answer it with a traceback.
    """
    if sys.platform == "win32":
        return make(**options)
    resource_tracker.ensure_running()  # Starting it later would unblock the signals.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        return make(**options)
    except RuntimeError as error:
        raise passing_trouble(error) or Unavailable(
            f"no cluster: {error.__cause__ or error}; allow more memory, or use one worker"
        ) from error
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _join(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"cannot reach a Dask scheduler at {address}; check that it runs, and its TLS settings"
        ) from error
