"""The one decorator behind which every Numba loop sits."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

from retina_dask.compiled.cache import KernelFiles, private_folder

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise, without the assumption that NaN and infinity never occur.
_FAST_MATH = {"arcp", "afn", "contract", "nsz", "reassoc"}
_DEFAULTS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
}


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile a serial loop that releases the GIL and is cached on disk.

    `options` override those given to `numba.njit`, as in `@kernel(inline="always")`.
    """
    jit = numba.njit(**_DEFAULTS | options)

    def compile_lazily(loop: F) -> F:
        try:
            lazy: Any = jit(loop)
        except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
            numba.config.CACHE_DIR = private_folder()  # type: ignore[attr-defined]
            lazy = jit(loop)
        if cached := getattr(lazy, "_cache", None):
            name = f"{loop.__module__}.{loop.__name__}"
            cached._cache_file = KernelFiles(cached.cache_path, name)
        return cast(F, lazy)

    return compile_lazily if function is None else compile_lazily(function)
