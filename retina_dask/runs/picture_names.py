"""Where each exported picture goes: `DIR/<id>.png`, inside DIR and on no other picture's file."""

import hashlib
import os
import re
import tempfile
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from retina_dask.basics.files import PARTIAL

# File systems allow 255 bytes in a name and 1,024 or more in a path.
_LONGEST_NAME = 255
_LONGEST_PATH = 700
_KEPT_BYTES = 200


def picture_names(ids: Sequence[str], ignore_case: bool = False) -> list[str]:
    """A distinct relative file name for each id.

    That is `<id>.png`, unless the id would leave the folder, is too long, or needs a file or
    folder that an earlier id has. Such an id becomes a flat name ending in a hash of the id.
    """
    files: set[str] = set()
    folders: set[str] = set()

    def claim(name: str) -> bool:
        key = unicodedata.normalize("NFC", name).casefold() if ignore_case else name
        above = {str(parent) for parent in PurePosixPath(key).parents}
        if key in files or key in folders or not files.isdisjoint(above):
            return False
        files.add(key)
        folders.update(above)
        return True

    names = [name if _is_plain(name := f"{id_}.png") and claim(name) else "" for id_ in ids]
    for index, id_ in enumerate(ids):
        while not names[index]:
            id_ = _flatten(id_)
            names[index] = f"{id_}.png" if claim(f"{id_}.png") else ""
    return names


def ignores_case(folder: Path) -> bool:
    """Whether `A` and `a` name one file in `folder`, as they do on macOS and on most shares."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=PARTIAL) as probe:
        return (folder / Path(probe.name).name.upper()).exists()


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
