"""Local paths and fsspec URLs, and names that are not UTF-8."""

import os
import posixpath
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from retina_dask.basics.errors import UsageError, require

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_URL = re.compile(r"([A-Za-z][\w+.-]*::)*[A-Za-z][\w+.-]+://")
# A file or folder in a zip archive, and the archive's own URL.
IN_ARCHIVE = r"^zip://(.*?)::(?:file://(.*)|([\w+.-]+://.*))$"
_RAW_BYTE = re.compile("[\udc80-\udcff]")
# A backslash that would read as an escape is itself escaped.
_NEEDS_ESCAPE = re.compile("[\udc80-\udcff]|\\\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def is_url(location: str) -> bool:
    """Whether this names a protocol. Anything else is a local path, whatever signs it holds."""
    return _URL.match(location) is not None


def absolute(path_or_url: str | os.PathLike[str]) -> str:
    """A location that means the same from any working folder, as valid UTF-8 text."""
    location = os.fspath(path_or_url).removeprefix("file://")
    if is_url(location):
        return location if location.endswith("://") else location.rstrip("/")
    return without_dots(escape(os.path.expanduser(local_path(location))))


def without_dots(path: str) -> str:
    """A local path made absolute. As for the system, `..` after a link leaves the link's target."""
    above, dots, below = f"/{path}/".rpartition("/../")
    if dots:
        path = f"{real((above + dots)[1:]).rstrip('/')}/{below}"
    return escape(os.path.abspath(local_path(path)))


def real(location: str) -> str:
    """A location with any links resolved."""
    return location if is_url(location) else escape(os.path.realpath(local_path(location)))


def filesystem(url: str) -> tuple["AbstractFileSystem", str]:
    """The file system that holds `url`, and the path within it."""
    import fsspec

    url = absolute(url)
    if not is_url(url):
        return fsspec.filesystem("file"), local_path(url)
    if inside := re.match(IN_ARCHIVE, url):
        fs, path = filesystem(outer := inside[2] or inside[3])
        return _archive(outer, fs.ukey(path)), inside[1].strip("/")
    if "s3://" in url:
        require("s3fs", "s3")
    try:
        fs, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise UsageError(
            f"cannot open {url} ({error}); give a path, or a URL that fsspec knows"
        ) from error
    return fs, path


@lru_cache(maxsize=8)
def _archive(url: str, version: str) -> "AbstractFileSystem":
    """fsspec would read the archive's whole index again for each file in it."""
    from zipfile import BadZipFile

    from fsspec.implementations.zip import ZipFileSystem

    fs, path = filesystem(url)
    try:
        archive = ZipFileSystem(fs.open(path))
    except BadZipFile as error:
        raise OSError("it is not a whole zip archive") from error
    # Windows packs large archives with Deflate64, which Python cannot read.
    if any(one.flag_bits & 1 or one.compress_type == 9 for one in archive.zip.infolist()):
        raise OSError("it is encrypted, or packed with Deflate64")
    archive.exists("")  # Makes the index now, so that no thread meets half of it.
    return archive


def inside_archive(url: str) -> str:
    """A zip archive as a folder."""
    return f"zip://::{url if is_url(url) else f'file://{url}'}"


def as_path(url: str) -> str:
    """A location spelled as if archives were folders: for names, not for opening."""
    return re.sub(IN_ARCHIVE, r"\2\3/\1", url) if url.startswith("zip://") else url


def escape(name: str) -> str:
    r"""A file name as valid text: a byte that is not UTF-8 becomes `\xe9`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def local_path(location: str) -> str:
    """The path that the system opens: the inverse of `escape`."""
    if _RAW_BYTE.search(location):
        return location
    return _ESCAPE.sub(lambda found: os.fsdecode(bytes.fromhex(found[1])), location)


def join(folder: str, relative: str) -> str:
    """The location of `relative`, which may hold `..`, below an absolute folder."""
    if not is_url(folder):
        return posixpath.normpath(posixpath.join(folder, relative))
    # In a chain such as `zip://photos::s3://bucket/a.zip`, the first path is the innermost.
    protocol, _, rest = folder.partition("://")
    path, chain, outer = rest.partition("::")
    path = posixpath.normpath(posixpath.join(path, relative))
    return f"{protocol}://{'' if path == '.' else path}{chain}{outer}"


def parent(location: str) -> str:
    """The folder that holds an absolute location."""
    return join(location, "..")
