"""The `remove` verb: take photographs or people out of a store, for good."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Mask
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.summary import some_of
from retina_dask.store.exports import exports_holding, forget
from retina_dask.store.facts import sources_of
from retina_dask.store.reader import Store
from retina_dask.store.removed import SIGN_COLUMNS, Removed, file_signs, id_sign, person_sign
from retina_dask.store.tables import known
from retina_dask.store.writer import open_writer


@dataclass(frozen=True)
class Removal:
    """What went, or with `dry_run` would go.

    `unmatched` are the names that no row has, and `already` those that were removed before.
    `copies` are the ids that stay, as another person's, though they show a removed photograph.
    `exports` are the earlier exports that still hold any of these names' rows.
    """

    photographs: int
    people: int
    unmatched: tuple[str, ...]
    already: tuple[str, ...]
    copies: tuple[str, ...]
    exports: tuple[str, ...]
    dry_run: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        whose = f" of {self.people:,} {'person' if self.people == 1 else 'people'}" * bool(
            self.people
        )
        what = f"{self.photographs:,} photograph{'s' * (self.photographs != 1)}{whose}"
        lines = [f"Would remove {what}; nothing was changed" if self.dry_run else f"Removed {what}"]
        for title, names in (
            ("Matched nothing", self.unmatched),
            ("Removed before", self.already),
            ("Copies that stay, filed under other people", self.copies),
        ):
            lines += [f"{title} ({len(names):,}): {some_of(names)}"] * bool(names)
        if self.exports:
            lines.append("These earlier exports still hold them; export again, or delete them:")
        return "\n".join([*lines, *(f"  {place}" for place in self.exports)])


def remove_rows(store: Store, ids: Sequence[str], people: Sequence[str], dry_run: bool) -> Removal:
    """The signs are saved before the rows go, so that a kill at any point lets nobody back."""
    with ExitStack() as stack:
        writer = None if dry_run else stack.enter_context(open_writer(store.url))
        store = writer.store if writer else store
        removed = Removed.read(store.table.url)
        rows, copies = _chosen(store, ids, people, removed)
        signs = {id_sign(id_): id_ for id_ in ids} | {person_sign(name): name for name in people}
        found: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            theirs = {person_sign(row[name]) for name in sources_of("person")} & signs.keys()
            for sign in (id_sign(row["id"]), *theirs, *file_signs(row)):
                found[sign].append(row["row_number"])
        earlier = {sign: removed.rows_of(sign) for sign in signs if sign not in found}
        numbers = [row["row_number"] for row in rows]
        exports = exports_holding(
            store, [*numbers, *(n for ns in earlier.values() for n in ns or ())]
        )
        if writer is not None:
            # Someone who has withdrawn stays out, even if their photographs have yet to arrive.
            for sign in (*found, *map(person_sign, people)):
                removed.add(sign, found.get(sign, ()))
            if removed:
                removed.write(store.table.url)
            writer.trim()
            writer.erase(numbers)
            forget(store, [*people, *ids, *(row["id"] for row in rows)])
    return Removal(
        photographs=len(rows),
        people=sum(person_sign(name) in found for name in people),
        unmatched=tuple(signs[sign] for sign, gone in earlier.items() if not gone),
        already=tuple(signs[sign] for sign, gone in earlier.items() if gone),
        copies=copies,
        exports=tuple(f"{one.path} ({one.kind}, {one.written[:10]})" for one in exports),
        dry_run=dry_run,
    )


def _chosen(
    store: Store, ids: Sequence[str], people: Sequence[str], removed: Removed
) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """The rows to go, and the ids of other people's copies. A copy that is nobody's goes too."""
    table = store.table.read(["row_number", "id", "person", "duplicate_of", *sources_of("person")])
    has_person = known(table["person"])
    unknown = any(removed.rows_of(person_sign(name)) is None for name in people)
    if unknown and table.num_rows and not has_person.any():
        raise UsageError(
            "no row of this store has a `person`; run `segment` again with --names or a manifest "
            "that has that column, or remove photographs by id"
        )
    theirs = np.any([_among(table[name], people) for name in sources_of("person")], axis=0)
    original = pc.coalesce(table["duplicate_of"], table["id"])
    copies = ~theirs & _among(original, original.filter(theirs).to_pylist())
    going = theirs | (copies & ~has_person) | _among(table["id"], ids)
    rows = []
    for block, numbers in store.table.by_block(
        table["row_number"].filter(going).to_pylist()
    ).items():
        some = store.table.stored(block, ["row_number", *SIGN_COLUMNS])
        rows += some.take(np.array(numbers) % store.info.block_rows).to_pylist()
    return rows, tuple(table["id"].filter(copies & ~going).to_pylist())


def _among(values: pa.ChunkedArray, names: Sequence[str]) -> Mask:
    return np.array(pc.is_in(values, pa.array(names, pa.string())), bool)
