"""A ledger of what was exported, so that a removal can say where else its rows are.

An entry holds a path, a time and row numbers: no id, and no selection, which might name someone.
"""

import glob
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import Unavailable
from retina_dask.basics.files import Location, list_files, read_if_there, remove_file, write_whole
from retina_dask.basics.urls import escape, local_path
from retina_dask.store.info import STORE_FORMAT
from retina_dask.store.reader import Store

# Stands for a word that was taken out of a path. No path can hold it.
_FORGOTTEN = "\0"


class Exported(NamedTuple):
    """A file or folder, what kind of export it is, and when it was last written."""

    path: str
    kind: str
    written: str


class _Entry(msgspec.Struct):
    """`rows` is a compressed bitmap of row numbers."""

    path: str
    kind: str
    written: str
    rows: bytes

    @property
    def numbers(self) -> Array:
        return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(self.rows), np.uint8)))


def note_export(
    store: Store, path: Location, kind: str, rows: Iterable[int] | Array, adding: bool = False
) -> None:
    """Record that `path` holds these rows, `adding` to those it held.

    A store that cannot be written to keeps no ledger, nor does one of an earlier format: only a
    run may change that.
    """
    if store.info.format_version < STORE_FORMAT:
        return
    numbers = np.asarray(rows if isinstance(rows, np.ndarray) else list(rows), np.int64)
    place = escape(os.fspath(path))
    url = _entry_url(store, place)
    with suppress(OSError, Unavailable):
        if adding and (before := _read(url)):
            numbers = np.concatenate([numbers, before.numbers])
        if not len(numbers):
            remove_file(url)
            return
        bitmap = zlib.compress(np.packbits(np.bincount(numbers) > 0).tobytes())
        now = datetime.now(UTC).isoformat(timespec="seconds")
        write_whole(url, msgspec.json.encode(_Entry(place, kind, now, bitmap)))


def exports_holding(store: Store, row_numbers: Iterable[int]) -> list[Exported]:
    """The earlier exports that hold any of these rows and still exist, as this machine sees."""
    wanted = np.fromiter(row_numbers, np.int64)
    found = {
        Exported(escape(path), entry.kind, entry.written)
        for _, entry in _entries(store)
        if np.isin(wanted, entry.numbers).any()
        for path in glob.glob(glob.escape(local_path(entry.path)).replace(_FORGOTTEN, "*"))
    }
    return sorted(found)


def forget(store: Store, words: Iterable[str]) -> None:
    """Take removed names out of the ledger's paths, such as `exports/P0042.csv`.

    The entry stays, with a wildcard in the name's place, for the other people in that export.
    """
    patterns = [_whole_word(word) for word in sorted(set(filter(None, words)), key=len)[::-1]]
    for url, entry in _entries(store) if patterns else ():
        place = re.sub("|".join(patterns), _FORGOTTEN, entry.path, flags=re.IGNORECASE)
        if place != entry.path:
            note_export(store, place, entry.kind, entry.numbers, adding=True)
            remove_file(url)


def _whole_word(word: str) -> str:
    """`12` is in `p12.csv` but not in `2012.csv`."""
    before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (word[0], word[-1]))
    return f"(?<!{before}){re.escape(word)}(?!{after})"


def _folder(store: Store) -> str:
    return f"{store.table.url}/exports"


def _entry_url(store: Store, place: str) -> str:
    return f"{_folder(store)}/{xxhash.xxh3_64_hexdigest(place.encode())}.json"


def _entries(store: Store) -> Iterator[tuple[str, _Entry]]:
    for name in list_files(_folder(store)):
        if entry := _read(url := f"{_folder(store)}/{name}"):
            yield url, entry


def _read(url: str) -> _Entry | None:
    """A damaged entry counts as none: the ledger must never stand in the way of a removal."""
    with suppress(ValueError, msgspec.DecodeError, zlib.error):
        entry = msgspec.json.decode(read_if_there(url) or b"", type=_Entry)
        zlib.decompress(entry.rows)
        return entry
    return None
