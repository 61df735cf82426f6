"""Numba's cache, with each file named for what it holds.

Numba numbers a function's files in one index, so workers that compile at once can give one number
to two signatures or two processors. It also misses an edit to what is called from another file.
It names that index after the function, so here the function is renamed for each compilation.
"""

import atexit
import os
import pickle
import shutil
import stat
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

from retina_dask.compiled.reach import reach_of, short_digest

_settings: Any = numba.config
_compiling = threading.RLock()


def keep_on_disk(kernel: Any) -> None:
    """Make a function from `numba.njit` load what it needs, or else compile and save it."""
    compile_, name = kernel.compile, kernel.__name__

    def load_or_compile(signature: Any) -> Any:
        with _compiling:
            if signature in kernel.overloads:
                return compile_(signature)
            reach, variant = reach_of(kernel), short_digest((_spelt(signature), _target()))
            kernel.py_func.__qualname__ = f"{name}.{reach}.{variant}"
            _enable_caching(kernel)
            try:
                return compile_(signature)
            except (OSError, EOFError, pickle.UnpicklingError):  # A damaged file, or a full disk.
                _remove(kernel, keep=None)
                return compile_(signature)
            finally:
                if kernel.stats.cache_misses:
                    _remove(kernel, keep=reach)

    kernel.compile = load_or_compile


def _spelt(kind: Any) -> object:
    """Types in words. Their names leave out the order of a named tuple's fields."""
    inner = kind if isinstance(kind, tuple) else getattr(kind, "types", ())
    return str(kind), getattr(kind, "fields", None), [_spelt(one) for one in inner]


@cache
def _target() -> tuple[object, ...]:
    """The compiler and the processor, which may differ among nodes that share one install."""
    processor = binding.get_host_cpu_name()
    with suppress(RuntimeError):  # LLVM cannot list the features of every processor.
        processor += binding.get_host_cpu_features().flatten()
    asked = _settings.CPU_NAME, _settings.CPU_FEATURES, _settings.ENABLE_AVX, _settings.BOUNDSCHECK
    return sys.version, numba.__version__, processor, asked


def _enable_caching(kernel: Any) -> None:
    try:
        kernel.enable_caching()
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
        before, _settings.CACHE_DIR = _settings.CACHE_DIR, _private_folder()
        try:
            kernel.enable_caching()
        finally:
            _settings.CACHE_DIR = before


def _remove(kernel: Any, keep: str | None) -> None:
    """Delete a kernel's files for this Python, but for those of the code that `keep` stands for."""
    module = kernel.__module__.rpartition(".")[2]
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    for file in Path(kernel.stats.cache_path).glob(f"{module}.{kernel.__name__}.*.{python}*.nb?"):
        if keep is None or keep not in file.name:
            with suppress(OSError):
                file.unlink()


@cache
def _private_folder() -> str:
    """A temporary folder that only this user can write, since cached kernels are run as code."""
    folder = Path(tempfile.gettempdir(), f"retina-dask-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
        return str(folder)
    fresh = tempfile.mkdtemp(prefix="retina-dask-kernels-")
    atexit.register(shutil.rmtree, fresh, ignore_errors=True)
    return fresh
