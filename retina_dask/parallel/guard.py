"""A child process to decode in, so that a decoder which crashes, hangs or swells fails one image.

Dask's workers are daemons and cannot use `multiprocessing`, so calls are pickled over pipes.
"""

import contextlib
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, TypeAlias, TypeVar, cast

from retina_dask.basics.errors import ImageError, RetinaError, UsageError
from retina_dask.basics.heap import keep_heap

R = TypeVar("R")
# Calls a function with arguments: a `Guard`, or `operator.call` to stay in this process.
Caller: TypeAlias = Callable[..., Any]

_TICK = 0.05
_SERIAL = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
_START = "from retina_dask.parallel.guard import serve; serve()"


@dataclass(frozen=True)
class Guard:
    """Calls a function in a child that may take `seconds` and hold `gigabytes`."""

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
            except BaseException:
                child.close()
                raise
            if reply is not None:
                _idle.append(child)
                result, error = reply
                if error is not None:
                    raise error
                return result
            fault = child.fault()
        raise ImageError(fault)


class _Child:
    def __init__(self) -> None:
        paths = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, **_SERIAL},
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        _widen(self._replies)
        self._ready = False
        self._watched: tuple[Guard, object] | None = None
        self._verdict: str | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="retina-guard", daemon=True).start()

    def call(self, guard: Guard, function: Callable[..., Any], arguments: Any) -> Any:
        """The child's (result, error), or None if it died."""
        if not self._ready and not self._replies.read(1):
            raise RetinaError("the decoding process did not start; see the messages above")
        self._ready = True
        self._watched = guard, object()
        try:
            pickle.dump((guard.seconds, function, arguments), self._requests, protocol=5)
            self._requests.flush()
            reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None
        finally:
            self._watched = None
        return reply

    def fault(self) -> str:
        """Why the child died."""
        self.close()
        return self._verdict or f"decoder crashed: exit status {self._process.returncode}"

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        self._process.wait()
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()

    def _watch(self) -> None:
        import psutil

        # Counting ticks, not reading a clock, forgives the time that a job spends suspended.
        previous, ticks = None, 0
        while not self._closed.wait(_TICK):
            watched = self._watched
            ticks = ticks + 1 if watched is previous else 0
            previous = watched
            if watched is None or not ticks:
                continue
            guard = watched[0]
            with contextlib.suppress(psutil.Error):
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
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the image.
    import retina_dask.decoding.sources  # noqa: F401

    keep_heap()
    replies = os.fdopen(os.dup(1), "wb")
    for stream in (1, 2):  # Decoders print warnings of their own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with contextlib.suppress(EOFError, BrokenPipeError):
        replies.write(b"1")
        while True:
            replies.flush()
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
            # Ends a hang that outlives the parent.
            faulthandler.dump_traceback_later(2 * seconds + 10, exit=True)
            pickle.dump(_attempt(function, arguments), replies, protocol=5)
            faulthandler.cancel_dump_traceback_later()


def _attempt(function: Callable[..., Any], arguments: Any) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except (RetinaError, OSError) as error:
        return None, error
    except MemoryError:
        return None, ImageError("decoder ran out of memory: an allocation was refused")
    except Exception as error:
        return None, ImageError.unexpected(error)
