"""Files that nothing could make again are sealed with a checksum, and kept twice."""

import xxhash

from retina_dask.basics.errors import DamageError
from retina_dask.basics.files import read_if_there, write_whole

SPARE = ".spare"
_MARK, _BLANK = b"retina-dask-xxh3:", b"0" * 16
# Content must hold this, once, where its format allows text.
SEAL = _MARK + _BLANK


def write_both(url: str, data: bytes) -> None:
    """The spare goes first, so that it is never the older of the two."""
    sealed = _sealed(data)
    write_whole(url + SPARE, sealed)
    write_whole(url, sealed)


def read_either(url: str) -> bytes | None:
    """A sound copy, or None if neither exists."""
    found = False
    for copy in (url, url + SPARE):
        if (data := read_if_there(copy)) is not None:
            found = True
            if _is_sound(data):
                return data
    if found:
        raise DamageError(url)
    return None


def unsound_copies(url: str) -> list[str]:
    """Which of the two are missing or do not match their seal."""
    return [copy for copy in (url, url + SPARE) if not _is_sound(read_if_there(copy) or b"")]


def _is_sound(data: bytes) -> bool:
    start = data.rfind(_MARK) + len(_MARK)
    return start >= len(_MARK) and data.startswith(_digest(data, start), start)


def _sealed(data: bytes) -> bytes:
    start = data.rindex(_MARK) + len(_MARK)
    return data[:start] + _digest(data, start) + data[start + len(_BLANK) :]


def _digest(data: bytes, start: int) -> bytes:
    """Of `data` with a blank at `start`, and with no copy made: a table's block is megabytes."""
    digest, view = xxhash.xxh3_64(), memoryview(data)
    for part in (view[:start], _BLANK, view[start + len(_BLANK) :]):
        digest.update(part)
    return digest.hexdigest().encode()
