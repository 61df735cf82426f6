"""From the INPUTs of a command to a table with one row for each image."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import absolute, escape, is_url, real, without_dots
from retina_dask.inputs.columns import SCHEMA, with_values
from retina_dask.inputs.folders import is_manifest, list_folders
from retina_dask.inputs.ids import distinct_ids
from retina_dask.inputs.manifest import read_manifest
from retina_dask.inputs.names import name_pattern, read_names
from retina_dask.inputs.sheets import MissingHeading, Tabular
from retina_dask.inputs.walking import states

_OWN = "own:"


@dataclass(frozen=True)
class Listing:
    """`table` has `columns.LISTED`, and `own` the other columns of the manifests, row for row.

    `skipped` counts the files that are not images, `unpaired` names those that lack their partner,
    and `unmatched` counts the names that the pattern for names does not fit.
    """

    table: pa.Table
    own: pa.Table
    skipped: int = 0
    unpaired: tuple[str, ...] = ()
    unmatched: int = 0

    def only(self, wanted: pa.ChunkedArray) -> "Listing":
        """The rows that are `wanted`. The others are named in `unpaired`."""
        left = self.table["path"].filter(pc.invert(wanted)).to_pylist()
        table, own = self.table.filter(wanted), self.own.filter(wanted)
        return replace(self, table=table, own=own, unpaired=(*left, *self.unpaired))


def list_inputs(
    inputs: Sequence[Tabular],
    *,
    exclude: Sequence[str] = (),
    masks: bool = False,
    names: str | None = None,
) -> Listing:
    """List files, folders, globs and manifests, leaving out the folders in `exclude`.

    With `masks`, `path` is the vessel label of a data set or a manifest that has them, and not the
    photograph. `names` is `ukb`, `eyepacs` or a regular expression.
    """
    pattern = None if names is None else name_pattern(names)
    urls = list(dict.fromkeys(_location(i) for i in inputs if isinstance(i, str | os.PathLike)))
    frames = [one for one in inputs if not isinstance(one, str | os.PathLike)]
    try:
        tables = dict.fromkeys(url for url in urls if is_manifest(url, len(inputs) == 1))
        others = [url for url in urls if url not in tables]
        manifests = [_manifest(one, bool(others)) for one in (*tables, *frames)]
        found = list_folders(others, list(map(absolute, exclude)), masks, len(inputs) == 1)
    except (UsageError, MemoryError):
        raise
    except Exception as error:
        if not any(map(is_url, urls)):
            raise
        # Each remote store's client has errors of its own, for a lost connection or a missing key.
        raise UsageError(f"cannot list {', '.join(filter(is_url, urls))[:200]}: {error}") from error
    parts = [part for part in (*manifests, found.table) if part is not None and len(part)]
    skipped = found.skipped + sum(part is None for part in manifests)
    if not parts:
        rest = f" ({skipped} files are of other kinds, or are exports)" if skipped else ""
        raise UsageError(
            f"no images in {', '.join(urls[:3])}{rest}; "
            "name photographs, a folder of them or a manifest"
        )
    table, unmatched = parts[0] if len(inputs) == 1 else _merge(parts), 0
    if pattern:
        told, unmatched = read_names(table["path"], pattern)
        table = with_values(table, **told)
    own = table.drop_columns(SCHEMA.names)
    own = own.rename_columns([name.removeprefix(_OWN) for name in own.column_names])
    listing = Listing(table.select(SCHEMA.names), own, skipped, found.unpaired, unmatched)
    return _labels_to_measure(listing) if masks else listing


def list_labelled(dataset: Tabular, truths: Sequence[str] = ("label_path",)) -> Listing:
    """The photographs of a DATASET that have any of the columns `truths`.

    A picture of arteries and veins is the vessel label too, where there is no other.
    """
    listing = list_inputs([dataset])
    label = pc.coalesce(listing.table["label_path"], listing.table["artery_vein_path"])
    listing = replace(listing, table=with_values(listing.table, label_path=label))
    labelled = reduce(pc.or_, (listing.table[name].is_valid() for name in truths))
    if not pc.any(labelled).as_py():
        name = dataset if isinstance(dataset, str | os.PathLike) else "the DataFrame"
        raise UsageError(
            f"no vessel labels in {name}; give a manifest with a `label` column of files, or a "
            "folder laid out as DRIVE, STARE, CHASE_DB1 or HRF with its labels"
        )
    return listing.only(labelled)


def _location(given: str | os.PathLike[str]) -> str:
    if not (given := os.fspath(given)):
        raise UsageError("an input is an empty name; give a photograph, a folder or a manifest")
    return without_dots(escape(given)) if os.path.lexists(given) else absolute(given)


def _manifest(source: Tabular, among_files: bool) -> pa.Table | None:
    """A manifest's listed and own columns side by side; None for a table that is no manifest."""
    try:
        table, own = read_manifest(source)
    except MissingHeading:
        if among_files:  # A shell's `*` brings other tables along.
            return None
        raise
    for name in own.column_names:
        table = table.append_column(_OWN + name, own[name])
    return table


