"""The inputs that are no manifests: files, folders, globs and zip archives."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import pyarrow as pa

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import read_whole
from retina_dask.basics.urls import (
    as_path,
    filesystem,
    inside_archive,
    is_url,
    join,
    local_path,
    parent,
    real,
)
from retina_dask.inputs.columns import ROLES, listed_table
from retina_dask.inputs.datasets import pair_files
from retina_dask.inputs.exports import exported
from retina_dask.inputs.walking import is_archive, is_litter, may_hold_image, states, walk

_MANIFEST = re.compile(r"\.(csv|tsv|tab|parquet|pq|xls[xmb]?|ods)\Z", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


class Found(NamedTuple):
    """A table of `LISTED`, how many files were passed over, and the labels of no photograph."""

    table: pa.Table
    skipped: int
    unpaired: tuple[str, ...]


class _Image(NamedTuple):
    id: str
    origin: str
    path: str
    file_size: int | None
    file_stamp: int | None


def is_manifest(url: str, alone: bool) -> bool:
    """Whether an input is a table. Among several, a `.txt` is more likely somebody's notes."""
    is_table = _MANIFEST.search(as_path(url)) or (alone and url.lower().endswith(".txt"))
    return bool(is_table) and _lookup(url) == "file"


def list_folders(urls: Sequence[str], exclude: Sequence[str], masks: bool, alone: bool) -> Found:
    """The images of some inputs. Those of a data set are its photographs or, with `masks`, labels.

    Files are paired across inputs, since a shell's `*` takes a data set's folder apart.
    """
    found: list[_Image] = []
    skipped = 0
    for are_folders, group in groupby(urls, _is_folder):
        parts = map(partial(_list_folder, exclude=exclude), group)
        for files, others in parts if are_folders else [_list_files(list(group), alone)]:
            found += files
            skipped += others
    images: dict[str, _Image] = {}
    for file in found:
        images.setdefault(as_path(file.path), file)
    for archive in [images.pop(key) for key in list(images) if is_archive(key)]:
        members, others = _list_archive(archive, images, alone and archive.path == urls[0])
        images |= {as_path(member.path): member for member in members}
        skipped += others
    for url in exported([file.path for file in images.values()], masks):
        del images[as_path(url)]
        skipped += 1
    pairing = pair_files(list(images))
    paths, companions = pairing.photographs, pairing.companions
    if masks and companions:
        labels = {roles["label"]: roles for roles in companions.values() if "label" in roles}
        paths = [p for p in images if p in labels] + [p for p in paths if p not in companions]
        skipped += len(companions)
        companions = {path: {"fov": roles.get("fov", "")} for path, roles in labels.items()}
    columns = {name: [images[path][n] for path in paths] for n, name in enumerate(_Image._fields)}
    for role in ROLES if companions else ():
        partners = [images.get(companions.get(path, {}).get(role, "")) for path in paths]
        columns[f"{role}_path"] = [file and file.path for file in partners]
        columns[f"{role}_stamp"] = [file and file.file_stamp for file in partners]
    table = listed_table(columns, named=False, in_manifest=False)
    return Found(table, skipped, tuple(pairing.unpaired))


def _is_folder(url: str) -> bool:
    """A glob is a folder with a pattern. What exists is taken literally, whatever its signs."""
    found = _lookup(url)
    if found is None and not _WILDCARD.search(url):
        raise UsageError(f"{url} does not exist; check the path")
    return found in (None, "directory")


def _lookup(url: str) -> str | None:
    """Whether this is a "directory", a regular "file", something "other", or None."""
    if not is_url(url):
        path = local_path(url)
        if os.path.isfile(path):
            return "file"
        return "directory" if os.path.isdir(path) else "other" if os.path.lexists(path) else None
    fs, path = filesystem(url)
    fs.invalidate_cache()
    try:
        return str(fs.info(path)["type"])
    except FileNotFoundError:
        return None


def _list_files(urls: list[str], alone: bool) -> tuple[Iterator[_Image], int]:
    """Files given by name. Several are usually a shell's `*`, which brings other things along."""
    kept = [url for url in urls if alone or not _came_along(url)]
    images = (
        _Image(_name(url), real(url), url, *state)
        for url, state in zip(kept, states(kept), strict=True)
    )
    return images, len(urls) - len(kept)


def _came_along(url: str) -> bool:
    path = local_path(url)
    is_other = not is_url(url) and os.path.isfile(path) and not may_hold_image(path)
    return is_other or is_litter(_name(url))


def _name(url: str) -> str:
    return as_path(url).rpartition("/")[2]


def _list_folder(url: str, exclude: Sequence[str]) -> tuple[Iterator[_Image], int]:
    folder = url
    pattern: list[str] = []
    while _WILDCARD.search(folder) and _lookup(folder) != "directory" and parent(folder) != folder:
        pattern.insert(0, _name(folder))
        folder = parent(folder)
    found = walk(folder, pattern, exclude)
    if pattern and not found.files:
        raise UsageError(f"no images match {url}; check the pattern")
    origin = real(url)
    images = (_Image(name, origin, join(folder, name), *state) for name, *state in found.files)
    return images, found.skipped


def _list_archive(
    archive: _Image, loose: Mapping[str, _Image], alone: bool
) -> tuple[list[_Image], int]:
    """The images in a zip archive, but for those that have been unpacked beside it."""
    root = inside_archive(archive.path)
    try:
        found = walk(root)
    except OSError as error:
        if alone:
            raise UsageError(f"cannot list {archive.path}: {error}; unpack it first") from error
        return [archive], 0  # A row, so that it is seen to fail.
    files = [file for file in found.files if not is_archive(file.name)]
    for folder in (archive.path[:-4], archive.path.rpartition("/")[0]):
        twins = {
            file.name: twin.path
            for file in files
            if (twin := loose.get(f"{folder}/{file.name}")) and twin.file_size == file.size
        }
        # Uncompressed photographs of different people agree in size, and often in name.
        for name, twin_path in islice(twins.items(), 1):
            if zlib.crc32(read_whole(twin_path)) == filesystem(root)[0].info(name)["CRC"]:
                files = [file for file in files if file.name not in twins]
    above = "" if alone else f"{archive.id}/"
    members = [
        _Image(above + name, archive.origin, join(root, name), *state) for name, *state in files
    ]
    return members, found.skipped + len(found.files) - len(files)
