"""The errors that users meet. Each message is one line naming the cause and the remedy."""


class RetinaError(Exception):
    """The work could not be finished (exit status 1)."""


class UsageError(RetinaError, ValueError):
    """A wrong call; nothing was changed (exit status 2)."""


class ImageError(RetinaError, ValueError):
    """One image cannot be used. In a run it becomes a `failed` row.

    The message reads "cause: detail". Failures are grouped by the part before the first colon,
    so that part holds no file name and no number.
    """
