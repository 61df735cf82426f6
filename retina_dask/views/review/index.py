"""The few columns of a store that the page filters, searches and sorts by, held in memory."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.cohort.outliers import Fences, outlier_columns, site_column
from retina_dask.cohort.rule import usable
from retina_dask.imaging.columns import QUALITY_GRADES
from retina_dask.parallel.workers import map_in_order
from retina_dask.store.columns import ACCEPT, FAILED, OK, PENDING, REJECT
from retina_dask.store.decisions import KEYS, graded, with_decisions
from retina_dask.store.reader import Store
from retina_dask.store.tables import as_text, equal, known, with_columns
from retina_dask.views.wording import (
    KEY_MEASURES,
    KEY_QUALITIES,
    in_best_unit,
    with_micrometres,
)

Decision: TypeAlias = Literal["accept", "reject"] | None

STATES = (*QUALITY_GRADES, "ungraded", FAILED, PENDING)
DECISIONS = (None, ACCEPT, REJECT)
ANY_FLAG = "any"
# So many rows at a time keep the working arrays small.
_SLICE = 2**15
_TEXTS = ("id", "person", "visit", "laterality")
# Each state's place in `STATES` once each decision is made.
_STATE_AFTER = np.array(
    [
        [STATES.index(one) for one in graded(pa.array(STATES), pa.repeat(choice, 6)).to_pylist()]
        for choice in pa.array(DECISIONS)
    ],
    np.int8,
)


@dataclass(frozen=True)
class Query:
    """What the grid is to show. `site` is a place in `Index.sites`.

    The same query gives the same rows whatever has been decided since, so that no page shifts
    under the reviewer. A page that wants them afresh changes `turn`.
    """

    find: str = ""
    grade: str = ""
    flag: str = ""
    site: int | None = None
    decision: Literal["", "none", "accept", "reject"] = ""
    outliers: bool = False
    sort: str = ""
    descending: bool = False
    turn: str = ""


class Coded:
    """A column of few distinct texts: each row's place among the sorted `words`, or -1."""

    def __init__(self, values: pa.ChunkedArray) -> None:
        words = values.unique().drop_null().sort()
        words = words.filter(pc.not_equal(words, ""))
        self.words: list[str] = words.to_pylist()
        self.codes: Array = pc.index_in(values, words).fill_null(-1).to_numpy()

    def __getitem__(self, place: int) -> str | None:
        return None if self.codes[place] < 0 else self.words[self.codes[place]]

    def counts(self) -> list[int]:
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:].tolist()


