"""One writer to a store at a time, by a lock that a dead run leaves to be taken."""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import filelock
import msgspec
import psutil

from retina_dask.basics.errors import RetinaError, UsageError
from retina_dask.basics.files import is_local, read_whole, write_whole
from retina_dask.basics.urls import filesystem

LOCK_FILE, LEASE_FILE = "lock", "lease.json"
HEARTBEAT = 5.0
# A lease from another machine that stays unchanged for this many seconds is a dead run's.
SILENCE = 30.0


class Lease(msgspec.Struct, frozen=True):
    """Who is writing. It serves where file locks do not: object storage, and between nodes."""

    token: str
    host: str
    pid: int
    process_started: float
    renewed: float

    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def seems_alive(self) -> bool:
        if not self.is_here():
            return time.time() - self.renewed < SILENCE
        try:
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.process_started) < 2
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def read_lease(folder: str) -> Lease | None:
    """The lease in `folder`; there is none after a run that ended in good order."""
    try:
        return msgspec.json.decode(read_whole(f"{folder}/{LEASE_FILE}"), type=Lease)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


@contextlib.contextmanager
def locked(folder: str, after_crash: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Hold the lock in `folder`. Yields a check that raises if another run has taken it."""
    with _file_lock(folder):
        left = _outwait(folder)
        me = psutil.Process()
        mine = Lease(uuid.uuid4().hex, socket.gethostname(), os.getpid(), me.create_time(), 0)
        url = f"{folder}/{LEASE_FILE}"

        def renew() -> None:
            write_whole(
                url, msgspec.json.encode(msgspec.structs.replace(mine, renewed=time.time()))
            )

        def check() -> None:
            current = read_lease(folder)
            if current is None or current.token != mine.token:
                raise RetinaError("another run has taken over the store; let that one finish")

        def beat() -> None:
            while not ended.wait(HEARTBEAT):
                with contextlib.suppress(OSError, RetinaError):  # The next flush meets it too.
                    check()
                    renew()

        if left is not None:
            after_crash()
        _claim(url, renew, exclusive=left is None and not is_local(url))
        ended = threading.Event()
        heart = threading.Thread(target=beat, name="retina-lease", daemon=True)
        heart.start()
        try:
            yield check
        finally:
            ended.set()
            heart.join()
            with contextlib.suppress(OSError, RetinaError):
                check()
                fs, path = filesystem(url)
                fs.rm_file(path)


def _claim(url: str, renew: Callable[[], None], exclusive: bool) -> None:
    """Write the first lease. Of two runs that start together on object storage, one is refused."""
    if exclusive:
        fs, path = filesystem(url)
        try:
            fs.pipe_file(path, b"", mode="create")
        except FileExistsError:
            time.sleep(HEARTBEAT)  # An empty lease that stays empty was a dead run's.
            if (holder := read_lease(url.rpartition("/")[0])) is not None:
                raise _in_use(holder) from None
    renew()


@contextlib.contextmanager
def _file_lock(folder: str) -> Iterator[None]:
    lock: Any = contextlib.nullcontext()
    if is_local(folder):
        try:
            path = os.path.join(filesystem(folder)[1], LOCK_FILE)
            lock = filelock.FileLock(path, fallback_to_soft=False).acquire(blocking=False)
        except filelock.Timeout:
            raise _in_use(read_lease(folder)) from None
        except (NotImplementedError, OSError):
            pass  # Some cluster file systems have no locks; the lease then stands alone.
    with lock:
        yield


def _outwait(folder: str) -> Lease | None:
    """The lease of a dead run, if there is one. A living run's is refused."""
    first = read_lease(folder)
    if first is None:
        return None
    if first.is_here():
        if first.seems_alive():
            raise _in_use(first)
        return first
    # Two machines' clocks may differ, so watch for a heartbeat instead of reading its time.
    deadline = time.monotonic() + SILENCE
    while time.monotonic() < deadline:
        time.sleep(HEARTBEAT / 5)
        current = read_lease(folder)
        if current is None:
            return None
        if current != first:
            raise _in_use(current)
    return first


def _in_use(holder: Lease | None) -> UsageError:
    who = f" (process {holder.pid} on {holder.host})" if holder else ""
    return UsageError(f"the store is in use by another run{who}; wait for it to end, or stop it")
