"""The INPUT and DATASET arguments: files, folders, manifests and stored cubes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.columns import Row
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute, filesystem
from retina_dask.decoding.sources import Source
from retina_dask.inputs.listing import list_inputs, list_labelled
from retina_dask.parallel.workers import say
from retina_dask.store.reader import Store, StoreInfo, read_info
from retina_dask.store.roster import roster
from retina_dask.store.schema import MANIFEST_WINS, MAP_COLUMNS, OK, result_columns

Inputs: TypeAlias = Location | Iterable[Location]

_FILES = ("path", "fov_path", "label_path")


def as_list(inputs: Inputs) -> list[str]:
    """One input or several, as text."""
    several = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not several:
        raise UsageError("no input was given; name a photograph, a folder or a manifest")
    return [os.fspath(one) for one in several]


def stored_cube(location: str) -> Store | None:
    """The cube at `location`, or None if what is there is not a store."""
    return Store.open(location, "cube") if read_info(absolute(location).rstrip("/")) else None


@dataclass(frozen=True)
class Gathered:
    """A run's images as a roster. `in_cube` says, by id, whose pixels a cube already holds."""

    roster: pa.Table
    skipped: int
    in_cube: dict[str, tuple[str, Row]]


def gather(
    inputs: Inputs, output: str | None, wanted: StoreInfo, progress: bool, names: str | None = None
) -> Gathered:
    """List the INPUT arguments of a run that is to make the store `wanted` at `output`."""
    cubes = {one: stored_cube(one) for one in as_list(inputs)}
    if output and wanted.kind != "segment" and any(cubes.values()):
        raise UsageError(f"`{wanted.kind}` does not read a cube; give the files themselves")
    rosters, skipped = [], 0
    in_cube: dict[str, tuple[str, Row]] = {}
    if files := [one for one, cube in cubes.items() if cube is None]:
        listing = list_inputs(
            files, exclude=[output] if output else [], masks=wanted.kind == "measure", names=names
        )
        rosters.append(roster(listing, wanted.settings.dicom_tags, wanted.kind == "cube"))
        skipped = listing.skipped
    for cube in filter(None, cubes.values()):
        table = cube.table.read(cube.table.stored_schema.names)
        results = set(result_columns(cube.info.settings.dicom_tags)) - set(MANIFEST_WINS)
        rosters.append(table.drop_columns([*results, "row_number"]))
        if _serves(cube, wanted.settings.diameter, progress, bool(wanted.settings.dicom_tags)):
            done = cube.table.rows([*result_columns(()), "id", "row_number"], OK)
            in_cube |= {row["id"]: (cube.url, row) for row in done}
    joined = pa.concat_tables(rosters, promote_options="permissive")
    if len(rosters) > 1 and pc.count_distinct(joined["id"]).as_py() < joined.num_rows:
        raise UsageError("a cube and another input share an id; segment them into separate stores")
    return Gathered(joined, skipped, in_cube)


def _serves(cube: Store, diameter: int, progress: bool, headers: bool = False) -> bool:
    """Whether to take pixels from a cube. The photographs are better if it lacks something."""
    made = cube.info.settings.diameter
    if made == diameter and not headers:
        return True
    lack = f"has diameter {made}, not {diameter}" if made != diameter else "has no DICOM headers"
    rows = cube.table.rows(_FILES, OK)
    files = (filesystem(row[name]) for row in rows for name in _FILES if row[name])
    if all(fs.exists(path) for fs, path in files):
        say(f"The cube {lack}, so its photographs are read again", progress)
        return False
    if headers:
        raise UsageError(f"the photographs of {cube.url} have moved; give them to read DICOM tags")
    say(f"The cube {lack} and its photographs have moved, so its images are resampled", progress)
    return True


def labelled_sources(
    dataset: str, diameter: int, progress: bool
) -> tuple[list[Source], tuple[str, ...]]:
    """The images of a DATASET that have a label, and the names of those left over."""
    cube = stored_cube(dataset)
    if cube is None:
        listing = list_labelled(dataset)
        rows = listing.table.select(_FILES).to_pylist()
        return [Source(*row.values()) for row in rows], listing.unpaired
    sources, left = [], []
    serves = _serves(cube, diameter, progress)
    for row in cube.table.rows(["id", *_FILES, "checksum", *MAP_COLUMNS]):
        if row["status"] == OK and row["label_path"]:
            in_cube = (cube.url, row) if serves else None
            sources.append(Source(row["path"], row["fov_path"], row["label_path"], {}, in_cube))
        else:
            left.append(row["id"])
    if not sources:
        raise UsageError(f"the cube {dataset} holds no labels; make it from a labelled data set")
    return sources, tuple(left)
