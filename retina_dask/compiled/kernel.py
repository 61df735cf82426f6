"""The one decorator behind which every Numba loop sits."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

from retina_dask.compiled.cache import keep_on_disk

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise, without the assumption that NaN and infinity never occur.
_FAST_MATH = {"arcp", "afn", "contract", "nsz", "reassoc"}
_DEFAULTS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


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
        lazy = jit(loop)
        if lazy is not loop:  # It is, under NUMBA_DISABLE_JIT.
            keep_on_disk(lazy)
        return cast(F, lazy)

    return compile_lazily if function is None else compile_lazily(function)
