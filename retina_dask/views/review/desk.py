"""What the page asks of a store, and the decisions that it makes there."""

import threading
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import Unavailable, UsageError
from retina_dask.basics.files import is_local, make_folder
from retina_dask.basics.urls import filesystem, local_path
from retina_dask.cohort.table_formats import csv_text
from retina_dask.imaging.columns import QUALITY_FLAGS
from retina_dask.store.columns import OK
from retina_dask.store.decisions import decisions_url
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.views.review.index import DECISIONS, STATES, Decision, Index, Query
from retina_dask.views.review.sheet import described
from retina_dask.views.wording import figure, title, unit

PAGE = 48


class Desk:
    """One store under review. Decisions that it will not take are kept in `unsaved`, by id."""

    def __init__(self, store: Store) -> None:
        self._lock = threading.Lock()
        self.unsaved: dict[str, Decision] = {}
        self.unsaved_are_downloaded = True
        self.read_only = _is_read_only(store)
        self._stamps = _stamps(store)
        self.index = _index_of(store)

    def has_changed(self) -> bool:
        """Whether anyone else has written to the table since it was read."""
        with self._lock:
            return _stamps(self.index.store) != self._stamps

    def catch_up(self) -> None:
        if not self.has_changed():
            return
        with self._lock:
            stamps = _stamps(self.index.store)
            index = _index_of(Store.open(self.index.store))
            for place, id_ in _places_of(index, list(self.unsaved)):
                index.decided[place] = DECISIONS.index(self.unsaved[id_])
            self.index, self._stamps = index, stamps

    def standing(self) -> dict[str, Any]:
        """The counts at the head of the page."""
        index = self.index
        states = np.bincount(index.states(), minlength=len(STATES)).tolist()
        decided = np.bincount(index.decided, minlength=len(DECISIONS)).tolist()
        return {
            "total": len(index),
            "states": dict(zip(STATES, states, strict=True)),
            "decisions": dict(zip(("none", *DECISIONS[1:]), decided, strict=True)),
            "readOnly": self.read_only,
            "unsaved": len(self.unsaved),
        }

    def page(self, query: Query, start: int) -> dict[str, Any]:
        index = self.index
        places = index.select(query)
        start = max(0, min(start, len(places) - 1)) // PAGE * PAGE
        tiles = self._tiles(index, places[start : start + PAGE], query.sort)
        return {"found": len(places), "start": start, "size": PAGE, "tiles": tiles}

    def record(self, number: int, whole: bool = False) -> tuple[Store, Record]:
        """A row as the store has it now, which must still be the one that the page knows."""
        index = self.index
        store = Store.open(index.store)
        found = store.table.records_at([number], store.table.stored_schema.names * whole)
        if [one.id for one in found] != [index.texts["id"][index.place_of(number)].as_py()]:
            raise UsageError("this photograph is no longer in the store; reload the page")
        return store, found[0]

    def detail(self, number: int) -> dict[str, Any]:
        """All that is known of one photograph, and the same person's others."""
        index, (store, record) = self.index, self.record(number, whole=True)
        place = index.place_of(number)
        others = index.same_person(place)
        others = others[others != place]
        return {
            **self._tiles(index, np.array([place]))[0],
            **described(store, record, index),
            "others": self._tiles(index, others[:PAGE]),
            "otherCount": len(others),
        }

    def decide(self, number: int, id_: str, decision: Decision) -> dict[str, Any]:
        """Save a decision, or take one back. The answer has the one that it replaces."""
        with self._lock:
            index, (store, record) = self.index, self.record(number)
            if record.id != id_:
                raise UsageError("the store has changed; reload the page")
            if record.status != OK:
                raise UsageError(
                    f"this photograph is {record.status}, so there is nothing to judge"
                )
            self.read_only = not self._saved(store, number, decision)
            if self.read_only:
                self.unsaved[id_], self.unsaved_are_downloaded = decision, False
            else:
                self.unsaved.pop(id_, None)
            place = index.place_of(number)
            before, index.decided[place] = index.decided[place], DECISIONS.index(decision)
        tile = self._tiles(index, np.array([place]))[0]
        return {"tile": tile, "before": DECISIONS[before], "standing": self.standing()}

    def unsaved_table(self) -> str:
        """The decisions that are not in the store, as `correct --table` takes them."""
        with self._lock:
            self.unsaved_are_downloaded = True
            rows = [{"id": id_, "reviewed": made or "undo"} for id_, made in self.unsaved.items()]
        schema = pa.schema({"id": pa.string(), "reviewed": pa.string()})
        return csv_text(pa.Table.from_pylist(rows, schema)).decode("utf-8-sig")

    def _saved(self, store: Store, number: int, decision: Decision) -> bool:
        own = decisions_url("", number // store.info.block_rows).lstrip("/")
        is_known = _stamps(store).get(own) == self._stamps.get(own)
        try:
            store.table.decide({number: decision})
        except (OSError, Unavailable):
            return False
        if is_known:  # Our own write is no news, unless another reviewer's is in the same file.
            self._stamps |= {name: stamp for name, stamp in _stamps(store).items() if name == own}
        return True

    @staticmethod
    def _tiles(index: Index, places: Array, sort: str = "") -> list[dict[str, Any]]:
        shown = sort if sort in index.numeric else next(iter(index.measures), None)
        units = {column.name: unit(column.unit) for column in index.store.info.declared}

        def value(place: int) -> str | None:
            if shown is None or np.isnan(number := index.values(shown)[place]):
                return None
            return f"{title(shown)} {figure(float(number))} {units.get(shown, '')}".strip()

        return [
            {
                **texts,
                "row": int(index.numbers[place]),
                "state": STATES[index.states(place)],
                "automatic": index.automatic_state(place),
                "decision": DECISIONS[index.decided[place]],
                "site": index.sites[place] if index.site_name else None,
                "outlying": [title(name) for name in _parts(index.outlying[place])],
                "flags": [
                    {"title": title(flag), "meaning": QUALITY_FLAGS.get(flag, "")}
                    for flag in _parts(index.flags[place])
                ],
                "value": value(place),
            }
            for place, texts in zip(places, map(index.texts_at, places), strict=True)
        ]


def _index_of(store: Store) -> Index:
    index = Index(store)
    pa.default_memory_pool().release_unused()  # Arrow would keep twice what the index holds.
    return index


def _parts(joined: str | None) -> list[str]:
    return joined.split(";") if joined else []


def _places_of(index: Index, ids: list[str]) -> list[tuple[int, str]]:
    found = pc.is_in(index.texts["id"], pa.array(ids, pa.string()))
    return [(place, index.texts["id"][place].as_py()) for place in np.flatnonzero(found).tolist()]


def _stamps(store: Store) -> dict[str, str]:
    """Something that changes with each of the table's files."""
    fs, path = filesystem(store.table.url)
    fs.invalidate_cache(path)
    return {
        entry["name"].rpartition("/")[2]: str([entry.get(key) for key in ("mtime", "ino", "ETag")])
        for entry in fs.ls(path, detail=True)
        if entry["name"].endswith((".parquet", "zarr.json"))
    }


def _is_read_only(store: Store) -> bool:
    """As far as can be told before a first decision."""
    try:
        if is_local(store.url):
            make_folder(local_path(store.table.url))
    except UsageError:
        return True
    return False
