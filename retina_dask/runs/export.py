"""The `export` verb: every refusal first, then the tables, then the pictures."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DONE, SOME_FAILED, UsageError
from retina_dask.basics.files import Location
from retina_dask.cohort.dictionary import dictionary, table_dictionary
from retina_dask.cohort.outputs import output_path
from retina_dask.cohort.people import AGREED, AVERAGING, averaged
from retina_dask.cohort.provenance import provenance
from retina_dask.cohort.rule import RULE, Flow
from retina_dask.cohort.selection import Selection, exported_schema
from retina_dask.cohort.table_files import TableFiles
from retina_dask.cohort.table_formats import Content, check_size
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.resources import worker_count
from retina_dask.parallel.workers import progress_bar, run_tasks, say
from retina_dask.store.arrays import ARTERY, PROBABILITY
from retina_dask.store.reader import Store

if TYPE_CHECKING:
    from retina_dask.runs.picture_folders import Folders, Painter

_SHOWN = 5


@dataclass(frozen=True)
class Request:
    """What was asked for. `tables` and `folders` are by kind, and hold None for the others."""

    tables: Mapping[str, Location | None]
    folders: Mapping[str, Location | None]
    per: Literal["image", "eye", "person"]
    where: str | None
    corrected: bool
    overwrite: bool
    workers: int | None
    progress: bool


@dataclass
class Export:
    """What `export` did. `flow` counts the selected images; only the `ok` ones have pictures.

    `written` counts the pictures of each kind, and `removed` the stale ones that were deleted.
    `renamed` gives the file name of each id that could not be one, and `no_overlay` says why an
    image lacks a picture that needs its photograph. `set_aside` are where tables that an earlier
    release wrote are kept.
    """

    flow: Flow
    per: str = "image"
    written: Counter[str] = field(default_factory=Counter)
    removed: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    no_overlay: dict[str, str] = field(default_factory=dict)
    set_aside: list[Path] = field(default_factory=list)

    @property
    def ok(self) -> int:
        return self.flow.found - self.failed - self.pending

    @property
    def failed(self) -> int:
        return self.flow.failed

    @property
    def pending(self) -> int:
        return self.flow.pending

    @property
    def exit_status(self) -> int:
        return SOME_FAILED if self.no_overlay else DONE

    def __str__(self) -> str:
        pictures = ", ".join(f"{count:,} {kind}" for kind, count in self.written.items())
        lines = [f"Wrote {pictures}"] if pictures else []
        lines += [f"Removed {self.removed:,} stale pictures"] * bool(self.removed)
        lines += [f"Kept the earlier release's file as {path}" for path in self.set_aside]
        lines.append(f"Images: {self.ok:,} ok, {self.failed:,} failed, {self.pending:,} pending")
        if self.per != "image":
            flow = self.flow
            causes = {"duplicate": flow.duplicates, "rejected": flow.rejected}
            causes |= {"with no person": flow.unnamed, "of unknown side": flow.sideless}
            left_out = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
            lines += [f"Left out: {left_out}"] * bool(left_out)
            lines.append(
                f"Used: images {flow.analysed:,}, eyes {flow.eyes:,}, people {flow.people:,}"
            )
        for title, named in (("Renamed", self.renamed), ("No picture for", self.no_overlay)):
            lines += [f"{title} {id_!r}: {text}" for id_, text in islice(named.items(), _SHOWN)]
            lines += [f"... and {len(named) - _SHOWN:,} more"] * (len(named) > _SHOWN)
        return "\n".join(lines)


def export_store(location: Location | Store, asked: Request) -> Export:
    """Write the tables, and each kind of picture into its folder."""
    store = Store.open(location)
    tables, folders = (
        {kind: output_path(store, place) for kind, place in places.items() if place is not None}
        for places in (asked.tables, asked.folders)
    )
    _check_request(asked, tables, folders)
    _check_available(store, [*tables, *folders])
    selection = Selection.of(store, asked.where)
    done, files = Export(selection.flow, asked.per), _check_tables(selection, tables, asked)
    maps_read = len(selection.done) if folders or "segments" in files else 0
    with reading(maps_read, asked.workers, asked.progress):
        pictures = _check_pictures(selection, folders, asked) if folders else None
        for kind, file in files.items():
            content, rows = _content(selection, kind, asked)
            done.set_aside += file.write(content, kind, rows)
        if pictures:
            _draw(*pictures, asked, done)
    say(str(done), asked.progress)
    return done


def _check_request(asked: Request, tables: dict[str, Path], folders: dict[str, Path]) -> None:
    worker_count(asked.workers)
    if not folders and not tables:
        raise UsageError("nothing to export; ask for a table, or for pictures such as masks")
    if len({*tables.values(), *folders.values()}) < len(tables) + len(folders):
        raise UsageError("two outputs have the same name; give each its own")
    if asked.per not in ("image", "eye", "person"):
        raise UsageError(f"cannot make a row per {asked.per!r}; give image, eye or person")
    if asked.per != "image" and "table" not in tables:
        raise UsageError(f"--per {asked.per} shapes the table; give --table FILE")
    if not asked.corrected and tables:
        raise UsageError("tables always hold corrections; export them without --no-corrected")


def _check_available(store: Store, kinds: list[str]) -> None:
    info, wanted = store.info, [kind for kind in kinds if kind != "table"]

    def was_corrected(kind: str) -> bool:
        return bool(pc.any(pc.match_substring(store.table.read(["corrected"])[0], kind)).as_py())

    if wanted and info.kind == "cube":
        raise UsageError(f"a cube has no {wanted[0]}; run `retina-dask segment` on it first")
    if "overlays" in kinds and info.kind == "measure":
        raise UsageError("a store made by `measure` has no photographs; leave out the overlays")
    if "probabilities" in kinds and PROBABILITY.name not in info.arrays:
        raise UsageError("this store kept no probabilities; export masks, or segment again")
    if "artery_vein" in kinds and ARTERY.name not in info.arrays and not was_corrected("artery"):
        raise UsageError(
            "this store does not tell arteries from veins; segment with the default model"
        )
    if "discs" in kinds and "landmarks" not in info.stages and not was_corrected("disc"):
        raise UsageError("this store has no discs; run `segment` again, with measurements")


def _check_tables(
    selection: Selection, tables: dict[str, Path], asked: Request
) -> dict[str, TableFiles]:
    store, flow = selection.store, selection.flow
    if asked.per != "image" and flow.unnamed and not flow.analysed:
        raise UsageError(
            f"--per {asked.per} needs to know whose each photograph is; run `segment` again with "
            "--names, or with a manifest that has a `person` column"
        )
    rows = {"image": flow.found, "eye": flow.eye_visits, "person": flow.visits}[asked.per]
    files: dict[str, TableFiles] = {}
    for kind, path in tables.items():
        check_size(path, rows if kind == "table" else _segment_count(selection))
        taken = [one for file in files.values() for one in (file.table, file.dictionary)]
        files[kind] = TableFiles.check(store, path, asked.overwrite, taken)
    if {file.dictionary for file in files.values()} & set(tables.values()):
        raise UsageError("one table has the name of the other's dictionary; give it another")
    return files


def _segment_count(selection: Selection) -> int:
    rows = selection.store.table.read(["row_number", "segment_count"])
    return pc.sum(rows["segment_count"].filter(selection.pick.has(rows))).as_py() or 0


def _content(selection: Selection, kind: str, asked: Request) -> tuple[Content, Array]:
    """A table, and the numbers of the rows that it is made of."""
    store, per = selection.store, asked.per if kind == "table" else "segment"
    chosen = {"where": asked.where, "per": per, "among": selection.among}
    about = provenance(store, **chosen) | {"counts": selection.flow.to_dict()}
    if per == "segment":
        from retina_dask.runs.segment_table import COLUMNS, SCHEMA, segment_blocks

        blocks = segment_blocks(selection, asked.workers, asked.progress)
        return Content(SCHEMA, blocks, dictionary(SCHEMA, COLUMNS), about), selection.done
    if per == "image":
        schema, described = exported_schema(store), table_dictionary(store)
        return Content(schema, selection.blocks(), described, about), selection.rows
    people = averaged(selection, per)
    described = dictionary(people.schema, people.declared, AGREED)
    about["rule"] = f"{RULE} {AVERAGING}"
    return Content(people.schema, people.blocks, described, about), selection.analysed


def _check_pictures(
    selection: Selection, places: dict[str, Path], asked: Request
) -> tuple["Folders", "Painter"]:
    from retina_dask.runs.picture_folders import Folders, Painter

    about = provenance(selection.store, where=asked.where, corrected=asked.corrected)
    painter = Painter(selection.store, places, asked.corrected, about)
    folders = Folders(selection, painter)
    present = folders.present()
    if not asked.overwrite and any(present.values()):
        batches = folders.batches(worker_count(asked.workers), present)
        for _ in run_tasks(painter.check, batches, "check", workers=asked.workers):
            pass
    return folders, painter


def _draw(folders: "Folders", painter: "Painter", asked: Request, done: Export) -> None:
    done.renamed = folders.renamed()
    missed: dict[str, list[str]] = {kind: [] for kind in painter.folders}
    folders.announce()
    batches = folders.batches(worker_count(asked.workers))
    with progress_bar(done.ok, "export", asked.progress) as bar:
        for jobs, faults in run_tasks(painter.draw, batches, "export", workers=asked.workers):
            done.written.update(dict.fromkeys(missed, len(jobs)))
            for kind, id_, cause in faults:
                missed[kind].append(id_)
                done.no_overlay[id_] = cause
            bar.update(len(jobs))
    done.written -= Counter({kind: len(ids) for kind, ids in missed.items()})
    done.removed = sum(folders.sweep(kind, ids) for kind, ids in missed.items())
