"""An exported table's three files: itself, its dictionary and its provenance.

A CSV file has no room for a stamp, so the provenance carries it, and the digests of the other two.
"""

import hashlib
import json
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import xxhash

from retina_dask.basics.arrays import Array
from retina_dask.basics.files import check_writable, replacing
from retina_dask.cohort import unstamped
from retina_dask.cohort.outputs import holds_something, refusal, refuse_inputs
from retina_dask.cohort.stamps import is_untouched, stamp_of, stamped
from retina_dask.cohort.table_formats import WRITERS, Content, csv_text, writer_for
from retina_dask.store.exports import note_export
from retina_dask.store.reader import Store


@dataclass(frozen=True)
class TableFiles:
    """Files that may be written without harm, once those in `aside` have been copied."""

    store: Store
    table: Path
    dictionary: Path
    aside: tuple[Path, ...]

    @staticmethod
    def check(store: Store, path: Path, overwrite: bool, taken: Collection[Path]) -> "TableFiles":
        """Refuse a table before any work. `taken` are the files of the same call's other tables."""
        writer_for(path)
        dictionary, record = _dictionary_of(path, taken), _provenance_of(path)
        for one in (path, dictionary, record):
            check_writable(one)
        present = [one for one in (path, dictionary, record) if holds_something(one)]
        # What merely describes a table that has gone is of no use to the store that wrote it.
        vouched = _vouched(record, store.info.uid if path in present else None)
        doubtful = [
            one for one in present if one.is_symlink() or vouched.get(one.name) != _digest(one)
        ]
        aside = [
            one
            for one in doubtful
            if not overwrite and record not in present and unstamped.is_table(store, one)
        ]
        for one in doubtful:
            if not overwrite and one not in aside:
                raise refusal(store, one, stamp_of(record))
        refuse_inputs(store, [str(one) for one in doubtful])
        return TableFiles(store, path, dictionary, tuple(aside))

    def write(self, content: Content, kind: str, rows: Array) -> list[Path]:
        """Earlier files stay until the new ones are whole. Returns where any were set aside."""
        paths = self.table, self.dictionary, _provenance_of(self.table)
        with ExitStack() as stack:
            table, described, record = (
                stack.enter_context(replacing(path, like=self.table)) for path in paths
            )
            with table.open("wb") as file:
                writer_for(self.table)(content, file)
            described.write_bytes(csv_text(content.dictionary))
            digests = {self.table.name: _digest(table), self.dictionary.name: _digest(described)}
            text = json.dumps({**content.provenance, "xxh3_128": digests}, indent=2)
            record.write_bytes(stamped(text.encode(), ".json", self.store.info.uid))
            kept = [unstamped.set_aside(self.store, one, kind) for one in self.aside]
            note_export(self.store, self.table, kind, rows, adding=True)
        note_export(self.store, self.table, kind, rows)
        return kept


def _provenance_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.provenance.json")


def _dictionary_of(table: Path, taken: Collection[Path]) -> Path:
    """`c.csv` has `c.dictionary.csv`, unless `c.parquet` has that: then `c.csv.dictionary.csv`."""
    short, long = table.with_suffix(".dictionary.csv"), Path(f"{table}.dictionary.csv")
    others = (
        table.with_suffix(case(suffix)) for suffix in WRITERS for case in (str.lower, str.upper)
    )
    records = [_provenance_of(one) for one in others if one != table]
    own = _vouched(_provenance_of(table))
    if short.name in own and short not in taken:
        return short
    is_shared = short in taken or any(short.name in _vouched(record) for record in records)
    return long if is_shared or long.name in own else short


def _vouched(record: Path, uid: str | None = None) -> dict[str, str]:
    """The digests in an untouched provenance file, of the store `uid` or of any, and its own."""
    stamp = stamp_of(record)
    if not stamp or not is_untouched(record, uid or stamp.split()[2]):
        return {}
    return json.loads(record.read_bytes())["xxh3_128"] | {record.name: _digest(record)}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