class Index:
    """A store's rows as they stood when it was read. A row's `place` is its position here."""

    def __init__(self, store: Store) -> None:
        self.store = store
        schema = store.table.schema
        self.numeric = {
            field.name
            for field in schema
            if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
        }
        self.site_name = site_column(store)
        held = with_micrometres((*KEY_MEASURES, *KEY_QUALITIES), self.numeric)
        rows = self._read([*held, *outlier_columns(store)])
        self.numbers: Array = rows["row_number"].to_numpy()
        self.texts = rows.select(_TEXTS)
        self._held = {name: _floats(rows[name]) for name in held}
        filled = [name for name in held if known(rows[name]).any()]
        self.measures = in_best_unit(KEY_MEASURES, filled)
        self.qualities = in_best_unit(KEY_QUALITIES, filled)

        grade = rows["quality_grade"].fill_null("ungraded")
        state = pc.if_else(pc.equal(rows["status"], OK), grade, rows["status"])
        self._automatic = pc.index_in(state, pa.array(STATES)).to_numpy()
        self.decided = np.array(pc.index_in(rows["reviewed"], pa.array(DECISIONS)), np.int8)
        self.decided[self._automatic >= STATES.index(FAILED)] = 0
        self.flags = Coded(rows["quality_flags"])
        self.sites = Coded(as_text(rows[self.site_name] if self.site_name else rows["id"][:0]))
        rows = with_columns(
            rows, {"quality_grade": graded(rows["quality_grade"], rows["reviewed"])}
        )
        self._usable = usable(rows)
        fences = Fences.of_table(rows, self.site_name)
        parts = (rows.slice(start, _SLICE) for start in range(0, len(rows), _SLICE))
        self.outlying = Coded(pa.chunked_array(map(fences.outliers, parts), pa.string()))
        self.select = lru_cache(8)(self._select)
        self.values = lru_cache(4)(self._values)
        self._order = lru_cache(4)(self._sorted)

    def __len__(self) -> int:
        return len(self.numbers)

    def place_of(self, number: int) -> int:
        place = int(np.searchsorted(self.numbers, number))
        if place == len(self) or self.numbers[place] != number:
            raise UsageError("the store has no such photograph; reload the page")
        return place

    def states(self, places: Any = slice(None)) -> Array:
        """Places in `STATES`, with people's decisions."""
        return _STATE_AFTER[self.decided[places], self._automatic[places]]

    def texts_at(self, place: int) -> dict[str, str | None]:
        return self.texts.slice(place, 1).to_pylist()[0]

    def automatic_state(self, place: int) -> str:
        return STATES[self._automatic[place]]

    def flag_counts(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for flags, count in zip(self.flags.words, self.flags.counts(), strict=True):
            for flag in flags.split(";"):
                found[flag] = found.get(flag, 0) + count
        return found

    def same_person(self, place: int) -> Array:
        people = self.texts["person"]
        return np.flatnonzero(equal(people, people[place]))

    @cached_property
    def cohort(self) -> dict[str, Array]:
        """The sorted values of each key column, among the usable photographs."""
        columns = {name: self._held[name] for name in (*self.measures, *self.qualities)}
        return {name: np.sort(one[self._usable & ~np.isnan(one)]) for name, one in columns.items()}

    def _read(self, extra: list[str]) -> pa.Table:
        """The automatic grade and the decision side by side, so that one can be taken back."""
        table = self.store.table
        names = ["row_number", "status", "quality_grade", "quality_flags", "reviewed", *_TEXTS]
        names = list(dict.fromkeys([*names, *extra]))

        def read(number: int) -> pa.Table:
            block = table.block(number, [*names, *KEYS], decided=False)
            decided = with_decisions(block.select([*KEYS, "reviewed"]), table.url, number)
            return with_columns(block.select(names), {"reviewed": decided["reviewed"]})

        blocks = map_in_order(read, range(table.block_count), "table")
        return pa.concat_tables(blocks) if blocks else table.read(names)

    def _select(self, query: Query) -> Array:
        """The places of a query's rows, in its order. What is exactly sought comes first."""
        kept = self._filtered(query)
        if not (sought := query.find.strip()):
            return self._in_order(kept, query)
        named, person = self.texts["id"], self.texts["person"]
        exact = kept & (equal(named, sought) | equal(person, sought))
        kept &= _holds(named, sought) | _holds(person, sought)
        return np.concatenate([self._in_order(exact, query), self._in_order(kept & ~exact, query)])

    def _filtered(self, query: Query) -> Mask:
        kept = np.ones(len(self), bool)
        if query.grade:
            kept &= np.isin(self.states(), [n for n, s in enumerate(STATES) if s == query.grade])
        if query.flag:
            wanted = [query.flag in (ANY_FLAG, *flags.split(";")) for flags in self.flags.words]
            kept &= np.array([*wanted, False])[self.flags.codes]
        if query.site is not None and self.site_name:
            kept &= self.sites.codes == query.site
        if query.decision:
            kept &= self.decided == ("none", ACCEPT, REJECT).index(query.decision)
        if query.outliers:
            kept &= self.outlying.codes >= 0
        return kept

    def _in_order(self, kept: Mask, query: Query) -> Array:
        if not query.sort:
            return np.flatnonzero(kept)[:: -1 if query.descending else 1]
        order = self._order(query.sort, query.descending)
        return order[kept[order]]

    def _sorted(self, name: str, descending: bool) -> Array:
        """Missing values come last either way."""
        if name in _TEXTS:
            way = "descending" if descending else "ascending"
            return pc.array_sort_indices(self.texts[name], way).to_numpy().astype(np.int32)
        values = self.values(name)
        # NumPy's quick sort gives way to a slow one at the sight of a NaN.
        return np.nan_to_num(-values if descending else values, nan=np.inf).argsort()

    def _values(self, name: str) -> Array:
        """Any column of numbers, NaN where missing. One that is not held is read now."""
        if name in self._held:
            return self._held[name]
        if name not in self.numeric:
            raise UsageError(f"the table has no column of numbers called {name!r}")
        rows = self.store.table.read(["row_number", name])
        values = np.full(self.store.info.images, np.nan)
        values[rows["row_number"].to_numpy()] = rows[name].to_numpy()
        return values[self.numbers]


def _floats(values: pa.ChunkedArray) -> Array:
    return values.to_numpy().astype(np.float32)


def _holds(texts: pa.ChunkedArray, part: str) -> Mask:
    return np.array(pc.match_substring(pc.utf8_lower(texts), part.lower()).fill_null(False))
