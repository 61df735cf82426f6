"""The `correct` verb: people's edits go back into a store, and those rows are measured again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from retina_dask.basics.arrays import Bytes
from retina_dask.basics.errors import BROKEN, DONE, SOME_FAILED, ImageError, UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute, filesystem, join
from retina_dask.cohort.stamps import is_untouched
from retina_dask.decoding.formats import image_stem
from retina_dask.decoding.photographs import load_mask, load_vessels, read_bytes
from retina_dask.decoding.png import png_text
from retina_dask.decoding.sources import patiently
from retina_dask.evaluation.summary import some_of
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.inputs.sheets import Tabular
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import map_in_order
from retina_dask.runs.adopting import adopt
from retina_dask.runs.archive import finish, own_stages
from retina_dask.runs.decision_table import read_decisions
from retina_dask.runs.picture_names import names_in
from retina_dask.runs.pictures import EDITABLE, PICTURE_COLUMNS, NoPicture, Pictures
from retina_dask.runs.working import RunOptions, work_through
from retina_dask.store import marks
from retina_dask.store.columns import OK
from retina_dask.store.corrections import KINDS, remove_corrections, write_correction
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Marks, Record, spell_marks
from retina_dask.store.tables import with_rows
from retina_dask.store.writer import StoreWriter, open_writer

_EXPORTED = {kind: exported for exported, kind in EDITABLE.items()}


@dataclass
class Correction:
    """`changed` counts the pictures that were taken, by kind, and `unchanged` the others.

    `unmatched` are files and ids that no finished row has. `pending` counts corrected rows that
    could not be measured again yet.
    """

    changed: Counter[str] = field(default_factory=Counter)
    unchanged: int = 0
    decisions: int = 0
    undone: int = 0
    pending: int = 0
    unmatched: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return BROKEN if self.pending else SOME_FAILED if self.unmatched else DONE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"changed": dict(self.changed)}

    def __str__(self) -> str:
        counts = {**self.changed, "decisions": self.decisions, "undone": self.undone}
        done = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
        lines = [f"Corrected: {done}" if done else "Nothing differs from the store"]
        lines += [f"  {self.unchanged:,} files hold no change"] * bool(self.unchanged)
        lines += [f"  {self.pending:,} are pending; see `retina-dask status`"] * bool(self.pending)
        if self.unmatched:
            lines.append(
                f"  No finished row for {len(self.unmatched):,}: {some_of(self.unmatched)}"
            )
        return "\n".join(lines)


class _Edit(NamedTuple):
    record: Record
    kind: str
    name: str
    url: str


def correct_store(
    store: Store,
    folders: Mapping[str, Location],
    table: "Tabular | None",
    undo: Sequence[str],
    options: RunOptions,
) -> Correction:
    """`folders` are by kind of picture. Every refusal comes before the first write."""
    if not folders and table is None and not undo:
        raise UsageError("nothing to correct; give masks, artery/vein pictures, discs or a table")
    done = Correction()
    choices = {} if table is None else read_decisions(store, table, done.unmatched)
    if folders or undo:
        with open_writer(store.url) as writer:
            _take_pictures(writer, folders, undo, options, done)
    Store.open(store).table.decide(choices)
    done.decisions = len(choices)
    return done


def _take_pictures(
    writer: StoreWriter,
    folders: Mapping[str, Location],
    undo: Sequence[str],
    options: RunOptions,
    done: Correction,
) -> None:
    store = writer.store
    rows = store.table.read(["id", "row_number"]).to_pydict()
    edits = list(_edits(store, rows, folders, done.unmatched))
    spread = partial(
        map_in_order, stage="correct", progress=options.progress, workers=options.workers
    )
    with reading(len(edits), options.workers, options.progress):
        differs = spread(partial(_differs, store), edits)
        real = [edit for edit, counts in zip(edits, differs, strict=True) if counts]
        if twice := [
            key for key, n in Counter((e.record.id, e.kind) for e in real).items() if n > 1
        ]:
            raise UsageError(f"two edited files are the {twice[0][1]} of {twice[0][0]}; keep one")
        digests = spread(partial(_keep, store), real)
    done.changed.update(edit.kind for edit in real)
    done.unchanged = len(edits) - len(real)

    numbers = dict(zip(rows["id"], rows["row_number"], strict=True)) if undo else {}
    done.unmatched += [id_ for id_ in undo if id_ not in numbers]
    undone = store.table.records_at([numbers[id_] for id_ in undo if id_ in numbers])
    now: dict[int, dict[str, str]] = {one.number: {} for one in undone if one.corrections}
    done.undone = len(now)
    for (record, kind, *_), digest in zip(real, digests, strict=True):
        now.setdefault(record.number, dict(record.corrections))[kind] = digest

    stages = own_stages(store)
    adopt(writer, stages, retry_failed=False)
    for block, some in store.table.by_block(now).items():
        writer.update(block, partial(_with_corrections, writer, {n: now[n] for n in some}))
    remove_corrections(
        store.table.url, lambda n, kind, digest: n in now and now[n].get(kind) != digest
    )
    work_through(writer, stages, options, with_unread=False)
    finish(writer)
    done.pending = sum(one.status != OK for one in writer.store.table.records_at(list(now)))


def _edits(
    store: Store, rows: Mapping[str, list], folders: Mapping[str, Location], unmatched: list[str]
) -> Iterator[_Edit]:
    """Each picture in the folders that is named as `export` names a row's, in any format."""
    for kind, folder in folders.items():
        fs, root = filesystem(absolute(folder))
        if not fs.isdir(root):
            raise UsageError(
                f"{folder} is not a folder; give the one that holds the edited pictures"
            )
        stems = (name.removesuffix(".png") for name in names_in(Path(root), rows["id"]))
        numbers = dict(zip(stems, rows["row_number"], strict=True))
        names = [path.removeprefix(root).lstrip("/") for path in sorted(fs.find(root))]
        names = [n for n in names if image_stem(n) and not n.rpartition("/")[2].startswith("._")]
        found = {name: numbers.get(name.rpartition(".")[0]) for name in names}
        wanted = [number for number in found.values() if number is not None]
        records = {
            one.number: one
            for one in store.table.records_at(wanted, PICTURE_COLUMNS)
            if one.digests
        }
        for name, number in found.items():
            if number in records:
                yield _Edit(records[number], kind, name, join(absolute(folder), name))
            else:
                unmatched.append(name)


