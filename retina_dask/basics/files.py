"""Writing files so that a reader, or a rerun after a crash, never meets half of one."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import filesystem

Location: TypeAlias = str | os.PathLike[str]

# Zarr ends its temporary files the same way, so one sweep clears both.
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
def replacing(path: Location) -> Iterator[Path]:
    """A temporary name to write to, which takes the place of `path` if all goes well."""
    partial = Path(path).with_name(uuid.uuid4().hex + PARTIAL)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(url: str, data: bytes) -> None:
    """Replace a local file or a remote object in one step."""
    fs, path = filesystem(url)
    if not is_local(url):
        fs.pipe_file(path, data)
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(data)
        settle(partial)


def settle(path: Location) -> None:
    """Wait until a local file is on the disk, so that a power cut cannot empty it."""
    with open(path, "r+b") as written:
        os.fsync(written.fileno())


def read_whole(url: str) -> bytes:
    """The bytes of a local file or a remote object."""
    fs, path = filesystem(url)
    return fs.cat_file(path)
