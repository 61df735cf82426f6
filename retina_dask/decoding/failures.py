"""Whether a failed read is the file's fault, or trouble that may pass."""

import errno
import zlib
from zipfile import BadZipFile

from retina_dask.basics.errors import ImageError, Unavailable, passing_trouble
from retina_dask.basics.urls import is_url

_LASTING = {errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG}


def read_failure(url: str, error: Exception) -> ImageError | Unavailable:
    """The error to raise. Only what is known to last is held against the file."""
    cause = error.__cause__ or error
    detail = getattr(error, "strerror", None) or " ".join(str(cause).split()) or repr(cause)
    if isinstance(error, FileNotFoundError | NotADirectoryError) and not _server_failed(cause):
        return ImageError(f"file not found: {url}")
    if isinstance(error, BadZipFile | zlib.error):
        return ImageError(f"damaged or truncated file: {url}, {detail}")
    # A server also denies access when credentials have run out.
    denied = isinstance(error, PermissionError) and not is_url(url)
    if denied or getattr(error, "errno", None) in _LASTING:
        return ImageError(f"file cannot be read: {url}, {detail}")
    return passing_trouble(error) or Unavailable(f"file out of reach: {url}, {detail}")


def _server_failed(cause: BaseException) -> bool:
    """Over HTTP, fsspec says "not found" of any failure, and gives the true one as its cause."""
    if type(cause).__module__.startswith("aiohttp"):
        return getattr(cause, "status", None) not in (404, 410)
    return isinstance(cause, TimeoutError | ConnectionError)
