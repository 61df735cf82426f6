"""The `export` verb."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from retina_dask.basics.errors import DONE, SOME_FAILED, UsageError
from retina_dask.basics.files import Location, check_writable, make_folder, replacing
from retina_dask.basics.urls import absolute, is_url, local_path
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.decoding.png import encode_png, png_text
from retina_dask.decoding.sources import checksum
from retina_dask.imaging.overlay import overlay
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import (
    progress_bar,
    run_tasks,
    say,
    stop_if_abandoned,
    worker_count,
)
from retina_dask.runs.picture_names import names_in
from retina_dask.store import maps
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.store.status import status_of

# A row, and the file for each kind of picture.
_Job: TypeAlias = tuple[Record, dict[str, Path]]

_INPUT_COLUMNS = ("path", "fov_path", "label_path")
_LARGEST_BATCH = 16
_SHOWN = 5


@dataclass
class Export:
    """What `export` did. Only `ok` images have pictures.

    `written` counts the pictures of each kind. `renamed` gives the file name of each id that could
    not be one, and `no_overlay` says why an image's photograph could not be drawn on.
    """

    ok: int
    failed: int
    pending: int
    written: Counter[str] = field(default_factory=Counter)
    renamed: dict[str, str] = field(default_factory=dict)
    no_overlay: dict[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        return SOME_FAILED if self.no_overlay else DONE

    def __str__(self) -> str:
        pictures = ", ".join(f"{count:,} {kind}" for kind, count in self.written.items())
        lines = [f"Wrote {pictures}"] if pictures else []
        lines.append(f"Images: {self.ok:,} ok, {self.failed:,} failed, {self.pending:,} pending")
        for title, named in (("Renamed", self.renamed), ("No overlay for", self.no_overlay)):
            lines += [f"{title} {id_!r}: {text}" for id_, text in islice(named.items(), _SHOWN)]
            lines += [f"... and {len(named) - _SHOWN:,} more"] * (len(named) > _SHOWN)
        return "\n".join(lines)


def export_store(
    store: Location | Store,
    table: Location | None,
    segments: Location | None,
    asked: Mapping[str, Location | None],
    workers: int | None,
    progress: bool,
) -> Export:
    """Write the tables, and each kind of picture that is `asked` for into its folder."""
    store = Store.open(store)
    folders = {kind: _local(place, store) for kind, place in asked.items() if place is not None}
    tables = [_local(place, store) for place in (table, segments) if place is not None]
    if not folders and not tables:
        raise UsageError("nothing to export; ask for a table, masks, probabilities or overlays")
    if len({*tables, *folders.values()}) < len(tables) + len(folders):
        raise UsageError("two outputs have the same name; give each its own")
    _check_available(store, [*folders] + ["segments"] * (segments is not None))
    for path in tables:
        check_writable(path)
    counted = status_of(store)
    done = Export(counted.ok, counted.failed, counted.pending)
    names = _plan(store, folders, done) if folders else []

    if table is not None:
        from retina_dask.cohort.table_export import write_table

        write_table(store, tables[0])
    if segments is not None:
        from retina_dask.runs.segment_table import write_segments

        write_segments(store, tables[-1], workers, progress)
    if folders:
        batches = _batches(store, folders, names, worker_count(workers))
        with reading(done.ok, workers, progress), progress_bar(done.ok, "export", progress) as bar:
            for jobs, faults in run_tasks(
                partial(_draw, store), batches, "export", workers=workers
            ):
                done.written.update(dict.fromkeys(folders, len(jobs)))
                done.written -= Counter(overlays=len(faults))
                done.no_overlay |= faults
                bar.update(len(jobs))
    say(str(done), progress)
    return done


def _local(place: Location, store: Store) -> Path:
    url = absolute(place)
    if is_url(url):
        raise UsageError(f"cannot export to {url}; give a local path")
    path = Path(local_path(url)).resolve()
    if not is_url(store.url) and path.is_relative_to(Path(local_path(store.url)).resolve()):
        raise UsageError(f"{place} is inside the store; export to somewhere else")
    return path


def _check_available(store: Store, kinds: list[str]) -> None:
    if kinds and store.info.kind == "cube":
        raise UsageError(f"a cube has no {kinds[0]}; run `retina-dask segment` on it first")
    if "overlays" in kinds and store.info.kind == "measure":
        raise UsageError("a store made by `measure` has no photographs; leave out the overlays")
    if "probabilities" in kinds and not maps.has_probabilities(store):
        raise UsageError("this store kept no probabilities; export masks, or segment again")


def _stamp(kind: str) -> dict[str, str]:
    return {"Software": f"retina-dask {kind}"}


def _written_here(path: Path, kind: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return png_text(file.read(1024)) == _stamp(kind)


def _plan(store: Store, folders: Mapping[str, Path], done: Export) -> list[str]:
    """The file name of each row, once it is known that no picture would do harm."""
    for folder in folders.values():
        make_folder(folder)
    # Rows that are not `ok` hold their names too, so that finishing a run renames nothing.
    rows = store.table.read(["id", "status"]).to_pydict()
    names = names_in(next(iter(folders.values())), rows["id"])
    wanted = [number for number, status in enumerate(rows["status"]) if status == OK]
    done.renamed = {rows["id"][n]: names[n] for n in wanted if names[n] != f"{rows['id'][n]}.png"}

    real = cache(os.path.realpath)
    taken = {str(folder) for folder in folders.values()}
    replaced = set()
    for kind, folder in folders.items():
        for number in wanted:
            above, name = os.path.split(f"{folder}/{names[number]}")
            target = f"{real(above)}/{name}"
            if not target.startswith(os.path.join(folder, "")):
                raise UsageError(f"{above} is a link that leads out of {folder}; remove the link")
            if target in taken:
                raise UsageError(f"two pictures would be {target}; give folders that do not nest")
            taken.add(target)
            if os.path.lexists(target):
                if not _written_here(Path(target), kind):
                    raise UsageError(
                        f"{target} exists and is not one of the {kind} that `export` wrote; "
                        "choose another folder"
                    )
                replaced.add(target)
    _refuse_inputs(store, replaced)
    return names


def _refuse_inputs(store: Store, replaced: set[str]) -> None:
    """An earlier export may since have become this store's photograph or label."""
    for row in store.table.records(_INPUT_COLUMNS, None) if replaced else ():
        for url in filter(None, (row.values.get(column) for column in _INPUT_COLUMNS)):
            if "\0" not in url and os.path.realpath(local_path(url)) in replaced:
                raise UsageError(f"{url} is an input of this store; choose another folder")


