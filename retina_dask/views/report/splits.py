"""Dividing the photographs into groups by one column. A small group is never named."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.basics.text import plain
from retina_dask.store.reader import Store
from retina_dask.store.tables import as_text
from retina_dask.views.report.distributions import round_step
from retina_dask.views.report.people import FEWEST, Members, People

# Nothing tells a category from a surname or a note that five people share. So only these
# headings are split by unasked. The first are names even when they are numbers.
_NAMES = ("site", "centre", "center", "camera")
_UNASKED = (*_NAMES, "laterality", "sex", "gender", "age")
# These bound the report's size whatever the manifest holds.
MOST_GROUPS, _MOST_NUMBERS = 300, 12
_NOT_STATED = "Not stated"
_DATE = r"^(?:(\d{4})[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ](\d{4}))(?:\D.*)?$"


@dataclass(frozen=True)
class Split:
    """`codes` gives each row's group, as a place in `labels` or, if it is in none, just past them.

    `pooled` says whether some groups were too small to be named.
    """

    name: str
    labels: list[str]
    codes: Array
    members: Members
    pooled: bool


def split_columns(store: Store, asked: Sequence[str]) -> list[str]:
    """The columns that were asked for, then the usual ones."""
    names = store.table.schema.names
    for name in asked:
        if name not in names:
            choices = ", ".join([*store.info.own_schema.names[:20], "laterality", "camera"])
            raise UsageError(f"the table has no column {name!r}; split by one of {choices}")
    usual = (name for heading in _UNASKED for name in names if plain(name) == heading)
    return list(dict.fromkeys([*asked, *usual]))


def split_by(name: str, values: pa.ChunkedArray, people: People) -> Split:
    """A group for each value, or for each band of numbers or years."""
    text = as_text(values).combine_chunks()
    encoded = pc.if_else(pc.is_in(text, pa.array(["", "nan"])), None, text).dictionary_encode()
    words, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    numbers = None if plain(name) in (*_NAMES, "id", "person") else _quantities(words)
    if numbers is None:
        labels, groups = _commonest(words, codes)
    else:
        labels, groups = _bands(numbers, codes)
    # The last two places serve values that are too rare to be kept, and missing ones.
    codes = np.append(groups, len(labels) + 1)[codes]
    labels += ["", _NOT_STATED]

    members = Members(people, codes, len(labels))
    large = [n for n, count in enumerate(members.counts()) if count >= FEWEST and labels[n]]
    renumbered = np.full(len(labels), len(large))
    renumbered[large] = np.arange(len(large))
    codes, kept = renumbered[codes], [labels[n] for n in large]
    rest = codes == len(kept)
    kept += ["Smaller groups together"] * (bool(kept) and people.are_enough(rest))
    return Split(name, kept, codes, Members(people, codes, len(kept) + 1), bool(rest.any()))


def _commonest(words: pa.Array, codes: Array) -> tuple[list[str], Array]:
    """Labels in their natural order, and each word's place among them or just past them."""
    sizes = np.bincount(codes + 1, minlength=len(words) + 1)[1:]
    kept = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    labelled = sorted(zip(words.take(kept).to_pylist(), kept, strict=True), key=_natural)
    groups = np.full(len(words), len(kept))
    groups[[code for _, code in labelled]] = np.arange(len(kept))
    return [label for label, _ in labelled], groups


def _natural(labelled: tuple[str, int]) -> str:
    """So that site 9 comes before site 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), labelled[0].casefold())


def _quantities(words: pa.Array) -> Array | None:
    """The years of dates, or numbers too many to list; None for any other words."""
    is_date = pc.match_substring_regex(words, _DATE)
    if pc.any(is_date).as_py():
        years = pc.if_else(is_date, pc.replace_substring_regex(words, _DATE, r"\1\2"), None)
        return years.cast(pa.float64()).to_numpy(False)
    with suppress(pa.ArrowInvalid):
        return words.cast(pa.float64()).to_numpy() if len(words) > _MOST_NUMBERS else None
    return None


def _bands(numbers: Array, codes: Array) -> tuple[list[str], Array]:
    """About quarters, cut at round numbers and open at both ends, which tell nobody's value."""
    values = numbers[codes[codes >= 0]]
    values = values[np.isfinite(values)]
    quartiles = np.percentile(values, [25, 50, 75])
    whole = bool((values == values.round()).all())
    step = max(round_step((quartiles[2] - quartiles[0] or 1) / 6), whole)
    cuts = np.unique(step * np.round(quartiles / step))
    spelled = [f"{cut:.10g}" for cut in cuts]
    between = (f"{low} to under {high}" for low, high in pairwise(spelled))
    labels = [f"Under {spelled[0]}", *between, f"{spelled[-1]} and over"]
    return labels, np.where(np.isfinite(numbers), np.digitize(numbers, cuts), len(labels))
