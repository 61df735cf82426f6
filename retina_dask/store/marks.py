"""Which stages a row has: its `stages` column, with a version for each, and perhaps a sign."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Mask
from retina_dask.store.columns import OK, PENDING
from retina_dask.store.info import StoreInfo
from retina_dask.store.records import Marks, parse_marks, spell_marks
from retina_dask.store.tables import cleared, differ, equal, with_rows

# What the stage read has changed, or its array is lost. Its columns stay until it is done again.
STALE = "!"
# The stage did without the photograph, and is done again once that is back.
PROVISIONAL = "?"


def version_of(mark: str | None) -> str | None:
    return mark and mark.rstrip(STALE + PROVISIONAL)


def made_stale(marks: Marks, stages: Iterable[str]) -> dict[str, str]:
    return {**marks} | {
        name: f"{version_of(marks[name])}{STALE}" for name in stages if name in marks
    }


def rows_where(block: pa.Table, test: Callable[[Marks], bool]) -> Mask:
    """The rows whose marks pass. A block holds few different ones."""
    coded = pc.dictionary_encode(block["stages"].fill_null("").combine_chunks())
    passed = [test(parse_marks(text)) for text in coded.dictionary.to_pylist()]
    return np.array(passed, bool)[np.asarray(coded.indices)]


def with_pending(block: pa.Table, where: Mask) -> pa.Table:
    """`block` with those of these rows that were `ok` made pending."""
    return cleared(block, where & equal(block["status"], OK), (), status=PENDING)


def with_stale(block: pa.Table, where: Mask, stage: str) -> pa.Table:
    """`block` with one stage to be done again for some rows."""
    positions = np.flatnonzero(where)
    texts = block["stages"].take(positions).to_pylist()
    stale = {text: spell_marks(made_stale(parse_marks(text), [stage])) for text in set(texts)}
    marks = pa.table({"stages": pa.array([stale[text] for text in texts], pa.string())})
    return with_pending(with_rows(block, positions, marks), where)


def with_readers_stale(before: pa.Table, after: pa.Table, info: StoreInfo) -> pa.Table:
    """`after` with each stage stale wherever a column that it reads differs from `before`."""
    columns = set(after.column_names)
    for name, stage in info.stages.items():
        after = with_stale(after, differ(before, after, columns.intersection(stage.reads)), name)
    return after


def emptied(block: pa.Table, where: Mask, info: StoreInfo) -> pa.Table:
    """`block` with some rows as if they had only been listed."""
    others = ("reason", "stages", "digests", "corrections", "corrected", "duplicate_of")
    return cleared(block, where, [*info.columns_of(info.stages), *others], status=PENDING)
