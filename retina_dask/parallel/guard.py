"""A child process to decode in, so that a decoder which crashes, hangs or swells fails one image.

Dask's workers are daemons and cannot use `multiprocessing`, so calls are pickled over pipes.
"""

import contextlib
import faulthandler
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, TypeVar, cast

import psutil

from retina_dask.basics.errors import (
    ImageError,
    RetinaError,
    Unavailable,
    UsageError,
    no_memory,
    passing_trouble,
)
from retina_dask.basics.heap import address_space, keep_heap

R = TypeVar("R")

_TICK = 0.05
# Seconds for a child to start, on a file server that every node reads at once.
_START_LIMIT = 300
_KILLED, _NO_MEMORY_STATUS = -9, 75
_SERIAL = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
_START = "from retina_dask.parallel.guard import serve; serve()"


@dataclass(frozen=True)
class Guard:
    """Calls a function in a child that may take `seconds` and hold `gigabytes`.

    Going over either, or crashing, is an `ImageError`. What the machine refuses is `Unavailable`.
    """

    seconds: float = 60
    gigabytes: float = 2

    def __post_init__(self) -> None:
        if not (self.seconds > 0 and self.gigabytes > 0):
            raise UsageError("a time or memory limit is not above zero; give a positive number")

    def __call__(self, function: Callable[..., R], *arguments: Any) -> R:
        # A first death may be chance: a node short of memory, a stalled file server.
        for _ in range(2):
            child = _take_child()
            try:
                reply = child.call(self, function, arguments)
            except BaseException as error:
                child.close()
                raise passing_trouble(error) or error from None
            if reply is not None:
                _idle.append(child)
                result, raised = reply
                if raised is not None:
                    raise raised
                return result
            fault = child.fault(self)
        raise fault


class _Child:
    def __init__(self) -> None:
        paths = os.pathsep.join(filter(None, sys.path))
        self._room: float | None = None
        self._watched: tuple[Guard, object] | None = None
        self._verdict: str | None = None
        self._closed = threading.Event()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": paths, **_SERIAL},
            )
        except OSError as error:
            raise Unavailable(f"no decoder: its process did not start ({error})") from error
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._requests, self._replies, self._complaints = cast(tuple[IO[bytes], ...], pipes)
        _widen(self._replies)
        try:
            threading.Thread(target=self._watch, name="retina-guard", daemon=True).start()
        except RuntimeError as error:
            self.close()
            raise no_memory("a thread did not start") from error

    def call(self, guard: Guard, function: Callable[..., Any], arguments: Any) -> Any:
        """The child's (result, error), or None if it died."""
        # Pickled twice, so that the child has read it all even if it cannot import the function.
        request = guard.seconds, pickle.dumps((function, arguments), protocol=5)
        if self._room is None:
            self._await_start()
        self._watched = guard, object()
        try:
            pickle.dump(request, self._requests, protocol=5)
            self._requests.flush()
            reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None
        finally:
            self._watched = None
        return reply

    def fault(self, guard: Guard) -> RetinaError:
        """Why the child died. The image is blamed only if the child had all that it was due."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)  # Its pipe closes just before it ends.
        self.close()
        status = self._process.returncode
        if self._verdict:
            return ImageError(self._verdict)
        if status == _KILLED:
            return no_memory("the system killed the decoder")
        if status == _NO_MEMORY_STATUS or cast(float, self._room) < guard.gigabytes * 2**30:
            return no_memory("the decoder ended for want of address space")
        return ImageError(f"decoder crashed: exit status {status}")

    def _await_start(self) -> None:
        self._watched = Guard(_START_LIMIT, math.inf), object()
        said = self._complaints.read().decode(errors="replace").strip()  # Closed once it is ready.
        try:
            self._room = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            cause = said.rpartition("\n")[2] or "it was killed"
            raise Unavailable(f"no decoder: its process did not start ({cause})") from None

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        self._process.wait()
        for pipe in (self._requests, self._replies, self._complaints):
            with contextlib.suppress(OSError):
                pipe.close()

    def _watch(self) -> None:
        # Counting ticks, not reading a clock, forgives the time that a job spends suspended.
        previous, ticks = None, 0
        while not self._closed.wait(_TICK):
            watched = self._watched
            ticks = ticks + 1 if watched is previous else 0
            previous = watched
            if watched is None or not ticks:
                continue
            guard = watched[0]
            with contextlib.suppress(psutil.Error, MemoryError):
                if psutil.Process(self._process.pid).memory_info().rss > guard.gigabytes * 2**30:
                    self._verdict = f"decoder ran out of memory: over {guard.gigabytes:g} GB"
            if ticks * _TICK > guard.seconds:
                self._verdict = f"decoder timed out: over {guard.seconds:g} s"
            if self._verdict:
                self._process.kill()
                return


_idle: list[_Child] = []


def _take_child() -> _Child:
    try:
        return _idle.pop()
    except IndexError:
        return _Child()


def start_child() -> None:
    """Let a child start up while this process does its own imports."""
    with contextlib.suppress(Unavailable):  # The first call will meet it again.
        _idle.append(_take_child())


def stop_children() -> None:
    """End this process's idle children. They also end by themselves when it does."""
    with contextlib.suppress(IndexError):
        while True:
            _idle.pop().close()


def _widen(pipe: IO[bytes]) -> None:
    """A pipe that holds a whole image spares many switches between the two processes."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # The user's quota of pipe memory may be spent.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def serve() -> None:
    """The child's loop."""
    # Ctrl-C and a scheduler's SIGTERM reach the whole group, and are no fault of an image.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    import retina_dask.decoding.sources  # noqa: F401

    keep_heap()
    room = address_space() - psutil.Process().memory_info().vms
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the image.
    replies = os.fdopen(os.dup(1), "wb")
    for stream in (1, 2):  # Decoders print warnings of their own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        pickle.dump(room, replies)
        while True:
            replies.flush()
            seconds, call = pickle.load(sys.stdin.buffer)
            pickle.dump(_attempt(call, seconds), replies, protocol=5)
    except (EOFError, BrokenPipeError):
        return
    except MemoryError:
        os._exit(_NO_MEMORY_STATUS)


def _attempt(call: bytes, seconds: float) -> tuple[Any, Exception | None]:
    try:
        # Ends a hang that outlives the parent.
        faulthandler.dump_traceback_later(2 * seconds + 10, exit=True)
        function, arguments = pickle.loads(call)
        return function(*arguments), None
    except (RetinaError, OSError) as error:
        return None, passing_trouble(error) or error
    except Exception as error:
        return None, passing_trouble(error) or ImageError.unexpected(error)
    finally:
        faulthandler.cancel_dump_traceback_later()
