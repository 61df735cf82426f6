"""Which photographs are analysed, and the counts from photographs found to people."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.columns import Column
from retina_dask.measures.columns import CIRCUMSTANCES, MEASURE_COLUMNS, SCALE_COLUMNS
from retina_dask.store.columns import FAILED, OK, PENDING, REJECT
from retina_dask.store.reader import Store
from retina_dask.store.tables import equal, known

RULE = "A photograph is usable if it is ok, is not graded reject, and is no duplicate."
RULE_COLUMNS = ("status", "quality_grade", "duplicate_of")
VISIT = ("person", "visit")
EYE = (*VISIT, "laterality")
FLOW_COLUMNS = (*RULE_COLUMNS, *EYE)


def distinct(rows: pa.Table) -> Mask:
    """The photographs that have results and are no copy of an earlier one."""
    return equal(rows["status"], OK) & ~known(rows["duplicate_of"])


def usable(rows: pa.Table) -> Mask:
    """`RULE`. The grade already reflects what a reviewer decided."""
    return distinct(rows) & ~equal(rows["quality_grade"], REJECT)


def analysed(rows: pa.Table) -> Mask:
    """The photographs behind the values of eyes and people. `rows` holds whole visits.

    One of unknown side may show an eye that is already counted, so it serves only at a visit
    with no other.
    """
    used = usable(rows) & known(rows["person"])
    sided, visits = used & known(rows["laterality"]), group_numbers(rows, VISIT)
    return sided | (used & (np.bincount(visits, sided) == 0)[visits])


def group_numbers(rows: pa.Table, keys: Sequence[str]) -> Array:
    """A number for each row, from 0, shared by those that agree in `keys`. Null equals null."""
    numbers = np.zeros(rows.num_rows, np.int64)
    for key in keys:
        coded = pc.dictionary_encode(rows[key].combine_chunks(), null_encoding="encode")
        joined = numbers * len(coded.dictionary) + coded.indices.to_numpy()
        numbers = pc.dictionary_encode(joined).indices.to_numpy().astype(np.int64)
    return numbers


def count_groups(rows: pa.Table, keys: Sequence[str]) -> int:
    return int(group_numbers(rows, keys).max(initial=-1)) + 1


def measures_of(store: Store) -> list[Column]:
    """The columns that are measurements of an eye, those of a user's own stages included."""
    measured = (*MEASURE_COLUMNS, *SCALE_COLUMNS, *store.info.columns)
    numbers = (column for column in measured if column.dtype in ("float64", "int64"))
    return [column for column in numbers if not column.internal and column not in CIRCUMSTANCES]


@dataclass(frozen=True)
class Flow:
    """`found` is `failed` + `pending` + `duplicates` + `rejected` + `usable`, and `usable` is
    `unnamed` (no person) + `sideless` (see `analysed`) + `analysed`.

    Those show `eyes` of `people`; with each visit counted apart, `eye_visits` and `visits`.
    """

    found: int
    failed: int
    pending: int
    duplicates: int
    rejected: int
    usable: int
    unnamed: int
    sideless: int
    analysed: int
    eyes: int
    people: int
    eye_visits: int
    visits: int

    def to_dict(self) -> dict[str, int]:
        return asdict(self)


def count_flow(rows: pa.Table) -> Flow:
    """The flow of a whole table, or a selection of it, that has `FLOW_COLUMNS`."""
    done, single, good = equal(rows["status"], OK), distinct(rows), usable(rows)
    named, used = good & known(rows["person"]), analysed(rows)
    failed, pending = (equal(rows["status"], state) for state in (FAILED, PENDING))
    rest = rows.select(EYE).filter(used)
    sided, people = rest.filter(known(rest["laterality"])), count_groups(rest, ["person"])
    # Someone whose side is never known has one eye, and nobody has one more than is known.
    never_sided = people - count_groups(sided, ["person"])
    return Flow(
        found=rows.num_rows,
        failed=int(failed.sum()),
        pending=int(pending.sum()),
        duplicates=int((done & ~single).sum()),
        rejected=int((single & ~good).sum()),
        usable=int(good.sum()),
        unnamed=int((good & ~named).sum()),
        sideless=int((named & ~used).sum()),
        analysed=rest.num_rows,
        eyes=count_groups(sided, ["person", "laterality"]) + never_sided,
        people=people,
        eye_visits=count_groups(rest, EYE),
        visits=count_groups(rest, VISIT),
    )
