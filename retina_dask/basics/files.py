"""Writing files so that a reader, or a rerun after a crash, never meets half of one."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from retina_dask.basics.errors import Unavailable, UsageError
from retina_dask.basics.urls import filesystem

Location: TypeAlias = str | os.PathLike[str]

PARTIAL = ".partial"


def is_local(url: str) -> bool:
    """Whether `url` is on a file system that this machine mounts."""
    return bool(getattr(filesystem(url)[0], "local_file", False))


def check_writable(path: Location) -> None:
    """Refuse an output before the work for it is done, making its folder if need be."""
    if Path(path).is_dir():
        raise UsageError(f"{path} is a folder; give the name of a file to write")
    make_folder(Path(path).parent)


def make_folder(folder: Location) -> None:
    """Make sure that `folder` exists and takes new files."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.NamedTemporaryFile(dir=folder, suffix=PARTIAL).close()
    except OSError as error:
        raise UsageError(
            f"cannot write in {folder} ({error.strerror}); choose an output that you can write"
        ) from error


@contextmanager
def replacing(path: Location, like: Location | None = None) -> Iterator[Path]:
    """A temporary name to write to, which takes the place of `path` if all goes well.

    It gets the permissions of the file that it replaces, or else of `like`, and is private until
    then.
    """
    partial = Path(path).with_name(uuid.uuid4().hex + PARTIAL)
    model = next((one for one in (path, like) if one and os.path.isfile(one)), None)
    try:
        if model:
            partial.touch(0o600)
        yield partial
        if model:
            _copy_permissions(model, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(model: Location, file: Path) -> None:
    """Mode, access lists and group. The rights of a group that we cannot give go to no other."""
    with suppress(FileNotFoundError, PermissionError):  # Some shares have no permissions.
        wanted, written = os.stat(model), file.stat()
        shutil.copystat(model, file)
        os.utime(file, ns=(written.st_atime_ns, written.st_mtime_ns))
        if wanted.st_gid != written.st_gid:
            file.chmod(wanted.st_mode & ~stat.S_IRWXG)
            os.chown(file, -1, wanted.st_gid)
            file.chmod(wanted.st_mode)


def write_whole(url: str, data: bytes) -> None:
    """Replace a local file or a remote object in one step."""
    fs, path = filesystem(url)
    if not is_local(url):
        with _reaching(url):
            fs.pipe_file(path, data)
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # So that a power cut cannot leave it empty.


def read_whole(url: str) -> bytes:
    """The bytes of a local file or a remote object."""
    fs, path = filesystem(url)
    with _reaching(url):
        return fs.cat_file(path)


def read_if_there(url: str) -> bytes | None:
    try:
        return read_whole(url)
    except (FileNotFoundError, NotADirectoryError):
        return None


def remove_file(url: str) -> None:
    """Delete a file, if there is one."""
    fs, path = filesystem(url)
    with suppress(FileNotFoundError), _reaching(url):
        fs.rm_file(path)


def list_files(url: str) -> dict[str, int]:
    """The size of each entry of a folder, by name; none if there is no such folder."""
    fs, path = filesystem(url)
    with suppress(FileNotFoundError), _reaching(url):
        fs.invalidate_cache(path)
        return {entry["name"].rpartition("/")[2]: entry["size"] for entry in fs.ls(path, True)}
    return {}


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Each remote store's client has errors of its own, for a busy server or a lost connection."""
    try:
        yield
    except (FileNotFoundError, MemoryError):
        raise
    except Exception as error:
        if is_local(url):
            raise
        raise Unavailable(f"storage out of reach: {url}, {error}; try again") from error
