"""The errors that users meet. Each message is one line naming the cause and the remedy."""

from importlib.util import find_spec

# The exit statuses. An error or a verb's result names its own as `exit_status`.
DONE, BROKEN, WRONG_CALL, SOME_FAILED = 0, 1, 2, 3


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


def require(module: str, extra: str) -> None:
    """Name the command that installs an optional part, if that part is missing."""
    if find_spec(module) is None:
        raise UsageError(f'{module} is not installed; run: pip install "retina-dask[{extra}]"')