def _labels_to_measure(listing: Listing) -> Listing:
    """In a manifest that has vessel labels, `path` is the photograph, which is no mask."""
    table = listing.table
    has_kinds = table["artery_vein_path"].is_valid()
    path, stamp = (
        pc.if_else(has_kinds, table[f"artery_vein_{part}"], table[f"label_{part}"])
        for part in ("path", "stamp")
    )
    if not pc.any(labelled := path.is_valid()).as_py():
        return listing
    has_labels = pc.is_in(table["origin"], pc.unique(table["origin"].filter(labelled)))
    sizes = pa.array([size for size, _ in states(path.to_pylist())], pa.int64())
    swapped = {"path": path, "file_size": sizes, "file_stamp": stamp}
    columns = {name: pc.if_else(labelled, new, table[name]) for name, new in swapped.items()}
    listing = replace(listing, table=with_values(table, **columns))
    listing = listing.only(pc.or_(labelled, pc.invert(has_labels)))
    return replace(listing, skipped=listing.skipped + len(table) - len(listing.table))


def _merge(parts: list[pa.Table]) -> pa.Table:
    """One table in which no file is listed by two inputs and no id is used twice."""
    # A file that is also in a manifest keeps the manifest's row, which says more.
    parts = sorted(parts, key=lambda part: (not pc.any(part["named"]).as_py(), _brevity(part)))
    table = pa.concat_tables(_agreeing(parts), promote_options="permissive")
    files = _real_paths(table["path"])
    first = pc.index_in(files, files).to_numpy()
    # A manifest may list one file under several ids, and several rows without a file.
    renamed = pc.and_(table["named"], pc.not_equal(table["id"], table["id"].take(first)))
    keep = pc.or_(pc.or_(renamed, pc.equal(table["path"], "")), first == np.arange(len(table)))
    table = table.filter(keep)
    return with_values(table, id=distinct_ids(table))


def _brevity(part: pa.Table) -> tuple[bool, int]:
    empty = sum(column.null_count == len(part) for column in part.columns)
    return not part["in_manifest"][0].as_py(), empty - part.num_columns


def _agreeing(parts: list[pa.Table]) -> list[pa.Table]:
    """A column that holds numbers in one manifest and words in another becomes text."""
    schemas = defaultdict(list)
    for field in (field for part in parts for field in part.schema):
        schemas[field.name].append(pa.schema([field]))
    for name, kinds in schemas.items():
        with suppress(pa.ArrowTypeError):
            pa.unify_schemas(kinds, promote_options="permissive")
            continue
        try:
            parts = [
                with_values(part, **{name: part[name].cast(pa.string())})
                if name in part.column_names
                else part
                for part in parts
            ]
        except pa.ArrowNotImplementedError as error:
            heading = name.removeprefix(_OWN)
            raise UsageError(f"the manifests disagree on the type of `{heading}`") from error
    return parts


def _real_paths(paths: pa.ChunkedArray) -> pa.ChunkedArray:
    """Paths with linked folders resolved. Links to one file stay apart, as they do in a folder."""
    resolved = cache(real)
    split = ((path.rpartition("/") for path in chunk.to_pylist()) for chunk in paths.chunks)
    return pa.chunked_array(
        [[f"{resolved(folder)}/{name}" for folder, _, name in chunk] for chunk in split],
        pa.string(),
    )
