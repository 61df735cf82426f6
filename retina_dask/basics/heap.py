"""How the command and its workers allocate memory. A user's own process is left as it is."""

import ctypes
import math
import os
import platform
import sys

from retina_dask.basics.errors import no_memory

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
# With less than this the libraries barely load, and some of them then hang or abort.
_LEAST_ADDRESS_SPACE = 1.4e9


def keep_heap() -> None:
    """Stop glibc returning each array to the system, which Dask's workers are set to do.

    Faulting those pages in again costs as much as the arithmetic on them.
    """
    _tell_glibc(_MMAP_THRESHOLD, 32 * 2**20)
    _tell_glibc(_TRIM_THRESHOLD, 128 * 2**20)


def address_space() -> float:
    """The bytes that `ulimit -v` allows."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def fit_address_space() -> None:
    """Under `ulimit -v`, stop glibc and Arrow reserving gigabytes, here and in child processes."""
    limit = address_space()
    if limit < _LEAST_ADDRESS_SPACE:
        raise no_memory(f"{limit / 1e9:.2g} GB of address space is too little, and 2 GB will do")
    if limit < math.inf:
        os.environ |= {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
        _tell_glibc(_ARENA_MAX, 1)


def _tell_glibc(setting: int, value: int) -> None:
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(setting, value)
