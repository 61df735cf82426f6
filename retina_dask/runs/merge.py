"""The `merge` verb: the rows of several stores of one model in one, with nothing segmented."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import DamageError, UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute
from retina_dask.evaluation.summary import some_of
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import progress_bar, run_tasks
from retina_dask.runs.adopting import adopt, outdated
from retina_dask.runs.archive import RunStatus, finish, own_stages, status_after
from retina_dask.runs.settings import differences_of
from retina_dask.runs.working import RunOptions, work_through
from retina_dask.stages.stage import Stage
from retina_dask.store.columns import OK
from retina_dask.store.corrections import read_correction, write_correction
from retina_dask.store.decisions import save_decisions
from retina_dask.store.facts import sources_of
from retina_dask.store.info import StoreInfo, StoreSettings, packed
from retina_dask.store.models import copy_models
from retina_dask.store.own_columns import joined, retyped
from retina_dask.store.reader import Store
from retina_dask.store.records import RECORD_COLUMNS, Record, records_of
from retina_dask.store.removed import Removed, file_signs, person_signs
from retina_dask.store.root import read_info
from retina_dask.store.tables import conform, differ, known
from retina_dask.store.writer import StoreWriter, check_free, open_writer

_COLUMNS = ["row_number", "id", "path", "checksum", "corrections", "reviewed"]


def merge_stores(locations: Sequence[Location], output: Location, options: RunOptions) -> RunStatus:
    """Add to `output` each row that it lacks, a block at a time. So a second call goes on."""
    url = absolute(output)
    check_free(url)
    given = {one.url: one for one in (Store.open(at, "segment", "measure") for at in locations)}
    sources = [store for store in given.values() if store.url != url]
    if not sources:
        raise UsageError("there is nothing to merge; name a store beside the output")

    def choose(present: list[Store]) -> tuple[StoreSettings, Removed, list[Array], list[Array]]:
        stores = [*present, *sources]
        removed = Removed()
        for store in stores:
            removed.join(Removed.read(store.table.url))
        barred = [_barred(store, removed) for store in stores]
        return _settings(stores), removed, barred, _winners(stores, barred)

    if read_info(url) is None:
        choose([])  # A refusal leaves no empty store behind.
    with open_writer(url, _empty_like(sources[0].info)) as writer:
        settings, removed, barred, winners = choose([writer.store])
        writer.erase(barred[0])
        if removed:
            kept = Removed.read(writer.store.table.url)
            kept.join(removed)
            kept.write(writer.store.table.url)
        stages = _declare(writer, sources, settings)
        total = sum(map(len, winners[1:]))
        with (
            reading(total, options.workers, options.progress),
            progress_bar(total, "merge", options.progress) as bar,
        ):
            for source, numbers in zip(sources, winners[1:], strict=True):
                for block, some in source.table.by_block(numbers).items():
                    _append(writer, source, block, some, stages, options.workers)
                    bar.update(len(some))
        work_through(writer, stages, options, with_unread=False)
        finish(writer)
    return status_after(Store.open(url), np.empty(0, int), left_out=sum(map(len, barred)))


def _empty_like(info: StoreInfo) -> StoreInfo:
    same = ("kind", "model", "settings", "side", "batch_size", "block_rows", "arrays")
    return StoreInfo(uid=uuid.uuid4().hex, **{name: getattr(info, name) for name in same})


def _settings(stores: Sequence[Store]) -> StoreSettings:
    """Stores must agree on all that decides a map. What one has measured, all will have."""
    every = [store.info.settings for store in stores]
    shared = {
        "measures": any(settings.measures for settings in every),
        "dicom_person": any(settings.dicom_person for settings in every),
        "names": next((settings.names for settings in every if settings.names), None),
    }
    first, *others = (msgspec.structs.replace(settings, **shared) for settings in every)
    for store, settings in zip(stores[1:], others, strict=True):
        if differences := differences_of(store.info, stores[0].info, settings, first):
            raise UsageError(
                f"{store.url} was made another way than {stores[0].url} ({differences}); "
                "only stores of one model and one set of settings can be merged"
            )
    return first


def _barred(store: Store, removed: Removed) -> Array:
    """The rows of people removed anywhere, and of photographs that another store has removed."""
    if not removed:
        return np.empty(0, int)
    elsewhere = removed.without(Removed.read(store.table.url))
    numbers = []
    for block in store.table.blocks(["row_number", "path", "checksum", *sources_of("person")]):
        for row in block.to_pylist():
            # Another site may use the same id, or even path, for someone else.
            file = {"checksum": row["checksum"]} if row["checksum"] else {"path": row["path"]}
            if removed.holds(person_signs(row)) or elsewhere.holds(file_signs(file)):
                numbers.append(row["row_number"])
    return np.array(numbers, int)


def _winners(stores: Sequence[Store], barred: Sequence[Array]) -> list[Array]:
    """For each store, the rows to keep. Of one photograph under one id, the fullest row stands."""
    tables = [store.table.read(_COLUMNS) for store in stores]
    tables = [
        t.filter(~np.isin(t["row_number"], out)) for t, out in zip(tables, barred, strict=True)
    ]
    rows = pa.concat_tables(tables).combine_chunks()
    store_of = np.repeat(np.arange(len(stores)), [table.num_rows for table in tables])
    worked_on = known(rows["corrections"]) | known(rows["reviewed"])
    was_read = known(rows["checksum"])
    order = np.lexsort((~was_read, ~worked_on, store_of > 0))
    winner = order[np.asarray(pc.index_in(rows["id"], rows["id"].take(order)), int)]
    losers = np.flatnonzero(winner != np.arange(rows.num_rows))
    lost, won = rows.take(losers), rows.take(winner[losers])
    by_content = was_read[losers] & was_read[winner[losers]]
    clash = np.where(by_content, differ(lost, won, ["checksum"]), differ(lost, won, ["path"]))

    def refuse(where: Mask, what: str, remedy: str) -> None:
        if where.any():
            at = losers[where][0]
            places = f"{stores[store_of[winner[at]]].url} and {stores[store_of[at]].url}"
            ids = some_of(lost["id"].filter(where).to_pylist(), 5)
            raise UsageError(f"{places} {what} under the ids {ids}; {remedy}")

    refuse(clash, "hold different photographs", "give one of them other ids, through a manifest")
    undone = worked_on[losers] & differ(lost, won, ["corrections", "reviewed"])
    refuse(undone, "hold different corrections or decisions", "make them agree with `correct`")
    stands = winner == np.arange(rows.num_rows)
    return [np.asarray(rows["row_number"])[stands & (store_of == at)] for at in range(len(stores))]


def _declare(writer: StoreWriter, sources: Sequence[Store], settings: StoreSettings) -> list[Stage]:
    """Give the output every array, column and stage that any store has."""
    stores = [writer.store, *sources]
    infos = [store.info for store in stores]
    owns = [store.table.read(["id", *store.info.own_schema.names]) for store in stores]
    own = joined([table.drop_columns("id") for table in owns], [len(table) for table in owns])
    for source in sources:
        copy_models(source.url, writer.store.url)
    writer.commit(
        settings=settings,
        arrays={name: one for info in reversed(infos) for name, one in info.arrays.items()},
        stages={name: one for info in reversed(infos) for name, one in info.stages.items()},
        columns=tuple({one.name: one for info in infos for one in info.columns}.values()),
        own=packed(own.schema),
        runs=tuple({repr(run): run for info in infos for run in info.runs}.values()),
        duplicates_due=True,
    )
    stages = own_stages(writer.store)
    adopt(writer, stages, retry_failed=False)
    return stages


def _append(
    writer: StoreWriter,
    source: Store,
    block: int,
    numbers: list[int],
    stages: Sequence[Stage],
    workers: int | None,
) -> None:
    """Maps, corrections and decisions go first. They count once their rows are committed."""
    store, first = writer.store, writer.info.images
    rows = source.table.stored(block).take(np.array(numbers) % source.info.block_rows)
    places = enumerate(records_of(rows.select(list(RECORD_COLUMNS))), first)
    batches = (dict(some) for _, some in groupby(places, lambda p: p[0] // store.info.batch_size))
    for _ in run_tasks(partial(_copy_maps, source, store), batches, "merge", workers=workers):
        pass
    decided = source.table.block(block, ["row_number", "checksum", "reviewed"])
    moved = dict(zip(numbers, range(first, first + len(numbers)), strict=True))
    choices = {
        moved[row["row_number"]]: (row["checksum"], row["reviewed"])
        for row in decided.filter(known(decided["reviewed"])).to_pylist()
        if row["row_number"] in moved
    }
    for number, some in store.table.by_block(choices).items():
        save_decisions(store.table.url, number, {row: choices[row] for row in some})
    for field in store.info.own_schema:
        if (at := rows.schema.get_field_index(field.name)) >= 0:
            rows = rows.set_column(at, field, retyped(rows[field.name], field.type))
    writer.append([outdated(conform(rows, store.table.stored_schema), stages)])


def _copy_maps(source: Store, store: Store, records: dict[int, Record]) -> None:
    size, first = store.info.batch_size, min(records)
    for name in store.info.arrays:
        maps: dict[int, Array | None] = dict.fromkeys(records)
        for number, record in records.items():
            if name in record.digests:
                # A pending row may have lost its maps already; it is made again where it goes.
                with suppress(*[DamageError] * (record.status != OK)):
                    maps[number] = source.read_map(name, record)
        if any(values is not None for values in maps.values()):
            store.shard(name, first // size).write(maps, afresh=first % size == 0)
    for number, record in records.items():
        for kind in record.corrections:
            picture = read_correction(source.table.url, record, kind)
            assert picture is not None
            write_correction(store.table.url, number, kind, picture)
