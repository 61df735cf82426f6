"""Dividing the images into a few groups by one column."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.store.columns import COLUMNS
from retina_dask.store.reader import Store
from retina_dask.store.tables import as_text
from retina_dask.views.wording import short_name

# These bound the report's size whatever the manifest holds.
MOST_GROUPS, MOST_SPLITS = 12, 20
_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Split:
    """`codes` gives each row's group, as a position in `labels`.

    It is `telling` unless all rows are alike or, as with a serial number, hardly any are.
    """

    name: str
    labels: list[str]
    codes: Array
    telling: bool


def choose_splits(store: Store, by: Sequence[str]) -> tuple[list[Split], list[str]]:
    """The splits asked for, then the telling ones; and the manifest's columns that are left."""
    names = store.table.schema.names
    declared = {column.name for column in COLUMNS}
    own = [name for name in names if name not in declared]
    for name in by:
        if name not in names:
            choices = ", ".join([*own[:20], "laterality", "camera"])
            raise UsageError(f"the table has no column {name!r}; split by one of {choices}")
    splits: list[Split] = []
    waiting = list(dict.fromkeys([*by, *own, "laterality", "camera"]))
    while waiting and (len(splits) < MOST_SPLITS or waiting[0] in by):
        table = store.table.read(waiting[:MOST_SPLITS])
        waiting = waiting[MOST_SPLITS:]
        for name, values in zip(table.column_names, table.columns, strict=True):
            split = split_by(name, values)
            if name in by or (split.telling and len(splits) < MOST_SPLITS):
                splits.append(split)
    used = {split.name for split in splits}
    return splits, [name for name in own if name not in used]


def split_by(name: str, values: pa.ChunkedArray) -> Split:
    """A group for each value; with too many, quarters if they have an order, else the commonest."""
    text = as_text(values).combine_chunks()
    encoded = pc.if_else(pc.is_in(text, pa.array(["", "nan"])), None, text).dictionary_encode()
    words, indices = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    sizes = np.bincount(indices[indices >= 0], minlength=len(words))
    order, ordered = _order(words)
    telling = True
    if len(words) <= MOST_GROUPS:
        groups = list(order[:, None])
        labels = words.take(order).to_pylist()
    elif ordered:
        quarter = 4 * (np.cumsum(sizes[order]) - sizes[order] / 2) // sizes.sum()
        groups = [order[quarter == part] for part in np.unique(quarter)]
        ends = (dict.fromkeys(words.take(group[[0, -1]]).to_pylist()) for group in groups)
        labels = [" to ".join(pair) for pair in ends]
    else:
        commonest = order[np.argsort(-sizes[order], kind="stable")]
        kept, rest = np.split(commonest, [MOST_GROUPS - 1])
        groups = [*kept[:, None], rest]
        labels = [*words.take(kept).to_pylist(), f"({len(rest):,} others)"]
        telling = bool(sizes[kept].sum() >= max(0.1 * sizes.sum(), 3 * len(kept)))

    # The extra place at the end serves the index -1 of a missing value.
    group_of = np.full(len(words) + 1, len(groups), np.int8)
    for number, group in enumerate(groups):
        group_of[group] = number
    labels = [short_name(label)[:_LONGEST_LABEL] for label in labels]
    labels += ["(missing)"] * bool(encoded.null_count)
    return Split(name, labels, group_of[indices], telling and len(labels) > 1)


def _order(words: pa.Array) -> tuple[Array, bool]:
    """How to sort some distinct values, and whether they are numbers or dates."""
    with suppress(pa.ArrowInvalid):
        return np.argsort(words.cast(pa.float64()).to_numpy(), kind="stable"), True
    dates = pc.all(pc.match_substring_regex(words, r"^\d{4}-\d\d")).as_py()
    return pc.sort_indices(words).to_numpy().astype(np.int64), bool(dates)
