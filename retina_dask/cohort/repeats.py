"""How well each measure repeats between photographs of one eye at one visit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from retina_dask.cohort.rule import (
    EYE,
    FLOW_COLUMNS,
    count_groups,
    distinct,
    group_numbers,
    measures_of,
    usable,
)
from retina_dask.cohort.scanning import by_person
from retina_dask.cohort.selection import Selection
from retina_dask.evaluation.repeatability import Repeatability, Sums
from retina_dask.store.reader import Store
from retina_dask.store.tables import known


@dataclass(frozen=True)
class Repeats:
    """`eyes` of `people` have repeat photographs, `photographs` in all. Visits count apart.

    `usable` gives each measure over the usable photographs, and `all` takes in the rejected ones
    too. Both hold the measures that some eye has twice.
    """

    eyes: int = 0
    people: int = 0
    photographs: int = 0
    usable: dict[str, Repeatability] = field(default_factory=dict)
    all: dict[str, Repeatability] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        measures = {
            name: one._asdict() | {"all": self.all[name]._asdict()}
            for name, one in self.usable.items()
        }
        counts = {"eyes": self.eyes, "people": self.people, "photographs": self.photographs}
        return counts | {"measures": measures}

    def __str__(self) -> str:
        if not self.eyes:
            return (
                "No eye has two different photographs at one visit. Eyes are known by `person` "
                "and `laterality`, from a manifest or from `segment --names`."
            )
        width = max(map(len, ["measure", *self.usable]))
        heading = f"{'eyes':>7}{'ICC':>7}{'95% interval':>15}{'within-eye SD':>15}"
        lines = [
            f"{self.photographs:,} repeat photographs of {self.eyes:,} eyes; "
            f"people: {self.people:,}",
            f"{'':{width}}{'usable photographs':^44}{'with rejected ones':^44}".rstrip(),
            f"{'measure':{width}}{heading}{heading}",
        ]
        lines += [
            f"{n:{width}}{_cells(one)}{_cells(self.all[n])}" for n, one in self.usable.items()
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class Tally:
    """What some people add to `Repeats`: its three counts, and each measure's two `Sums`."""

    counts: tuple[int, int, int]
    sums: dict[str, tuple[Sums, Sums]]


def repeatability_of(store: Store, where: str | None = None) -> Repeats:
    """ICC(1,1) and the within-eye SD of every measure, over the rows that meet `where`."""
    chosen = None if where is None else Selection.of(store, where).pick

    def pick(rows: pa.Table) -> pa.Table:
        return of_known_eyes(rows.filter(chosen.has(rows)) if chosen else rows)

    measures = [column.name for column in measures_of(store)]
    job = partial(tally, measures=measures)
    return combined(by_person(store, ["row_number", *FLOW_COLUMNS, *measures], pick, job))


def repeats_in(rows: pa.Table, measures: Sequence[str]) -> Repeats:
    """The same for a whole table in memory, which has `FLOW_COLUMNS` and `measures`."""
    return combined([tally(of_known_eyes(rows.select([*FLOW_COLUMNS, *measures])), measures)])


def of_known_eyes(rows: pa.Table) -> pa.Table:
    """A copy would repeat perfectly, and photographs of unknown side may show either eye."""
    return rows.filter(distinct(rows) & known(rows["person"]) & known(rows["laterality"]))


def tally(rows: pa.Table, measures: Sequence[str]) -> Tally:
    eyes = group_numbers(rows, EYE)
    repeated = np.bincount(eyes)[eyes] > 1
    rows, eyes = rows.filter(repeated), eyes[repeated]
    good, sums = usable(rows), {}
    for name in measures:
        values = rows[name].to_numpy()
        sums[name] = Sums.of_values(values[good], eyes[good]), Sums.of_values(values, eyes)
    return Tally((count_groups(rows, EYE), count_groups(rows, ["person"]), len(rows)), sums)


def combined(tallies: Iterable[Tally]) -> Repeats:
    parts = list(tallies)
    good, every = (
        {name: sum((part.sums[name][which] for part in parts), Sums()) for name in parts[0].sums}
        for which in (0, 1)
    )
    eyes, people, photographs = map(sum, zip(*(part.counts for part in parts), strict=True))
    names = [name for name, sums in every.items() if sums.eyes]
    found = ({name: sums[name].repeatability() for name in names} for sums in (good, every))
    return Repeats(eyes, people, photographs, *found)


def _cells(one: Repeatability) -> str:
    icc, interval = "-", "-"
    if one.icc is not None:
        icc, interval = f"{one.icc:.3f}", f"{one.icc_low:.2f} to {one.icc_high:.2f}"
    deviation = "-" if one.within_sd is None else f"{one.within_sd:.3g}"
    return f"{one.eyes:>7,}{icc:>7}{interval:>15}{deviation:>15}"
