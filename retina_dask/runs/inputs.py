"""The INPUT and DATASET arguments: files, folders, manifests and stored cubes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import absolute
from retina_dask.decoding.sources import Source
from retina_dask.inputs.columns import SCHEMA
from retina_dask.inputs.listing import list_inputs, list_labelled
from retina_dask.inputs.names import name_pattern, read_names
from retina_dask.inputs.sheets import Tabular
from retina_dask.stages.original import InCube
from retina_dask.store.columns import OK
from retina_dask.store.info import Kind
from retina_dask.store.own_columns import joined
from retina_dask.store.reader import Store
from retina_dask.store.records import records_of
from retina_dask.store.root import read_info
from retina_dask.store.tables import with_columns

Inputs: TypeAlias = "Tabular | Iterable[Tabular]"

_FILES = ("path", "fov_path", "label_path", "artery_vein_path")


def as_list(inputs: Inputs) -> list[Any]:
    """One input or several: each as text, or a DataFrame."""
    alone = isinstance(inputs, str | os.PathLike) or hasattr(inputs, "columns")
    several: list[Any] = [inputs] if alone else list(inputs)  # type: ignore[arg-type]
    if not several:
        raise UsageError("no input was given; name a photograph, a folder or a manifest")
    return [os.fspath(one) if isinstance(one, os.PathLike) else one for one in several]


def stored_cube(location: Tabular) -> Store | None:
    """The cube at `location`, or None if what is there is not a store."""
    is_store = isinstance(location, str) and location and read_info(absolute(location))
    return Store.open(location, "cube") if is_store else None


@dataclass(frozen=True)
class Gathered:
    """A run's images. `listed` has `LISTED` and `checksum`, and `own` the manifests' own columns.

    `in_cube` says, by position, whose pixels a cube already holds.
    """

    listed: pa.Table
    own: pa.Table
    in_cube: dict[int, InCube]
    skipped: int = 0
    unmatched: int = 0


def gather(inputs: Inputs, output: str | None, kind: Kind, names: str | None = None) -> Gathered:
    """List the INPUT arguments of a run that is to make a store of one kind at `output`."""
    given = as_list(inputs)
    cubes = list(map(stored_cube, given))
    if output and kind != "segment" and any(cubes):
        raise UsageError(f"`{kind}` does not read a cube; give the files themselves")
    parts = [_list_cube(cube, names) for cube in cubes if cube is not None]
    if files := [one for one, cube in zip(given, cubes, strict=True) if cube is None]:
        exclude = [output] if output else []
        found = list_inputs(files, exclude=exclude, masks=kind == "measure", names=names)
        listed = found.table.append_column("checksum", pa.nulls(len(found.table), pa.string()))
        parts.insert(0, Gathered(listed, found.own, {}, found.skipped, found.unmatched))
    if len(parts) == 1:
        return parts[0]
    listed = pa.concat_tables(part.listed for part in parts)
    if pc.count_distinct(listed["id"]).as_py() < listed.num_rows:
        raise UsageError("a cube and another input share an id; segment them into separate stores")
    in_cube: dict[int, InCube] = {}
    start = 0
    for part in parts:
        in_cube |= {start + at: place for at, place in part.in_cube.items()}
        start += part.listed.num_rows
    own = joined([part.own for part in parts], [part.listed.num_rows for part in parts])
    return Gathered(listed, own, in_cube, parts[0].skipped, sum(part.unmatched for part in parts))


def _list_cube(cube: Store, names: str | None) -> Gathered:
    table = cube.table.read(cube.table.stored_schema.names)
    records = records_of(table.select([column.name for column in cube.info.declared]))
    in_cube = {at: InCube(cube, one) for at, one in enumerate(records) if one.status == OK}
    # Its photographs need not be in reach, and their content is known.
    stamps = [int(text[:15], 16) if text else None for text in table["checksum"].to_pylist()]
    changes, unmatched = read_names(table["path"], name_pattern(names)) if names else ({}, 0)
    changes["file_stamp"] = pc.coalesce(table["file_stamp"], pa.array(stamps, pa.int64()))
    listed = with_columns(table.select([*SCHEMA.names, "checksum"]), changes)
    return Gathered(listed, table.select(cube.info.own_schema.names), in_cube, 0, unmatched)


def labelled_sources(
    dataset: Tabular,
) -> tuple[list[tuple[Source, InCube | None]], tuple[str, ...]]:
    """The images of a DATASET that have a label, and the names of those left over."""
    cube = stored_cube(dataset)
    if cube is None:
        listing = list_labelled(dataset)
        rows = listing.table.select(_FILES).to_pylist()
        return [(Source(*row.values()), None) for row in rows], listing.unpaired
    records = list(cube.table.records([column.name for column in cube.info.declared], None))
    usable = [record for record in records if record.status == OK and "label" in record.digests]
    if not usable:
        raise UsageError(f"the cube {dataset} holds no labels; make it from a labelled data set")
    numbers = {record.number for record in usable}
    return (
        [(Source(one.path, *map(one.values.get, _FILES[1:])), InCube(cube, one)) for one in usable],
        tuple(record.id for record in records if record.number not in numbers),
    )
