"""Folders of exported pictures: checked before the first is written, and left with none stale."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyarrow.compute as pc

from retina_dask.basics.arrays import Bytes
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import make_folder, replacing
from retina_dask.cohort import unstamped
from retina_dask.cohort.outputs import holds_something, inputs_among, refusal, refuse_inputs
from retina_dask.cohort.selection import Selection
from retina_dask.cohort.stamps import is_untouched, stamp_of, stamped
from retina_dask.decoding.formats import HEAD_BYTES
from retina_dask.decoding.png import encode_png, exported_kind, png_text
from retina_dask.parallel.workers import stop_if_abandoned
from retina_dask.runs.picture_names import names_in
from retina_dask.runs.pictures import EDITABLE, PICTURE_COLUMNS, NoPicture, Pictures
from retina_dask.store.columns import OK
from retina_dask.store.exports import note_export
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.store.tables import equal

_LARGEST_BATCH = 16


class Job(NamedTuple):
    """A row, and the name in its folder of each kind of picture."""

    record: Record
    names: dict[str, str]


@dataclass(frozen=True)
class Painter:
    """What a task needs to check and to write some images' pictures."""

    store: Store
    folders: Mapping[str, Path]
    corrected: bool
    provenance: Mapping[str, Any]

    def check(self, jobs: list[Job]) -> None:
        """Refuse to replace a file that holds anything which the store does not."""
        for record, names in jobs:
            stop_if_abandoned()
            for kind, name in names.items():
                path = self.folders[kind] / name
                is_free = not holds_something(path) or self.is_ours(kind, name)
                if not is_free and not self._is_kept(record, kind, path):
                    raise refusal(self.store, path)

    def draw(self, jobs: list[Job]) -> list[tuple[str, str, str]]:
        """Write the pictures. Returns the kind, the id and the cause of each that cannot be."""
        faults, about = [], json.dumps(self.provenance)
        for record, names in jobs:
            stop_if_abandoned()
            pictures = Pictures(self.store, record, self.corrected)
            for kind, name in names.items():
                text = {"Software": f"retina-dask {kind}", "Source": record.checksum or ""}
                try:
                    data = encode_png(pictures.picture(kind), text | {"Provenance": about})
                except NoPicture as cause:
                    faults.append((kind, record.id, str(cause)))
                    continue
                path = self.folders[kind] / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as partial:
                    partial.write_bytes(
                        stamped(data, ".png", self.store.info.uid, f"{kind} {name}")
                    )
        return faults

    def is_ours(self, kind: str, name: str) -> bool:
        """The stamp covers the name, so a copy that someone put elsewhere is theirs."""
        return is_untouched(self.folders[kind] / name, self.store.info.uid, f"{kind} {name}")

    def _is_kept(self, record: Record, kind: str, path: Path) -> bool:
        """Whether the store can give these very pixels: an edit that `correct` has taken in, or a
        picture from before there were stamps."""
        if path.is_symlink() or not path.is_file():
            return False
        data, stamp, pictures = path.read_bytes(), stamp_of(path), Pictures(self.store, record)
        if stamp and self.store.info.uid not in stamp:
            return False
        with suppress(NoPicture):
            if EDITABLE.get(kind) in record.corrections and _shows(data, pictures.picture(kind)):
                return True
            if not stamp and exported_kind(data) == kind:
                own = Pictures(self.store, record, corrected=False)
                if kind == "overlays":
                    return _shows(data, unstamped.overlay(own.photograph(), own.mask_on_photograph))
                return _shows(data, own.picture(kind))
        return False


