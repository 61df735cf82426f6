"""Ids that are distinct, and that a person can match to the photograph."""

import posixpath
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import IN_ARCHIVE, as_path

_ROOT = r"^([\w+.-]+:)?/+"


def repeated(values: pa.ChunkedArray) -> pa.Array:
    """The values that occur more than once. Sorting takes far less memory than hashing."""
    ordered = values.take(pc.sort_indices(values))
    return pc.unique(ordered[1:].filter(pc.equal(ordered[1:], ordered[:-1])))


def ids_below(paths: pa.ChunkedArray, folder: str) -> pa.ChunkedArray:
    """Each path below `folder`. Those that lie elsewhere start below the folder that they share."""
    if pc.any(pc.starts_with(paths, "zip://")).as_py():
        paths = pc.replace_substring_regex(paths, IN_ARCHIVE, r"\2\3/\1")
    below = as_path(folder).rstrip("/") + "/"
    outside = (chunk.filter(pc.invert(pc.starts_with(chunk, below))) for chunk in paths.chunks)
    ends = [end for chunk in outside for end in pc.min_max(chunk).as_py().values() if end]
    shared = posixpath.commonprefix(ends).rpartition("/")[0]

    def shortened(chunk: pa.Array) -> pa.Array:
        inside = pc.starts_with(chunk, below)
        elsewhere = pc.utf8_slice_codeunits(chunk, len(shared))
        elsewhere = pc.replace_substring_regex(elsewhere, _ROOT, "", max_replacements=1)
        return pc.if_else(inside, pc.utf8_slice_codeunits(chunk, len(below)), elsewhere)

    return pa.chunked_array(map(shortened, paths.chunks), pa.string())


def distinct_ids(table: pa.Table) -> pa.ChunkedArray:
    """Lengthen the ids that collide, a folder at a time, until they differ."""
    if not len(repeated(table["id"])):
        return table["id"]
    ids, paths, named = (table[name].to_pylist() for name in ("id", "path", "named"))
    while True:
        counts, before = Counter(ids), list(ids)
        clashing = [row for row, name in enumerate(ids) if counts[name] > 1]
        if not clashing:
            return pa.chunked_array([ids], pa.string())
        for row in clashing:
            if not named[row]:
                parts = as_path(paths[row]).split("/")
                ids[row] = "/".join(filter(None, parts[-ids[row].count("/") - 2 :]))
        if ids == before:
            name = ids[clashing[0]]
            files = " and ".join(paths[row] for row in clashing if ids[row] == name)
            raise UsageError(f"duplicate id {name!r} for {files}; give each its own `id`")
