"""The `verify` verb: read a store back, compare it with its checksums, and mend what can be."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from retina_dask.basics.errors import BROKEN, DONE, DamageError, Unavailable
from retina_dask.basics.files import Location, list_files, read_if_there, write_whole
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import progress_bar, run_tasks
from retina_dask.store import copies, marks, shards
from retina_dask.store.columns import OK, PENDING, REMOVED
from retina_dask.store.corrections import correction_urls
from retina_dask.store.decisions import decisions_url
from retina_dask.store.info import STORE_FORMAT
from retina_dask.store.reader import Changed, Store
from retina_dask.store.records import RECORD_COLUMNS, Record, records_of
from retina_dask.store.removed import removed_url
from retina_dask.store.root import METADATA, stated_in
from retina_dask.store.tables import conform, equal, known
from retina_dask.store.writer import StoreWriter, open_writer

_DAMAGED_REMEDY = "Run `retina-dask verify --repair`."
_REDO_REMEDY = "They are marked to be redone: run the command that made the store again."


@dataclass(frozen=True)
class Verification:
    """`damaged_files` are named within the store; `damaged_images` is how many must be redone.

    `lost_files` are those among them that held people's own work, and have no sound copy left.
    """

    checked: int
    damaged_images: int
    damaged_files: tuple[str, ...]
    lost_files: tuple[str, ...]
    repaired: bool

    @property
    def sound(self) -> bool:
        return not self.damaged_files

    @property
    def exit_status(self) -> int:
        return DONE if self.sound else BROKEN

    def to_dict(self) -> dict[str, Any]:
        return {"sound": self.sound, **vars(self)}

    def __str__(self) -> str:
        if self.sound:
            return f"{self.checked:,} images checked; no damage found"
        lines = [f"{self.damaged_images:,} images are affected by damaged or missing files:"]
        lines += [f"  {name}" for name in self.damaged_files]
        lines += [
            f"{name} has no sound copy: restore it, or delete both and make its changes again."
            for name in self.lost_files
        ]
        mended = _REDO_REMEDY if self.damaged_images else "The rest was mended from its copies."
        return "\n".join([*lines, mended if self.repaired else _DAMAGED_REMEDY])


@dataclass
class _Findings:
    """Damage, by what mends it. Files are URLs."""

    checked: int = 0
    finished: int = 0
    metadata: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)
    # By array and shard, the rows whose maps are gone; none if only the file's index is damaged.
    maps: dict[tuple[str, int], list[int]] = field(default_factory=dict)


def verify_store(
    location: Location | Store, repair: bool, workers: int | None, progress: bool
) -> Verification:
    """Check every file. Trouble that may pass, such as a busy server, is raised and not counted."""
    store, found = Store.open(location), _Findings()
    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(store.url, repairing=True)) if repair else None
        store = writer.store if writer else store
        _check_table(store, found)
        if store.info.images and store.info.blocks_format == STORE_FORMAT:
            _check_metadata(store, found)
        stack.enter_context(reading(found.finished, workers, progress))
        bar = stack.enter_context(progress_bar(found.finished, "verify", progress))
        batches = _batches(store, found.blocks)
        for batch, lost in run_tasks(
            partial(_check_maps, store), batches, "verify", workers=workers
        ):
            found.checked += len(batch)
            found.maps |= lost
            bar.update(len(batch))
        files = [*found.metadata, *found.ids, *found.copies, *found.lost]
        files += [store.table.block_url(number) for number in found.blocks]
        files += [store.shard(*place).url for place in found.maps]
        if writer is not None and files:
            _repair(writer, found)
    size, length = store.info.block_rows, store.info.images
    images = len({row for rows in found.maps.values() for row in rows})
    images += sum(min(size, length - number * size) for number in found.blocks)
    names = [
        tuple(sorted(u.removeprefix(f"{store.url}/") for u in us)) for us in (files, found.lost)
    ]
    return Verification(found.checked, images, names[0], names[1], repair and bool(files))


def _check_table(store: Store, found: _Findings) -> None:
    table, info = store.table, store.info
    names = {name.removesuffix(copies.SPARE) for name in list_files(table.url)}
    optional = [
        removed_url(table.url),
        *(decisions_url(table.url, n) for n in range(table.block_count)),
    ]
    by_people = [url for url in optional if url.rpartition("/")[2] in names]
    for number in range(table.block_count):
        try:
            block = table.stored(number, RECORD_COLUMNS)
        except DamageError:
            found.blocks.append(number)
            continue
        found.finished += int(equal(block["status"], OK).sum())
        if info.blocks_format == STORE_FORMAT:
            found.copies += copies.unsound_copies(table.block_url(number))
        if not _ids_hold(store, number, block["id"].to_pylist()):
            found.ids.append(shards.ids_url(store.url, number))
        for record in records_of(block.filter(known(block["corrections"]))):
            by_people += [] if record.number in info.erasing else correction_urls(table.url, record)
    for url in by_people:
        unsound = copies.unsound_copies(url)
        if len(unsound) == 2:
            found.lost.append(url)
        elif unsound != [url] or read_if_there(url) is not None:  # Or its first write was cut off.
            found.copies += unsound


def _ids_hold(store: Store, number: int, ids: list[str | None]) -> bool:
    """Whether the `image` coordinate agrees with the table, or a writer has yet to make it."""
    stored = shards.read_ids(store.url, store.info, number)
    if stored is None or stored == ids:
        return stored is not None
    now = Store.open(store)
    return (
        now.info.untidy
        or bool(now.info.erasing)
        or now.table.stored(number, ["id"])["id"].to_pylist() != ids
    )


def _check_metadata(store: Store, found: _Findings) -> None:
    expected = shards.array_metadata(store.info)
    groups = (store.url, store.table.url)
    found.metadata += [f"{group}/{METADATA}" for group in groups if stated_in(group) is None]
    root = _json_at(f"{store.url}/{METADATA}").get("consolidated_metadata", {})
    inline = root.get("metadata", {}) if isinstance(root, dict) else {}
    for name, metadata in expected.items():
        url = f"{store.url}/{name}/{METADATA}"
        if not _describes(_json_at(url), metadata):
            found.metadata.append(url)
        if not _describes(inline.get(name, {}), metadata):
            found.metadata.append(f"{store.url}/{METADATA}")
    found.metadata = list(dict.fromkeys(found.metadata))


def _describes(stated: dict[str, Any], expected: dict[str, Any]) -> bool:
    """An append that did not finish may have made an array longer."""
    length, *shape = stated.get("shape") or [-1]
    same = all(stated.get(key) == expected[key] for key in expected if key != "shape")
    return same and length >= expected["shape"][0] and shape == expected["shape"][1:]


def _json_at(url: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_if_there(url) or b"{}", type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}


def _batches(store: Store, unreadable: list[int]) -> Iterator[list[Record]]:
    for number in sorted(set(range(store.table.block_count)) - set(unreadable)):
        block = store.table.block(number, RECORD_COLUMNS)
        records = records_of(block.filter(equal(block["status"], OK)))
        for _, batch in groupby(records, lambda record: record.number // store.info.batch_size):
            yield list(batch)


def _check_maps(store: Store, batch: list[Record]) -> dict[tuple[str, int], list[int]]:
    lost: dict[tuple[str, int], list[int]] = defaultdict(list)
    number = batch[0].number // store.info.batch_size
    for name in store.info.arrays:
        having = [record for record in batch if name in record.digests]
        if not having or store.shard(name, number).holds(
            {r.number: r.digests[name] for r in having}
        ):
            continue
        readable = True
        for record in having:
            try:
                store.read_map(name, record)
            except DamageError:
                lost[name, number].append(record.number)
            except Changed:
                readable = False
        if readable and not store.shard(name, number).has_sound_index:
            lost.setdefault((name, number), [])
    return dict(lost)


def _repair(writer: StoreWriter, found: _Findings) -> None:
    for url in {copy.removesuffix(copies.SPARE) for copy in found.copies}:
        if (sound := copies.read_either(url)) is None:
            raise Unavailable(f"file out of reach: {url}")
        for copy in (url + copies.SPARE, url):
            write_whole(copy, sound)
    writer.commit(format_version=STORE_FORMAT)
    for number in found.blocks:
        writer.write_block(_bare_block(writer.store, number))
    writer.migrate()
    writer.describe_again()
    writer.commit(untidy=writer.info.untidy or bool(found.ids))
    stale: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
    for (name, shard), rows in found.maps.items():
        block = shard * writer.info.batch_size // writer.info.block_rows
        stale[block].append((writer.info.maker_of(name), rows))
    for number, losses in stale.items():
        writer.update(number, partial(_with_losses, losses))
    for place, rows in found.maps.items():
        writer.store.shard(*place).rebuild(rows)


def _with_losses(losses: list[tuple[str, list[int]]], block: pa.Table) -> pa.Table:
    for stage, rows in losses:
        block = marks.with_stale(block, np.isin(block["row_number"], rows), stage)
    return block


def _bare_block(store: Store, number: int) -> pa.Table:
    """Rows with nothing but the ids in the `image` coordinate, for the next run to fill."""
    first = number * store.info.block_rows
    length = min(store.info.block_rows, store.info.images - first)
    ids = shards.read_ids(store.url, store.info, number) or [None] * length
    nameless = [first + at for at, id_ in enumerate(ids) if id_ is None]
    for shard, rows in groupby(nameless, lambda row: row // store.info.batch_size):
        numbers = list(rows)
        for name in store.info.arrays:  # No later removal could find these maps.
            store.shard(name, shard).erase(numbers)
    states = [REMOVED if id_ is None else PENDING for id_ in ids]
    cells = {"row_number": first + np.arange(length), "id": ids, "status": states}
    return conform(pa.table(cells), store.table.stored_schema)
