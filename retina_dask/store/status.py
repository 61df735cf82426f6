"""How a store's images stand."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.files import Location
from retina_dask.store.columns import FAILED, OK, PENDING, cause_of
from retina_dask.store.lock import read_lease
from retina_dask.store.reader import Store
from retina_dask.store.tables import equal

# What `count_rows` needs.
COUNTED_COLUMNS = ("status", "reason", "quality_flags", "quality_grade")


@dataclass(frozen=True)
class Status:
    """`ok`, `failed` and `pending` add up to `total`.

    `flagged` counts ok images with a quality flag, and `grades` those of each grade. `failures`
    counts failed images by cause, and `delays` the pending ones that trouble has held up.
    `skipped` counts the files of the last run's input that were not images.
    """

    total: int
    ok: int
    failed: int
    pending: int
    flagged: int
    grades: dict[str, int]
    failures: dict[str, int]
    delays: dict[str, int]
    skipped: int = 0
    running: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "exit_status"}

    def __str__(self) -> str:
        images = "image" if self.total == 1 else "images"
        counts = f"{self.ok:,} ok, {self.failed:,} failed, {self.pending:,} pending"
        lines = [f"{self.total:,} {images}: {counts}" + " (a run is under way)" * self.running]
        lines += [f"  {count:,} failed: {cause}" for cause, count in self.failures.items()]
        lines += [f"  {count:,} pending: {cause}" for cause, count in self.delays.items()]
        grades = ", ".join(f"{count:,} {grade}" for grade, count in self.grades.items())
        lines += [f"  quality: {grades}"] * bool(grades)
        lines += [f"  {self.flagged:,} ok with a quality flag"] * bool(self.flagged)
        lines += [f"  {self.skipped:,} other files skipped"] * bool(self.skipped)
        return "\n".join(lines)


def count_rows(blocks: Iterable[pa.Table], skipped: int = 0, running: bool = False) -> Status:
    """The one count of rows, for any tables that have `COUNTED_COLUMNS`."""
    states: Counter[str] = Counter()
    grades: Counter[str] = Counter()
    causes: dict[str, Counter[str]] = {FAILED: Counter(), PENDING: Counter()}
    flagged = 0
    for block in blocks:
        states += _tally(block["status"])
        done = block.filter(equal(block["status"], OK))
        grades += _tally(done["quality_grade"])
        flagged += done.num_rows - int(equal(done["quality_flags"].fill_null(""), "").sum())
        for state, counted in causes.items():
            reasons = block["reason"].filter(equal(block["status"], state)).drop_null()
            counted.update(map(cause_of, reasons.to_pylist()))
    return Status(
        states.total(),
        states[OK],
        states[FAILED],
        states[PENDING],
        flagged,
        {grade: grades[grade] for grade in ("good", "usable", "reject") if grades[grade]},
        dict(causes[FAILED].most_common()),
        dict(causes[PENDING].most_common()),
        skipped=skipped,
        running=running,
    )


def status_of(store: Location | Store) -> Status:
    """Count a store's images. It can be asked while a run is writing."""
    opened = Store.open(store)
    lease = read_lease(opened.table.url)
    running = lease is not None and lease.seems_alive()
    return count_rows(opened.table.blocks(COUNTED_COLUMNS), opened.info.skipped, running)


def _tally(values: pa.ChunkedArray) -> Counter[str]:
    return Counter({c["values"]: c["counts"] for c in pc.value_counts(values.drop_null()).tolist()})
