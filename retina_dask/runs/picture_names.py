"""Where each exported picture goes: `DIR/<id>.png`, inside DIR and on no other picture's file."""

import hashlib
import os
import re
import tempfile
import unicodedata
from collections.abc import Collection, Sequence
from itertools import accumulate, islice
from pathlib import Path

from retina_dask.basics.files import PARTIAL

# File systems allow 255 bytes in a name and 1,024 or more in a path.
_LONGEST_NAME = 255
_LONGEST_PATH = 700
_KEPT_BYTES = 200
_FLAT = re.compile(r"~[0-9a-f]{12}\.png$")


def names_in(folder: Path, ids: Sequence[str]) -> list[str]:
    """The name in `folder` of each id's picture. `ids` are all of a store's, in its order."""
    present = os.listdir(folder) if folder.is_dir() else []
    return picture_names(ids, _ignores_case(folder), set(filter(_FLAT.search, present)))


def picture_names(
    ids: Sequence[str], ignore_case: bool = False, flat: Collection[str] = ()
) -> list[str]:
    """A distinct relative file name for each id.

    That is `<id>.png`, unless the id would leave the folder, is too long, or needs a file or
    folder that an earlier id has. Such an id becomes a flat name ending in a hash of the id. It
    keeps one that is among the `flat` names already given out, even once the earlier id has gone.
    """
    files: set[str] = set()
    folders: set[str] = set()

    def claimed(name: str) -> str:
        key = unicodedata.normalize("NFC", name).casefold() if ignore_case else name
        above = list(accumulate(key.split("/")[:-1], "{}/{}".format))
        if key in files or key in folders or not files.isdisjoint(above):
            return ""
        files.add(key)
        folders.update(above)
        return name

    names = [claimed(name) if flat and (name := f"{_flatten(i)}.png") in flat else "" for i in ids]
    for index, id_ in enumerate(ids):
        if not names[index] and _is_plain(name := f"{id_}.png"):
            names[index] = claimed(name)
    for index, id_ in enumerate(ids):
        while not names[index]:
            id_ = _flatten(id_)
            names[index] = claimed(f"{id_}.png")
    return names


def _ignores_case(folder: Path) -> bool:
    """Whether `A` and `a` name one file in `folder`, as they do on macOS and on most shares."""
    try:
        with tempfile.NamedTemporaryFile(dir=folder, suffix=PARTIAL) as probe:
            return (folder / Path(probe.name).name.upper()).exists()
    except OSError:  # It is only being read, so ask about a file that it has.
        return any(one.with_suffix(".PNG").exists() for one in islice(folder.rglob("*.png"), 1))


def _is_plain(name: str) -> bool:
    parts = os.fsencode(name).split(b"/")
    return (
        "\0" not in name
        and sum(map(len, parts)) + len(parts) <= _LONGEST_PATH
        and all(part not in (b"", b".", b"..") and len(part) <= _LONGEST_NAME for part in parts)
    )


def _flatten(id_: str) -> str:
    tail = re.sub(r"[/\0]", "_", id_).encode()[-_KEPT_BYTES:].decode(errors="ignore")
    return f"{tail.lstrip('._')}~{hashlib.sha256(id_.encode()).hexdigest()[:12]}"
