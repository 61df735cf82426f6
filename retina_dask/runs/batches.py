"""One task: a batch of images, from their files to the shards that this task alone writes."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import DamageError, ImageError, RetinaError
from retina_dask.basics.urls import escape
from retina_dask.decoding.sources import Source
from retina_dask.parallel.guard import Caller, Guard
from retina_dask.parallel.workers import one_thread_each, stop_if_abandoned
from retina_dask.store.reader import Store, digest
from retina_dask.store.roster import given_facts
from retina_dask.store.schema import FAILED, MAP_COLUMNS, OK, PENDING, Variable
from retina_dask.store.writer import write_shard

# A whole image, kernels' compilation included, may take this many times a decode's limit.
_WHOLE_IMAGE = 10


class Recipe(Protocol):
    """What a verb does to one image."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The arrays to store."""

    def __call__(self, source: Source, call: Caller) -> tuple[Row, Mapping[str, Array]]:
        """The image's row and maps. Files are decoded through `call`."""


@dataclass(frozen=True)
class Batch:
    """The images of one shard, by row number. Those with a digest in `kept` are already done.

    A `suspect` batch was on a worker that was lost.
    """

    shard: int
    sources: Mapping[int, Source]
    kept: Mapping[int, str]
    suspect: bool = False

    def __len__(self) -> int:
        return len(self.sources) - len(self.kept)


def under_suspicion(batch: Batch) -> Batch:
    return replace(batch, suspect=True)


@dataclass(frozen=True)
class BatchTask:
    """The function that goes to each worker once."""

    store: Store
    recipe: Recipe
    guard: Guard

    def __call__(self, batch: Batch) -> list[Row]:
        rows: list[Row] = []
        maps: dict[int, Mapping[str, Array]] = {}
        for number, source in batch.sources.items():
            stop_if_abandoned()
            if number in batch.kept and (kept := self._read_back(number, batch.kept[number])):
                maps[number] = kept
                continue
            try:
                row, maps[number] = self._work_on(source, batch.suspect)
            except ImageError as error:
                row = {"status": FAILED, "reason": escape(str(error))}
            else:
                digests = (digest(v.name, maps[number][v.name]) for v in self.recipe.variables)
                row |= {"status": OK, "digests": " ".join(digests)}
            rows.append(row | {"row_number": number})
        for variable in self.recipe.variables:
            parts = {number: planes[variable.name] for number, planes in maps.items()}
            write_shard(self.store, variable, batch.shard, parts)
        return rows

    def _work_on(self, source: Source, suspect: bool) -> tuple[Row, Mapping[str, Array]]:
        if suspect:  # Only the death of a child that held this one image condemns it.
            roomy = Guard(self.guard.seconds * _WHOLE_IMAGE, 2 * self.guard.gigabytes)
            return roomy(_serially, self.recipe, source)
        try:
            return self.recipe(source, self.guard)
        except (RetinaError, OSError, MemoryError, ImportError):
            raise  # A fault of the machine or the install stops the run, and blames no image.
        except Exception as error:
            raise ImageError.unexpected(error) from error

    def _read_back(self, number: int, digests: str) -> dict[str, Array] | None:
        """A finished image's maps, to go into the new shard; None if they must be made again."""
        row = {"row_number": number, "digests": digests}
        try:
            return {v.name: self.store.read_map(v.name, row) for v in self.recipe.variables}
        except DamageError:
            return None


def _serially(recipe: Recipe, source: Source) -> tuple[Row, Mapping[str, Array]]:
    with one_thread_each():
        return recipe(source, operator.call)


def pending_batches(store: Store, in_cube: Mapping[str, tuple[str, Row]]) -> Iterator[Batch]:
    """The shards that hold a pending row, found a block at a time."""
    size = store.info.batch_size
    with_labels = "label" in store.info.arrays
    columns = ["id", "path", "fov_path", "label_path", "companions", "status", *MAP_COLUMNS]
    for block in store.table.blocks(columns):
        pending = np.flatnonzero(np.asarray(pc.equal(block["status"], PENDING)))
        rows = block.to_pylist() if len(pending) else []
        for start in np.unique(pending // size) * size:
            members = [row for row in rows[start : start + size] if row["status"] != FAILED]
            yield Batch(
                rows[start]["row_number"] // size,
                {row["row_number"]: source_of(row, with_labels, in_cube) for row in members},
                {row["row_number"]: row["digests"] for row in members if row["status"] == OK},
            )


def source_of(
    row: Mapping[str, Any], with_label: bool, in_cube: Mapping[str, tuple[str, Row]]
) -> Source:
    """Where a row's pixels are to be read from."""
    label = row["label_path"] if with_label else None
    given = given_facts(row["companions"])
    return Source(row["path"], row["fov_path"], label, given, in_cube.get(row["id"]))
