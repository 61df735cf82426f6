"""From the INPUTs of a command to a table with one row for each image."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Mask
from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import absolute, escape, filesystem, is_url, join, local_path, parent
from retina_dask.inputs.datasets import pair_files
from retina_dask.inputs.manifest import COMPANIONS, SCHEMA, read_manifest, repeated
from retina_dask.inputs.walking import is_litter, local_state, may_be_image, remote_state, walk

_MANIFEST = re.compile(r"\.(csv|tsv|tab|parquet|pq)\Z", re.IGNORECASE)
_WORKBOOK = re.compile(r"\.(xlsx?|xlsm|ods|numbers)\Z", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Listing:
    """`table` has `manifest.SCHEMA` and then any columns of a manifest's own.

    `skipped` counts the files that are not images, and `unpaired` names those of a data set that
    lack their partner. `has_ids` says that a manifest chose the ids, so they must not be changed.
    """

    table: pa.Table
    skipped: int = 0
    unpaired: tuple[str, ...] = ()
    has_ids: bool = False


def list_inputs(
    inputs: Sequence[str], *, exclude: Sequence[str] = (), masks: bool = False
) -> Listing:
    """List files, folders, globs and manifests, leaving out the folders in `exclude`.

    A data set's folder gives its photographs or, with `masks`, its first observer's labels.
    """
    alone, exclude = len(inputs) == 1, [absolute(path) for path in exclude]
    urls = dict.fromkeys(_location(given) for given in inputs)
    parts = []
    try:
        for kind, group in groupby(urls, lambda url: _kind(url, alone)):
            if kind == "file":
                parts.append(_list_files(list(group), alone))
            elif kind == "manifest":
                parts += [
                    Listing(table, has_ids=named) for table, named in map(read_manifest, group)
                ]
            else:
                parts += [_list_folder(url, exclude, masks) for url in group]
    except UsageError:
        raise
    except Exception as error:
        if not any(map(is_url, urls)):
            raise
        # Each remote store's client has errors of its own, for a lost connection or a missing key.
        raise UsageError(f"cannot list {', '.join(filter(is_url, urls))[:200]}: {error}") from error
    skipped = sum(part.skipped for part in parts)
    if not any(len(part.table) for part in parts):
        others = f" ({skipped} other files were skipped)" if skipped else ""
        raise UsageError(
            f"no images in {', '.join(list(urls)[:3])}{others}; "
            "name photographs, a folder of them or a manifest"
        )
    unpaired = tuple(name for part in parts for name in part.unpaired)
    return Listing(parts[0].table if alone else _merge(parts), skipped, unpaired)


def list_labelled(dataset: str) -> Listing:
    """The photographs of a DATASET that have a label. The rest are named in `unpaired`."""
    listing = list_inputs([dataset])
    table, labelled = listing.table, listing.table["label"].is_valid()
    if not pc.any(labelled).as_py():
        raise UsageError(
            f"no vessel labels in {dataset}; give a manifest with a `label` column, or a folder "
            "laid out as DRIVE, STARE, CHASE_DB1 or HRF with its labels"
        )
    left = table["path"].filter(pc.invert(labelled)).to_pylist()
    return replace(listing, table=table.filter(labelled), unpaired=(*left, *listing.unpaired))


def _location(given: str) -> str:
    if not given:
        raise UsageError("an input is an empty name; give a photograph, a folder or a manifest")
    return escape(os.path.abspath(given)) if os.path.lexists(given) else absolute(given)


def _kind(url: str, alone: bool) -> str:
    """What exists is taken literally, whatever signs its name holds."""
    found = _lookup(url)
    if found is None:
        if _WILDCARD.search(url):
            return "folder"  # A glob is a folder with a pattern.
        raise UsageError(f"{url} does not exist; check the path")
    if found == "directory":
        return "folder"
    if alone and _WORKBOOK.search(url):
        raise UsageError(f"{url} is a workbook; save its sheet as CSV UTF-8 and give that")
    is_table = _MANIFEST.search(url) or (alone and url.lower().endswith(".txt"))
    return "manifest" if is_table and found == "file" else "file"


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


def _list_files(urls: list[str], alone: bool) -> Listing:
    """Files given by name. Several are usually a shell's `*`, which brings other things along."""
    rows = []
    for url in urls:
        fs, path = filesystem(url) if is_url(url) else (None, local_path(url))
        name = path.rpartition("/")[2]
        is_other = not fs and not alone and os.path.isfile(path) and not may_be_image(path)
        if not (is_other or (is_litter(name) and not alone)):
            size, modified = remote_state(fs.info(path)) if fs else local_state(path)
            rows.append(
                {"id": escape(name), "path": url, "file_size": size, "file_modified": modified}
            )
    return Listing(pa.Table.from_pylist(rows, SCHEMA), len(urls) - len(rows))


