"""The `status` verb."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow.compute as pc

from retina_dask.basics.errors import DONE
from retina_dask.basics.files import Location
from retina_dask.store.lock import read_lease
from retina_dask.store.reader import Store
from retina_dask.store.schema import FAILED, OK, PENDING, cause_of


@dataclass(frozen=True)
class Status:
    """How a store's images stand. `ok`, `failed` and `pending` add up to `total`.

    `flagged` counts ok images with a quality flag, and `skipped` the files of the last run's
    input that were not images. `failures` counts failed images by cause.
    """

    total: int
    ok: int
    failed: int
    pending: int
    flagged: int
    skipped: int
    failures: dict[str, int]
    running: bool
    # Of the run that returned this. Only to count failed images is no failure.
    exit_status: int = field(default=DONE, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "exit_status"}

    def __str__(self) -> str:
        images = "image" if self.total == 1 else "images"
        counts = f"{self.ok:,} ok, {self.failed:,} failed, {self.pending:,} pending"
        lines = [f"{self.total:,} {images}: {counts}" + " (a run is under way)" * self.running]
        lines += [f"  {count:,} failed: {cause}" for cause, count in self.failures.items()]
        lines += [f"  {self.flagged:,} ok with a quality flag"] * bool(self.flagged)
        lines += [f"  {self.skipped:,} other files skipped"] * bool(self.skipped)
        return "\n".join(lines)


def status(store: Location | Store) -> Status:
    """Count a store's images. It can be asked while a run is writing."""
    opened = Store.open(store)
    states: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    flagged = 0
    for block in opened.table.blocks(["status", "reason", "quality_flags"]):
        states.update({c["values"]: c["counts"] for c in pc.value_counts(block["status"]).tolist()})
        causes.update(map(cause_of, block["reason"].drop_null().to_pylist()))
        flagged += sum(map(bool, block["quality_flags"].drop_null().to_pylist()))
    lease = read_lease(opened.table.url)
    return Status(
        opened.info.images,
        states[OK],
        states[FAILED],
        states[PENDING],
        flagged,
        opened.info.skipped,
        dict(causes.most_common()),
        running=lease is not None and lease.seems_alive(),
    )
