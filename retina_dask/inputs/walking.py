"""Finding the image files below a local or remote folder."""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import escape, filesystem, is_url, local_path
from retina_dask.decoding.formats import HEAD_BYTES, format_of, image_stem

# What operating systems, NAS boxes and tools leave behind, thumbnails and deleted files included.
_LITTER = re.compile(
    r"\._.*|\.DS_Store|(eh)?thumbs\.db|desktop\.ini|DICOMDIR|__MACOSX|\.AppleDouble|@eaDir"
    r"|\.@__thumb|\.thumbnails|\.Trash(es|-\d+)?|\$RECYCLE\.BIN|#recycle|\.snapshots?"
    r"|System Volume Information|lost\+found|\.git|\.ipynb_checkpoints",
    re.IGNORECASE | re.DOTALL,
)
_ZARR_MARKERS = {"zarr.json", ".zgroup", ".zarray"}
# Not worth a request each to a remote store.
_DOCUMENT = re.compile(r".*\.(csv|html|json|log|md|parquet|pdf|txt|xlsx?|xml|zip)", re.IGNORECASE)


# A file's bytes and its time in nanoseconds; both None if it cannot be reached.
State: TypeAlias = tuple[int | None, int | None]


class File(NamedTuple):
    """A file's path below its folder, and its `State`."""

    name: str
    size: int | None
    modified: int | None


@dataclass
class Walk:
    """The files that are, or claim to be, images; and how many others were passed over."""

    files: list[File] = field(default_factory=list)
    skipped: int = 0


def walk(folder: str, pattern: Sequence[str] = (), exclude: Sequence[str] = ()) -> Walk:
    """The images below `folder`, by name, that lie at or under a match of a glob's parts."""
    found = (_walk_remote if is_url(folder) else _walk_local)(folder, pattern, exclude)
    found.files.sort()
    return found


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is never a user's photograph."""
    return _LITTER.fullmatch(name) is not None


def may_be_image(path: str) -> bool:
    """Whether a local regular file is named as an image, starts as one, or cannot be looked at."""
    if image_stem(path) is not None:
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            return format_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return True


def local_state(path: str) -> State:
    """A file's size and time."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None, None
    return found.st_size, found.st_mtime_ns


def remote_state(info: Mapping[str, Any]) -> State:
    """The size and time in an fsspec listing. Each store has its own word for the time."""
    keys = ("mtime", "LastModified", "last_modified", "created")
    time = next((info[key] for key in keys if info.get(key)), 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time
    # Whole seconds for a date: S3 gives milliseconds in a listing but not for a single object.
    whole = int(seconds) if "LastModified" in info else seconds
    return info.get("size") or 0, int(whole * 1e9) if isinstance(whole, int | float) else 0


def _matches(pattern: Sequence[str], parts: Sequence[str], is_folder: bool = False) -> bool:
    """Whether a path lies at or under a match; or, for a folder, whether one could lie in it."""
    if not pattern or not parts:
        return not pattern or is_folder
    if pattern[0] == "**":
        return _matches(pattern[1:], parts, is_folder) or _matches(pattern, parts[1:], is_folder)
    return fnmatchcase(parts[0], pattern[0]) and _matches(pattern[1:], parts[1:], is_folder)


def _walk_local(folder: str, pattern: Sequence[str], exclude: Sequence[str]) -> Walk:
    root, found = local_path(folder), Walk()
    excluded = {os.path.realpath(local_path(path)) for path in exclude}
    # A link to a folder above the root is a loop too, by way of everything beside the root.
    visited = set(_ancestors(os.path.realpath(root)))
    pending = deque([("", root)])
    while pending:
        prefix, path = pending.popleft()
        real = os.path.realpath(path)
        if prefix and (real in excluded or real in visited):
            found.skipped += real not in excluded
            continue
        visited.add(real)
        try:
            with os.scandir(path) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise UsageError(f"cannot list {folder}: {error.strerror}") from error
            found.files.append(File(prefix[:-1], None, None))  # A row, so that it is seen to fail.
            continue
        if any(entry.name in _ZARR_MARKERS for entry in entries):
            continue
        for entry in entries:
            name, state = prefix + escape(entry.name), _stat(entry)
            is_folder = state is not None and stat.S_ISDIR(state.st_mode)
            if pattern and not _matches(pattern, name.split("/"), is_folder):
                continue
            if is_litter(entry.name):
                found.skipped += 1
            elif is_folder:
                # Links wait, so that a folder is met under its own name first.
                add: Callable[..., None] = (
                    pending.append if entry.is_symlink() else pending.appendleft
                )
                add((name + "/", entry.path))
            elif state and stat.S_ISREG(state.st_mode) and may_be_image(entry.path):
                found.files.append(File(name, state.st_size, state.st_mtime_ns))
            elif not state and (image_stem(name) is not None or not entry.is_symlink()):
                found.files.append(File(name, None, None))
            else:
                found.skipped += 1
    return found


def _stat(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat()
    except OSError:
        return None


def _ancestors(path: str) -> Iterator[str]:
    while path != os.path.dirname(path):
        path = os.path.dirname(path)
        yield path


def _walk_remote(folder: str, pattern: Sequence[str], exclude: Sequence[str]) -> Walk:
    fs, root = filesystem(folder)
    fs.invalidate_cache()
    ends_in_files = pattern and "**" not in pattern and image_stem(pattern[-1]) is not None
    depth = len(pattern) if ends_in_files else None
    listed = fs.find(root, maxdepth=depth, detail=True)
    start = root.rstrip("/") + "/" if root else ""
    stores = (
        *(p.rpartition("/")[0] + "/" for p in listed if p.rpartition("/")[2] in _ZARR_MARKERS),
        *(filesystem(url)[1] + "/" for url in exclude if url.startswith(folder + "/")),
    )
    found, unknown = Walk(), {}
    for path, info in listed.items():
        parts = path.removeprefix(start).split("/")
        if not parts[-1] or path.startswith(stores) or not _matches(pattern, parts):
            continue
        file = File("/".join(parts), *remote_state(info))
        if any(map(is_litter, parts)) or _DOCUMENT.fullmatch(path):
            found.skipped += 1
        elif image_stem(path) is not None:
            found.files.append(file)
        elif file.size:
            unknown[path] = file
        else:
            found.skipped += 1
    heads = fs.cat_ranges(list(unknown), 0, HEAD_BYTES, on_error="return") if unknown else []
    for file, head in zip(unknown.values(), heads, strict=True):
        if isinstance(head, Exception) or format_of(head):
            found.files.append(file)
        else:
            found.skipped += 1
    return found
