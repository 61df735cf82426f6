"""The errors that users meet. Each message is one line naming the cause and the remedy."""

import errno
import re
from importlib.util import find_spec

# The exit statuses. An error or a verb's result names its own as `exit_status`.
DONE, BROKEN, WRONG_CALL, SOME_FAILED = 0, 1, 2, 3

# How Python, OpenCV, ONNX Runtime, Arrow, LLVM and the loader say that they were refused.
_REFUSED = re.compile(
    r"can't start new thread|unable to start \w+ thread|failed to launch worker thread"
    r"|(insufficient|out of|not enough) memory|bad_alloc|(cannot|failed to) allocate"
    r"|failed to map segment",
    re.IGNORECASE,
)


class RetinaError(Exception):
    """The work could not be finished."""

    exit_status = BROKEN


class UsageError(RetinaError, ValueError):
    """A wrong call; nothing was changed."""

    exit_status = WRONG_CALL


class ImageError(RetinaError, ValueError):
    """One image cannot be used. In a run it becomes a `failed` row.

    The message reads "cause: detail". Failures are grouped by the part before the first colon,
    so that part holds no file name and no number.
    """

    @classmethod
    def unexpected(cls, error: Exception) -> "ImageError":
        """An error that nobody foresaw, kept to the one image that met it."""
        return cls(f"unexpected {type(error).__name__}: {' '.join(str(error).split())}")


class Unavailable(RetinaError):
    """Trouble that may pass, such as a busy server or a lack of memory. No file is to blame.

    In a run the image stays `pending`. The message reads "cause: detail", as an `ImageError`'s.
    """


class DamageError(RetinaError):
    """A file of a store, named by the one argument, does not hold what was written to it."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is damaged or missing; run `retina-dask verify --repair` on the "
            "store, then the command that made it"
        )


def passing_trouble(error: BaseException | None) -> Unavailable | None:
    """`error` as `Unavailable`, if it or its cause is a fault of the machine or the install."""
    if error is None or isinstance(error, Unavailable):
        return error
    if isinstance(error, RetinaError):  # Our own words may quote a file's name.
        return passing_trouble(error.__cause__)
    said = " ".join(str(error).split())
    if isinstance(error, OSError) and error.errno:
        refused = error.errno in (errno.ENOMEM, errno.EAGAIN)
    else:
        refused = isinstance(error, MemoryError) or bool(_REFUSED.search(said))
    if refused:
        return no_memory("an allocation, a thread or a process was refused")
    if isinstance(error, ImportError):
        return Unavailable(f"missing import: {said}; install retina-dask afresh, on workers too")
    return passing_trouble(error.__cause__)


def no_memory(sign: str) -> Unavailable:
    """A lack of memory, and the `sign` by which it showed."""
    return Unavailable(f"no memory: {sign}; allow more (see `ulimit -v`) or use fewer workers")


def require(module: str, extra: str) -> None:
    """Name the command that installs an optional part, if that part is missing."""
    if find_spec(module) is None:
        raise UsageError(f'{module} is not installed; run: pip install "retina-dask[{extra}]"')
