"""Counts of images: by status, by cause of failure and by quality flag."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.store.columns import FAILED, OK, PENDING, cause_of
from retina_dask.store.reader import Store
from retina_dask.views.splits import Split
from retina_dask.views.wording import short_name, without_folders

MOST_CAUSES, MOST_EXAMPLES = 20, 5
_PATHS = ("path", "fov_path", "label_path")
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Counts:
    """`ok`, `failed` and `pending` make the total; the `flagged` are among the `ok`."""

    ok: int
    failed: int
    pending: int
    flagged: int

    @property
    def total(self) -> int:
        return self.ok + self.failed + self.pending


@dataclass(frozen=True)
class Cause:
    """Why some images failed, with the id and the detail of the first few."""

    name: str
    count: int
    examples: list[tuple[str, str]]


def has_status(table: pa.Table, status: str) -> Mask:
    return pc.equal(table["status"], status).to_numpy()


def flag_masks(table: pa.Table) -> dict[str, Mask]:
    """For each quality flag that was raised, the `ok` rows that carry it."""
    flags, ok = table["quality_flags"].fill_null(""), has_status(table, OK)
    raised = set(";".join(flags.unique().to_pylist()).split(";"))
    return {
        flag: ok & pc.match_substring_regex(flags, f"(^|;){flag}(;|$)").to_numpy()
        for flag in sorted(raised - {""})
    }


def count_images(table: pa.Table, flagged: Mask, split: Split | None = None) -> list[Counts]:
    """The counts of each group, or of the whole table as one."""
    codes: Array = split.codes if split else np.zeros(table.num_rows, np.int8)
    kinds = [*(has_status(table, status) for status in (OK, FAILED, PENDING)), flagged]
    groups = len(split.labels) if split else 1
    counts = np.array([np.bincount(codes[kind], minlength=groups) for kind in kinds])
    return [Counts(*group) for group in counts.T.tolist()]


def failure_causes(store: Store) -> list[Cause]:
    """The commonest causes first. Their counts add up to the number of failures."""
    counts: Counter[str] = Counter()
    examples: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for record in store.table.records(["reason", *_PATHS], FAILED):
        row = {**record.values, "id": record.id}
        cause = cause_of(row["reason"])
        counts[cause] += 1
        if counts[cause] <= MOST_EXAMPLES:
            detail = without_folders(row["reason"][len(cause) + 1 :], map(row.get, _PATHS))
            examples[cause].append((short_name(row["id"]), detail.strip()[:_LONGEST_DETAIL]))
    causes = [
        Cause(without_folders(cause)[:_LONGEST_DETAIL], count, examples[cause])
        for cause, count in counts.most_common(MOST_CAUSES)
    ]
    if rest := counts.total() - sum(cause.count for cause in causes):
        causes.append(Cause(f"{len(counts) - len(causes):,} other causes", rest, []))
    return causes
