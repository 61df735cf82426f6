"""Where compiled kernels are kept, so that many workers can fill and read one cache at once."""

import atexit
import hashlib
import os
import pickle
import shutil
import stat
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.serialize import dumps

_FOLDERS_WITH_KERNELS = ("compiled", "imaging", "features", "knn", "methods", "measures")


class KernelFiles:
    """Stands in for Numba's index of numbered files, with each file named for what it holds.

    Workers that compile at once can give one number to two signatures or two processors. And the
    index misses an edit to a kernel that is called from another file, and so runs the old code.
    """

    def __init__(self, folder: str, kernel: str) -> None:
        self._folder, self._kernel = Path(folder), kernel

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: Any, compiled: Any) -> None:
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        with suppress(OSError):  # A full home folder costs the next run time, and no more.
            for file in self._folder.glob(f"{self._kernel}.*.nbc"):
                if _sources() not in file.name:
                    file.unlink()
            try:
                partial.write_bytes(dumps(compiled))
                partial.replace(self._path(key))
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        variant = _short((key, numba.__version__, sys.version))
        return self._folder / f"{self._kernel}.{_sources()}.{variant}.nbc"


@cache
def private_folder() -> str:
    """A temporary folder that only this user can write, since cached kernels are run as code."""
    folder = Path(tempfile.gettempdir(), f"retina-dask-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
        return str(folder)
    fresh = tempfile.mkdtemp(prefix="retina-dask-kernels-")
    atexit.register(shutil.rmtree, fresh, ignore_errors=True)
    return fresh


@cache
def _sources() -> str:
    """A digest of all the code that a kernel can reach."""
    package = Path(__file__).parents[1]
    files = [file for name in _FOLDERS_WITH_KERNELS for file in (package / name).rglob("*.py")]
    return _short([code for file in sorted(files) if b"kernel" in (code := file.read_bytes())])


def _short(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
