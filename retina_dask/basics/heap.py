"""Keeping freed image buffers for the next image."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_heap() -> None:
    """Stop glibc returning each array to the system, which Dask's workers are set to do.

    Faulting those pages in again costs as much as the arithmetic on them. Call it only in the
    command and in workers, never in a user's own process.
    """
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 128 * 2**20)
