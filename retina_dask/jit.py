"""The one decorator behind which every Numba loop sits."""

import atexit
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise, without the assumption that NaN and infinity never occur.
_FAST_MATH = {"arcp", "afn", "contract", "nsz", "reassoc"}


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile a serial loop that releases the GIL and is cached on disk.

    `options` override those given to `numba.njit`, as in `@kernel(inline="always")`.
    """
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"} | options
    jit = numba.njit(cache=True, **options)

    def compile_lazily(loop: F) -> F:
        try:
            return cast(F, jit(loop))
        except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
            numba.config.CACHE_DIR = _private_cache()  # type: ignore[attr-defined]
            return cast(F, jit(loop))

    return compile_lazily if function is None else compile_lazily(function)


def _private_cache() -> str:
    """A temporary folder that only this user can write, since cached kernels are run as code."""
    folder = Path(tempfile.gettempdir(), f"retina-dask-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
        return str(folder)
    fresh = tempfile.mkdtemp(prefix="retina-dask-kernels-")
    atexit.register(shutil.rmtree, fresh, ignore_errors=True)
    return fresh
