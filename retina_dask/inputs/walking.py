"""Finding the image files below a local or remote folder."""

import os
import re
import stat
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

import xxhash

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import escape, filesystem, is_url, local_path, parent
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
_DOCUMENT = re.compile(r".*\.(csv|html|json|log|md|parquet|pdf|txt|xlsx?|xml)", re.IGNORECASE)


# A file's bytes, and a stamp that changes whenever the file may have; None if it is out of reach.
State: TypeAlias = tuple[int | None, int | None]


class File(NamedTuple):
    """A file's path below its folder, and its `State`."""

    name: str
    size: int | None
    stamp: int | None


@dataclass
class Walk:
    """The files that are, or claim to be, images or zip archives; and how many others there are."""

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


def is_archive(name: str) -> bool:
    """Whether a file is named as a zip archive. Office documents are such archives too."""
    return name[-4:].lower() == ".zip"


def may_hold_image(path: str) -> bool:
    """Whether a local regular file is named or starts as an image, or cannot be looked at."""
    if image_stem(path) is not None or is_archive(path):
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            return format_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return True


def states(urls: Sequence[str | None]) -> list[State]:
    """The size and stamp of each file. Remote ones are looked up a folder at a time."""
    folders = defaultdict(list)
    for url in urls:
        if url and is_url(url):
            folders[parent(url)].append(url)
    remote: dict[str, State] = {}
    with ThreadPoolExecutor(16) as pool:
        for found in pool.map(_remote_states, folders.values()):
            remote |= found
    return [remote.get(url or "") or _local_state(local_path(url or "")) for url in urls]


def _local_state(path: str) -> State:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None, None
    return (None, None) if stat.S_ISDIR(found.st_mode) else _state_of(found)


def _state_of(found: os.stat_result) -> State:
    # Not the device, whose number differs from one node or boot to the next.
    facts = found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
    return found.st_size, _stamp(b"%d %d %d %d" % facts)


def _remote_states(urls: Sequence[str]) -> dict[str, State]:
    infos = {}
    with suppress(OSError):  # A store may let files be read and yet not be listed.
        fs, folder = filesystem(parent(urls[0]))
        fs.invalidate_cache(folder)
        if len(urls) > 2 and "::" not in urls[0]:
            infos = {info["name"]: info for info in fs.ls(folder, detail=True)}
    found = {}
    for url in urls:
        try:
            fs, path = filesystem(url)
            found[url] = _remote_state(infos.get(path) or fs.info(path))
        except OSError:
            found[url] = (None, None)
    return found


def _remote_state(info: Mapping[str, Any]) -> State:
    """Each store has its own word for a version of the content, or else for the time."""
    keys = ("ETag", "etag", "CRC", "mtime", "last_modified", "created")
    version = next((info[key] for key in keys if info.get(key)), "")
    if isinstance(version, datetime):
        version = version.timestamp()
    size = info.get("size") or 0
    return size, _stamp(f"{size} {version}".encode())


def _stamp(facts: bytes) -> int:
    return xxhash.xxh3_64_intdigest(facts) >> 1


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
            elif state and stat.S_ISREG(state.st_mode) and may_hold_image(entry.path):
                found.files.append(File(name, *_state_of(state)))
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
        file = File("/".join(parts), *_remote_state(info))
        if any(map(is_litter, parts)) or _DOCUMENT.fullmatch(path):
            found.skipped += 1
        elif image_stem(path) is not None or is_archive(path):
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