def _split_glob(url: str) -> tuple[str, list[str]]:
    """The folder from which a glob starts, and its parts below that folder."""
    pattern: list[str] = []
    while _WILDCARD.search(url) and _lookup(url) != "directory" and parent(url) != url:
        path = url.partition("://")[2].partition("::")[0] if is_url(url) else url
        pattern.insert(0, path.rpartition("/")[2])
        url = parent(url)
    return url, pattern


def _list_folder(url: str, exclude: Sequence[str], masks: bool) -> Listing:
    folder, pattern = _split_glob(url)
    found = walk(folder, pattern, exclude)
    if pattern and not found.files:
        raise UsageError(f"no images match {url}; check the pattern")
    files = {file.name: file for file in found.files}
    pairing = pair_files(list(files))
    names, companions, skipped = pairing.photographs, pairing.companions, found.skipped
    if masks and companions:
        labelled = [roles for roles in companions.values() if "label" in roles]
        names = [name for name in names if name not in companions]
        companions = {roles["label"]: {"fov": roles.get("fov", "")} for roles in labelled}
        names = sorted([*names, *companions])
        skipped += len(pairing.companions)
    columns = [
        names,
        [join(folder, name) for name in names],
        *(
            [
                join(folder, own) if (own := companions.get(name, {}).get(role)) else None
                for name in names
            ]
            for role in COMPANIONS
        ),
        [files[name].size for name in names],
        [files[name].modified for name in names],
    ]
    unpaired = tuple(join(folder, name) for name in pairing.unpaired)
    return Listing(pa.table(columns, schema=SCHEMA), skipped, unpaired)


def _merge(parts: list[Listing]) -> pa.Table:
    """One table in which no file is listed by two inputs and no id is used twice."""
    # A file that is also in a manifest keeps the manifest's row, which says more.
    parts = sorted(parts, key=lambda part: (not part.has_ids, -_filled_columns(part.table)))
    try:
        table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    except pa.ArrowException as error:
        raise UsageError(f"the manifests disagree on a column's type: {error}") from error
    named = np.repeat([part.has_ids for part in parts], [len(part.table) for part in parts])
    files = _real_paths(table["path"])
    first = pc.index_in(files, files).to_numpy()
    # A manifest may list one file under several ids.
    renamed = named & pc.not_equal(table["id"], table["id"].take(first)).to_numpy()
    keep = (first == np.arange(len(table))) | renamed
    table = table.filter(keep)
    return table.set_column(0, "id", _distinct_ids(table, named[keep]))


def _filled_columns(table: pa.Table) -> int:
    return sum(column.null_count < len(table) for column in table.columns)


def _real_paths(paths: pa.ChunkedArray) -> pa.ChunkedArray:
    """Paths with linked folders resolved. Links to one file stay apart, as they do in a folder."""
    real = cache(
        lambda folder: folder if is_url(folder) else escape(os.path.realpath(local_path(folder)))
    )
    split = ((path.rpartition("/") for path in chunk.to_pylist()) for chunk in paths.chunks)
    return pa.chunked_array(
        [[f"{real(folder)}/{name}" for folder, _, name in chunk] for chunk in split], pa.string()
    )


def _distinct_ids(table: pa.Table, named: Mask) -> pa.ChunkedArray:
    """Lengthen the ids that collide, a folder at a time, until they differ."""
    if not len(repeated(table["id"])):
        return table["id"]
    ids, paths = table["id"].to_pylist(), table["path"].to_pylist()
    while True:
        counts, before = Counter(ids), list(ids)
        clashing = [row for row, name in enumerate(ids) if counts[name] > 1]
        if not clashing:
            return pa.chunked_array([ids], pa.string())
        for row in clashing:
            if not named[row]:
                ids[row] = "/".join(paths[row].split("/")[-ids[row].count("/") - 2 :])
        if ids == before:
            name = ids[clashing[0]]
            files = " and ".join(paths[row] for row in clashing if ids[row] == name)
            raise UsageError(f"duplicate id {name!r} for {files}; give each its own `id`")
