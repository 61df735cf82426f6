"""One row of the table, typed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

from retina_dask.imaging.placement import Placement
from retina_dask.store.columns import PLACEMENT_COLUMNS

# What the columns `stages`, `digests` and `corrections` hold, as "name=value name=value".
Marks: TypeAlias = Mapping[str, str]

# What every record is read with.
RECORD_COLUMNS = (
    *("row_number", "id", "status", "path", "checksum", "stages", "digests", "corrections"),
    *PLACEMENT_COLUMNS,
)


@dataclass(frozen=True)
class Record:
    """`number` is the row's place along the arrays. `values` has each column that is not null."""

    number: int
    id: str
    status: str
    stages: Marks
    digests: Marks
    corrections: Marks
    values: Mapping[str, Any]

    @property
    def path(self) -> str:
        return self.values.get("path", "")

    @property
    def checksum(self) -> str | None:
        return self.values.get("checksum")


def records_of(table: pa.Table) -> Iterator[Record]:
    """The rows of a table that has `RECORD_COLUMNS`."""
    filled = [name for name in table.column_names if table[name].null_count < table.num_rows]
    for row in table.select(filled).to_pylist():
        marks = (parse_marks(row.pop(name, None)) for name in ("stages", "digests", "corrections"))
        stages, digests, corrections = marks
        number, id_, status = row.pop("row_number"), row.pop("id"), row.pop("status")
        values = {name: value for name, value in row.items() if value is not None}
        yield Record(number, id_, status, stages, digests, corrections, values)


def placement_of(values: Mapping[str, Any], side: int) -> Placement:
    """Where a grid of `side` pixels lies on the photograph of a row."""
    height, width, top, left, size = (values[name] for name in PLACEMENT_COLUMNS)
    return Placement(height, width, top, left, size, side)


def parse_marks(text: str | None) -> dict[str, str]:
    return dict(mark.split("=", 1) for mark in (text or "").split())


def spell_marks(marks: Marks) -> str | None:
    return " ".join(f"{name}={marks[name]}" for name in sorted(marks)) or None
