"""Faults planted in every Python process of a run that has this folder on its PYTHONPATH.

A file whose name holds a fault's word meets that fault. PLANTED_DELAY slows every read, and
PLANTED_MARKS is a folder in which faults that happen once leave their mark.
"""

import ctypes
import errno
import os
import signal
import time
from pathlib import Path

from retina_dask.decoding import sources

_read_bytes = sources.read_bytes


def _first_time(url):
    try:
        Path(os.environ["PLANTED_MARKS"], Path(url).name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def read_bytes(url):
    name = Path(url).name
    time.sleep(float(os.environ.get("PLANTED_DELAY", 0)))
    if "crash" in name:
        ctypes.string_at(0)
    if "hang" in name:
        ctypes.PyDLL(None).sleep(3600)  # Holding the GIL, as a stuck decoder would.
    if "hog" in name:
        held = []
        while len(held) < 200:
            held.append(b"x" * 2**24)
            time.sleep(0.005)
    if "flaky" in name and _first_time(url):
        raise OSError(errno.EIO, "Input/output error")
    if "unlucky" in name and _first_time(url):
        os.kill(os.getppid(), signal.SIGKILL)  # The worker that this decoder serves.
    return _read_bytes(url)


sources.read_bytes = read_bytes