def _read(store: Store, edit: _Edit) -> Bytes:
    """An edited file, as the store would keep it."""
    placement = Maps(store, edit.record).placement
    shape, photograph = (placement.height, placement.width), edit.record.path
    try:
        source = png_text(patiently(read_bytes, edit.url)).get("Source")
        if source not in (None, edit.record.checksum):
            raise ImageError(f"{edit.url} was drawn for another photograph than {photograph}")
        if edit.kind == "disc":
            disc = load_mask(edit.url, shape, photograph)
            Landmarks.of_disc_mask(disc)  # Refuses what is no disc.
            return disc * np.uint8(255)
        vessels = load_vessels(edit.url, shape, photograph)
    except ImageError as error:
        raise UsageError(f"cannot take {edit.name} ({error}); nothing was corrected") from error
    return vessels.mask * np.uint8(255) if edit.kind == "mask" else vessels.picture()


def _differs(store: Store, edit: _Edit) -> bool:
    """A picture that is the model's own is no edit, or one grader's folder would undo another's."""
    exported = _EXPORTED[edit.kind]
    if is_untouched(Path(filesystem(edit.url)[1]), store.info.uid, f"{exported} {edit.name}"):
        return False
    given = _read(store, edit)
    for corrected in (True, False):
        pictures = Pictures(store, edit.record, corrected)
        with suppress(NoPicture):
            known = (pictures.correction(edit.kind), pictures.picture(exported))
            if any(np.array_equal(given, one) for one in known if one is not None):
                return False
    return True


def _keep(store: Store, edit: _Edit) -> str:
    return write_correction(store.table.url, edit.record.number, edit.kind, _read(store, edit))


def _with_corrections(writer: StoreWriter, rows: Mapping[int, Marks], block: pa.Table) -> pa.Table:
    cells = {
        "corrections": [spell_marks(has) for has in rows.values()],
        "corrected": [";".join(k for k in KINDS if k in has) or None for has in rows.values()],
    }
    after = with_rows(block, np.array(list(rows)) % writer.info.block_rows, pa.table(cells))
    return marks.with_readers_stale(block, after, writer.info)