class Folders:
    """The folders of one export. `names` gives, for each kind, every row's file by its number."""

    def __init__(self, selection: Selection, painter: Painter) -> None:
        self._selection, self._painter, self._store = selection, painter, selection.store
        rows = self._store.table.read(["row_number", "id", "status"])
        numbers, ids = rows["row_number"].to_pylist(), rows["id"].to_pylist()
        self._finished = np.asarray(rows["row_number"])[equal(rows["status"], OK)].tolist()
        self._ids = dict(zip(numbers, ids, strict=True))
        self.names: dict[str, dict[int, str]] = {}
        for kind, folder in painter.folders.items():
            make_folder(folder)
            # Rows that are not ok hold their names too, so that finishing a run renames nothing.
            names = dict(zip(numbers, names_in(folder, ids), strict=True))
            self.names[kind] = next((same for same in self.names.values() if same == names), names)

    def renamed(self) -> dict[str, str]:
        """The file of each id that could not be a file's name."""
        return {
            self._ids[number]: names[number]
            for names in self.names.values()
            for number in self._selection.done.tolist()
            if names[number] != f"{self._ids[number]}.png"
        }

    def present(self) -> dict[str, set[int]]:
        """The rows whose file exists, for each kind. Refuses any that no option would allow."""
        real, folders = cache(os.path.realpath), self._painter.folders
        is_free = cache(
            lambda folder: not any(map(os.path.isfile, (folder, *Path(folder).parents)))
        )
        taken, replaced = {str(folder) for folder in folders.values()}, []
        found: dict[str, set[int]] = {kind: set() for kind in folders}
        for kind, folder in folders.items():
            for number in self._selection.done.tolist():
                above, name = os.path.split(f"{folder}/{self.names[kind][number]}")
                target = f"{real(above)}/{name}"
                if not target.startswith(os.path.join(folder, "")):
                    raise UsageError(
                        f"{above} is a link that leads out of {folder}; remove the link"
                    )
                if target in taken:
                    raise UsageError(
                        f"two pictures would be {target}; give folders that do not nest"
                    )
                taken.add(target)
                if not is_free(above) or os.path.isdir(target):
                    raise UsageError(f"a file or a folder is in the way of {target}; move it")
                if os.path.lexists(target):
                    found[kind].add(number)
                    replaced.append(target)
        refuse_inputs(self._store, replaced)
        return found

    def batches(
        self, workers: int, only: Mapping[str, set[int]] | None = None
    ) -> Iterator[list[Job]]:
        """The work for all the pictures, or `only` for those of some rows of each kind."""
        size = min(_LARGEST_BATCH, 1 + len(self._selection.done) // (4 * workers))
        jobs = filter(lambda job: job.names, self._jobs(only))
        while batch := list(islice(jobs, size)):
            yield batch

    def announce(self) -> None:
        """The ledger hears first, so that it knows of an export that is killed half way."""
        for kind, folder in self._painter.folders.items():
            note_export(self._store, folder, kind, self._selection.done, adding=True)

    def sweep(self, kind: str, missed: Iterable[str]) -> int:
        """Delete our untouched pictures of photographs that have failed, gone or been replaced.

        `missed` are the selected ids that got no picture this time. Returns how many went.
        """
        folder, names, missed = self._painter.folders[kind], self.names[kind], set(missed)
        done = [
            number for number in self._selection.done.tolist() if self._ids[number] not in missed
        ]
        others = set(_pictures_in(folder)).difference(names[number] for number in done)
        rows = {names[number]: number for number in self._finished if names[number] in others}
        sources = dict(zip(rows, self._checksums(list(rows.values())), strict=True))
        stale = {
            str(folder / name)
            for name in others
            if (name not in rows or _source_of(folder / name) != sources[name])
            and self._painter.is_ours(kind, name)
        }
        stale -= inputs_among(self._store, stale)
        for path in map(Path, stale):
            path.unlink()
            with suppress(OSError):  # A folder may be named after someone.
                for above in path.relative_to(folder).parents[:-1]:
                    (folder / above).rmdir()
        if all(str(folder / name) in stale for name in others):
            note_export(self._store, folder, kind, done)
        return len(stale)

    def _checksums(self, numbers: list[int]) -> list[str | None]:
        if not numbers:
            return []
        rows = self._store.table.read(["row_number", "checksum"])
        return rows["checksum"].take(pc.index_in(np.array(numbers), rows["row_number"])).to_pylist()

    def _jobs(self, only: Mapping[str, set[int]] | None) -> Iterator[Job]:
        for record in self._selection.records(PICTURE_COLUMNS):
            kinds = (kind for kind in self.names if only is None or record.number in only[kind])
            yield Job(record, {kind: self.names[kind][record.number] for kind in kinds})


def _pictures_in(folder: Path) -> Iterator[str]:
    for above, _, files in os.walk(folder):
        inside = os.path.join(above, "").removeprefix(os.path.join(folder, ""))
        yield from (inside + name for name in files if name.endswith(".png"))


def _source_of(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return png_text(file.read(HEAD_BYTES)).get("Source")
    return None


def _shows(data: bytes, picture: Bytes) -> bool:
    found = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if found is None or found.shape[:2] != picture.shape[:2]:
        return False
    return bool((found[..., ::-1] == np.atleast_3d(picture)).all())
