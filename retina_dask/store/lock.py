"""One writer to a store at a time, by a lock that a dead run leaves to be taken."""

import contextlib
import os
import random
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
from retina_dask.basics.files import PARTIAL, is_local, read_whole, write_whole
from retina_dask.basics.urls import filesystem

LOCK_FILE, LEASE_FILE, CLAIM = "lock", "lease.json", "lease-claim-"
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


def read_lease(folder: str, name: str = LEASE_FILE) -> Lease | None:
    """The lease in `folder`; there is none after a run that ended in good order."""
    try:
        return msgspec.json.decode(read_whole(f"{folder}/{name}"), type=Lease)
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

        with _turn(folder, mine):
            if (holder := read_lease(folder)) not in (None, left):
                raise _in_use(holder)
            renew()
        ended = threading.Event()
        heart = threading.Thread(target=beat, name="retina-lease", daemon=True)
        heart.start()
        try:
            if left is not None:
                after_crash()
            yield check
        finally:
            ended.set()
            heart.join()
            with contextlib.suppress(OSError, RetinaError):
                check()
                fs, path = filesystem(url)
                fs.rm_file(path)


@contextlib.contextmanager
def _turn(folder: str, mine: Lease) -> Iterator[None]:
    """Be alone in looking at the lease and writing it. Some servers ignore conditional writes.

    Each run leaves a claim and then lists the claims, so of two runs at least one sees the other,
    withdraws, and tries again.
    """
    fs, path = filesystem(folder)
    own = f"{CLAIM}{mine.token}{PARTIAL}"

    def withdraw(name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            fs.rm_file(f"{path}/{name}")

    first_seen: dict[str, float] = {}
    while True:
        try:
            write_whole(f"{folder}/{own}", msgspec.json.encode(mine))
            fs.invalidate_cache(path)
            names = {file.rpartition("/")[2] for file in fs.ls(path, detail=False)}
            rivals = [name for name in names - {own} if name.startswith(CLAIM)]
            if not rivals:
                yield
                return
        finally:
            withdraw(own)
        for name in rivals:
            rival, now = read_lease(folder, name), time.monotonic()
            dead = rival is not None and rival.is_here() and not rival.seems_alive()
            if dead or now - first_seen.setdefault(name, now) > SILENCE:
                withdraw(name)
        time.sleep(random.uniform(0, HEARTBEAT / 5))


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