def _batches(
    store: Store, folders: Mapping[str, Path], names: list[str], workers: int
) -> Iterator[list[_Job]]:
    size = min(_LARGEST_BATCH, 1 + len(names) // (4 * workers))
    jobs = (
        (row, {kind: folder / name for kind, folder in folders.items()})
        for row, name in zip(store.table.records(status=None), names, strict=True)
        if row.status == OK
    )
    while batch := list(islice(jobs, size)):
        yield batch


def _draw(store: Store, jobs: list[_Job]) -> dict[str, str]:
    """Write some images' pictures, and return why any of them has no overlay."""
    faults = {}
    for row, targets in jobs:
        stop_if_abandoned()
        found = maps.Maps(store, row)
        pictures = {"probabilities": found.levels_on_photograph}
        if "masks" in targets or "overlays" in targets:
            mask = found.mask_on_photograph
            pictures["masks"] = mask.view(np.uint8) * np.uint8(255)
        if "overlays" in targets:
            try:
                data = read_bytes(row.path)
            except OSError as error:
                faults[row.id] = f"{row.path} cannot be read ({error.strerror or error})"
            else:
                if checksum(data) == row.checksum:
                    pictures["overlays"] = overlay(decode_photograph(data).rgb, mask)
                else:
                    faults[row.id] = f"{row.path} has changed since it was segmented"
        for kind in targets.keys() & pictures.keys():
            targets[kind].parent.mkdir(parents=True, exist_ok=True)
            with replacing(targets[kind]) as unfinished:
                unfinished.write_bytes(encode_png(pictures[kind], _stamp(kind)))
    return faults
