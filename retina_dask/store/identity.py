"""Which stored row is each listed file's: one row for each photograph, and the right one.

A row is its photograph's, wherever that has gone and whatever it is called now. So files and rows
are paired by place if the content there is the same, then by content, and only then by place or id
alone. A row goes to another photograph only in place, or on the word of an input most of whose
other ids hold the photographs that the store has for them.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.decoding.sources import file_checksum
from retina_dask.inputs.walking import states
from retina_dask.store.tables import differ, known, take

# What is needed of the stored rows. A listing's `checksum` is null unless it comes from a store.
IDENTITY_COLUMNS = (
    *("row_number", "id", "named", "origin", "path"),
    *("file_size", "file_stamp", "checksum"),
)
_READERS = 8
_SLICE = 65_536


@dataclass(frozen=True)
class Matching:
    """For each listed file, its row's number or -1, its id, and whether its row must start again.

    `dropped` are the numbers of rows that no longer stand for anything. `continued` are the
    inputs that list some of what they listed before, and so are not new lists under an old name.
    """

    rows: Array
    ids: pa.ChunkedArray
    replaced: Mask
    dropped: Array
    continued: pa.Array


def match(stored: pa.Table, listed: pa.Table, replace: bool) -> Matching:
    """Pair a store's rows with a listing's. With `replace`, any file may take the row of its id."""
    if not stored.num_rows:
        nobody = np.full(listed.num_rows, -1)
        return Matching(nobody, listed["id"], nobody >= 0, nobody[:0], pa.array([], pa.string()))
    pairs = _Pairs(stored, listed.select(IDENTITY_COLUMNS[1:]))
    displaced = pairs.by_place()
    pairs.by_content(displaced)
    pairs.in_place(displaced)
    pairs.by_id(replace)
    ids = pairs.ids()
    dropped = pairs.left_for_nothing(ids, displaced, replace)
    numbers = np.asarray(stored["row_number"])
    rows = np.where(pairs.at >= 0, numbers[pairs.at], -1)
    return Matching(rows, ids, pairs.replaced, numbers[dropped], pairs.continued())


class _Pairs:
    """`at` is the position in `old` of each row of `new`, or -1."""

    def __init__(self, old: pa.Table, new: pa.Table) -> None:
        self.old, self.new = old, new
        self.at = np.full(new.num_rows, -1)
        self.free = np.ones(old.num_rows, bool)
        self.replaced = np.zeros(new.num_rows, bool)
        self.was_read, self.present = known(old["checksum"]), known(new["file_stamp"])
        self._checksums: dict[int, str | None] = {}

    def by_place(self) -> dict[int, int]:
        """Pair what has not moved. Returns, by file, the rows whose place holds something else."""
        olds, news = self._alike("id")
        same = ~self._differ(olds, news, "path")
        self._join(olds[same], news[same])
        self._join(*self._alike("path", self._is(pc.not_equal(self.old["path"], ""))))
        news = np.flatnonzero((self.at >= 0) & self.present)
        news = news[self.was_read[self.at[news]] & self._differ(self.at[news], news, "file_stamp")]
        other = self._differ(self.at[news], news, "file_size")
        now = self._read(news[~other])
        # A file that cannot be read just now says nothing about its content.
        before = self.old["checksum"].take(self.at[news[~other]])
        other[~other] = self._is(pc.not_equal(now, before))
        displaced = dict(zip(news[other].tolist(), self.at[news[other]].tolist(), strict=True))
        self.free[self.at[news[other]]], self.at[news[other]] = True, -1
        return displaced

    def by_content(self, displaced: dict[int, int]) -> None:
        """Pair links, copies under the same id, and files that have left their rows' places."""
        self._join(*self._alike("file_stamp"))
        sizes = self.new["file_size"].filter(self.at < 0).drop_null()
        maybe = self.free & self.was_read & self._is(pc.is_in(self.old["file_size"], sizes))
        if not maybe.any():
            return
        left = np.zeros_like(maybe)
        left[[*displaced.values(), *self._alike("id")[0]]] = True
        others = np.flatnonzero(maybe & ~left)
        stamps = self._stamps_now(others)
        left[others] = ~self._is(pc.equal(stamps, self.old["file_stamp"].take(others)))
        olds = np.flatnonzero(maybe & left)
        fitting = self._is(pc.is_in(self.new["file_size"], self.old["file_size"].take(olds)))
        news = np.flatnonzero((self.at < 0) & fitting)
        self._read(news)
        for with_id in (True, False):
            olds, news = olds[self.free[olds]], news[self.at[news] < 0]
            keys = [self.old["checksum"].take(olds), self._read(news)]
            if with_id:
                ids = self.old["id"].take(olds), self.new["id"].take(news)
                keys = [
                    pc.binary_join_element_wise(*key, "") for key in zip(keys, ids, strict=True)
                ]
            first, second = _one_to_one(*keys)
            self._join(olds[first], news[second])

    def in_place(self, displaced: dict[int, int]) -> None:
        """A new photograph where another lay takes its row."""
        for new, old in displaced.items():
            if self.at[new] < 0 and self.free[old]:
                self.at[new], self.free[old], self.replaced[new] = old, False, True

    def by_id(self, replace: bool) -> None:
        """Settle the ids that a row and a file in another place both claim, or refuse."""
        olds, news = self._alike("id")
        was_read, present = self.was_read[olds], self.present[news]
        first_is_there = known(self._stamps_now(olds))
        same_input = ~self._differ(olds, news, "origin")
        vouched = self._vouched(news, was_read) & (same_input | ~first_is_there)
        same_size = ~self._differ(olds, news, "file_size")
        never_there = ~known(self.old["file_size"].take(olds))
        unread = same_input | vouched | never_there | (same_size & ~first_is_there)
        for at in np.flatnonzero(~was_read & ~unread & same_size):  # A copy of a half-done archive.
            first = file_checksum(self.old["path"][olds[at]].as_py())
            unread[at] = first == self._read(news[at : at + 1])[0].as_py()
        same_name = self._is(pc.equal(_names(self.old, olds), _names(self.new, news)))
        left_behind = was_read & ~present & vouched & same_name & ~same_input
        allowed = np.where(was_read, present & vouched, unread) | left_behind | replace
        if not allowed.all():
            self._refuse(olds[~allowed], news[~allowed])
        self._join(olds, news)
        self.replaced[news] = ~left_behind

    def ids(self) -> pa.ChunkedArray:
        """A manifest's word, else a row's earlier id for as long as that still names its file."""
        news = np.flatnonzero((self.at >= 0) & ~self._is(self.new["named"]))
        news = news[self._differ(self.at[news], news, "id")]
        if not len(news):
            return self.new["id"]
        ids = self.new["id"].to_pylist()
        kept = {}
        columns = ["id", "named", "origin", "path"]
        rows = (
            t.select(columns).take(at) for t, at in ((self.old, self.at[news]), (self.new, news))
        )
        for at, old, new in zip(news, *(table.to_pylist() for table in rows), strict=True):
            chosen = old["named"] or not old["path"].endswith(old["id"].lstrip("./"))
            if old["origin"] != new["origin"] if chosen else _ends_with(new["path"], old["id"]):
                kept[old["id"]] = at
        # An earlier id gives way to a file that is listed under it.
        while taken := kept.keys() & (set(ids) - {ids[at] for at in kept.values()}):
            kept = {id_: at for id_, at in kept.items() if id_ not in taken}
        for id_, at in kept.items():
            ids[at] = id_
        return pa.chunked_array([ids], pa.string())

    def left_for_nothing(
        self, ids: pa.ChunkedArray, displaced: dict[int, int], replace: bool
    ) -> Mask:
        """Rows without a result that their own input has dropped, and rows that lost their id."""
        origins, fruitful = self.old["origin"], self.old["origin"].filter(self.was_read)
        listed_again = self._is(pc.is_in(origins, pc.unique(self.new["origin"])))
        listed_again &= ~self._is(pc.is_in(origins, pc.unique(fruitful)))
        listed_again |= self._is(pc.is_in(origins, self.continued()))
        void = self.free & ~self.was_read & listed_again
        olds = np.flatnonzero(self.free & ~void)
        news = np.asarray(pc.index_in(self.old["id"].take(olds), ids).fill_null(-1))
        olds, news = olds[news >= 0], news[news >= 0]
        lost = ~self.was_read[olds] | np.isin(olds, list(displaced.values())) | replace
        if not lost.all():
            self._refuse(olds[~lost], news[~lost])
        void[olds] = True
        return void

    def continued(self) -> pa.Array:
        news = np.flatnonzero((self.at >= 0) & ~self.replaced)
        again = np.zeros(len(self.at), bool)
        again[news] = ~self._differ(self.at[news], news, "origin")
        return pc.unique(self.new["origin"].filter(again))

    def _vouched(self, news: Array, was_read: Mask) -> Mask:
        """Whether at least half of the known ids of each file's input hold their photographs."""
        if not len(news):
            return was_read
        origins = np.asarray(pc.dictionary_encode(self.new["origin"].combine_chunks()).indices)
        paired = np.flatnonzero((self.at >= 0) & ~self.replaced & self.present)
        paired = paired[
            self.was_read[self.at[paired]] & ~self._differ(self.at[paired], paired, "id")
        ]
        agree, clash = (
            np.bincount(origins[rows], minlength=origins.max() + 1)
            for rows in (paired, news[was_read & self.present[news]])
        )
        return ((agree > 0) & (agree >= clash))[origins[news]]

    def _alike(self, column: str, among: Mask | bool = True) -> tuple[Array, Array]:
        """Unpaired rows and files with one value in a column."""
        olds, news = np.flatnonzero(self.free & among), np.flatnonzero(self.at < 0)
        if not len(olds) or not len(news):
            return olds[:0], news[:0]
        sides = self.old[column].filter(self.free & among), self.new[column].filter(self.at < 0)
        first, second = _one_to_one(*sides)
        return olds[first], news[second]

    def _join(self, olds: Array, news: Array) -> None:
        self.at[news], self.free[olds] = olds, False

    def _differ(self, olds: Array, news: Array, name: str) -> Mask:
        """A slice at a time, so that a long column of text is not copied whole."""
        found, old, new = (
            np.zeros(len(olds), bool),
            self.old.select([name]),
            self.new.select([name]),
        )
        for start in range(0, len(olds), _SLICE):
            some = slice(start, start + _SLICE)
            found[some] = differ(take(old, olds[some]), take(new, news[some]), [name])
        return found

    def _read(self, news: Array) -> pa.ChunkedArray:
        """The checksums of listed files, each read at most once."""
        unread = [at for at in news.tolist() if at not in self._checksums]
        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(unread), 4096):
                some = unread[start : start + 4096]
                files = self.new.select(["checksum", "path"]).take(some).to_pylist()
                found = pool.map(
                    lambda file: file["checksum"] or file_checksum(file["path"]), files
                )
                self._checksums.update(zip(some, found, strict=True))
        return pa.chunked_array([[self._checksums[at] for at in news.tolist()]], pa.string())

    def _stamps_now(self, olds: Array) -> pa.ChunkedArray:
        paths = self.old["path"].take(olds).fill_null("").to_pylist()
        return pa.chunked_array([[stamp for _, stamp in states(paths)]], pa.int64())

    def _refuse(self, olds: Array, news: Array) -> NoReturn:
        old, new = self.old.take(olds[:1]).to_pylist()[0], self.new.take(news[:1]).to_pylist()[0]
        more = f" (and {len(olds) - 1:,} more ids clash)" * (len(olds) > 1)
        raise UsageError(
            f"the id {old['id']!r} is {old['path']} in the store and {new['path']} in the input"
            f"{more}; choose a new output, give a manifest whose ids differ, or pass --replace "
            "if the stored results are to go"
        )

    @staticmethod
    def _is(test: pa.ChunkedArray) -> Mask:
        return np.array(test.fill_null(False), bool)


def _one_to_one(first: pa.ChunkedArray, second: pa.ChunkedArray) -> tuple[Array, Array]:
    """Positions that pair the n-th of each value on one side with its n-th on the other."""
    if first.equals(second):  # As on most reruns.
        return (np.flatnonzero(known(first)),) * 2
    both = pa.chunked_array([*first.chunks, *second.chunks], first.type).combine_chunks()
    codes = np.asarray(pc.dictionary_encode(both).indices.fill_null(-1), np.int64)
    keys = []
    for side in np.split(codes, [len(first)]):
        order = np.argsort(side, kind="stable")
        rank = np.empty_like(side)
        rank[order] = np.arange(len(side)) - np.searchsorted(side[order], side[order])
        keys.append(side * len(codes) + rank)
    common, left, right = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return left[common >= 0], right[common >= 0]


def _names(table: pa.Table, rows: Array) -> pa.ChunkedArray:
    return pc.replace_substring_regex(table["path"].take(rows), ".*/", "")


def _ends_with(path: str, id_: str) -> bool:
    return path.endswith("/" + id_.lstrip("./"))
