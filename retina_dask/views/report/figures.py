"""The report's figures, from a store's rows in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.columns import Column
from retina_dask.cohort import rule
from retina_dask.cohort.outliers import DEVIATIONS, Fences, outlier_columns, site_column
from retina_dask.cohort.repeats import repeats_in
from retina_dask.cohort.scanning import scan
from retina_dask.evaluation.repeatability import Repeatability
from retina_dask.imaging.columns import QUALITY_COLUMNS, QUALITY_FLAGS
from retina_dask.measures.columns import MAIN_MEASURES, part_name
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.store.status import COUNTED_COLUMNS, count_rows
from retina_dask.store.tables import equal, known
from retina_dask.views.report.distributions import Axis, Bar, Box, histogram
from retina_dask.views.report.people import Members, People
from retina_dask.views.report.splits import split_by
from retina_dask.views.wording import KEY_MEASURES, KEY_QUALITIES, in_best_unit, with_micrometres

_BY_KIND = ("vessel_density", "calibre_mean", "tortuosity_distance")
_FURTHER = (
    *(part_name(name, kind) for name in _BY_KIND for kind in ("artery", "vein")),
    *(column.name for column in MAIN_MEASURES if column.name not in KEY_MEASURES),
)
_QUALITIES = (*(column.name for column in QUALITY_COLUMNS if not column.internal), "fov_diameter")


class Summary(NamedTuple):
    """One column over everybody."""

    column: Column
    box: Box
    bars: list[Bar]

    @property
    def axis(self) -> Axis:
        return Axis(self.bars[0].low, self.bars[-1].high)


class Comparison(NamedTuple):
    """One column over everybody, then in each group of a split; None where too few have it."""

    column: Column
    boxes: list[Box | None]
    axis: Axis


class Group(NamedTuple):
    label: str
    people: int
    photographs: int
    usable: int
    usable_people: int


@dataclass(frozen=True)
class Breakdown:
    """A split's groups, and their `comparisons` by column. Some may be `pooled` or left out."""

    name: str
    pooled: bool
    groups: list[Group]
    comparisons: dict[str, Comparison]


class Figures:
    """Measurements are over the usable photographs, and quality over all that were read."""

    def __init__(self, store: Store, also: Sequence[str]) -> None:
        self.store, names = store, store.table.schema.names
        exact = [
            *("row_number", "scale_source", *COUNTED_COLUMNS, *rule.FLOW_COLUMNS),
            *(*outlier_columns(store), *also),
            *with_micrometres(KEY_MEASURES, names),
        ]
        rough = [n for n in (*with_micrometres(_FURTHER, names), *_QUALITIES) if n not in exact]

        def halved(block: pa.Table) -> pa.Table:
            kinds = (f.with_type(pa.float32()) if f.name in rough else f for f in block.schema)
            return block.cast(pa.schema(kinds), safe=False)

        rows = pa.concat_tables(scan(store, halved, [*exact, *rough]))
        # People are only ever counted, and numbers are quicker to group by than names.
        numbered = pc.dictionary_encode(rows["person"].combine_chunks()).indices
        self.rows = rows = rows.set_column(rows.column_names.index("person"), "person", numbered)
        pa.default_memory_pool().release_unused()
        self.people, self.usable = People.of(rows), rule.usable(rows)
        self.status, self.flow = count_rows([rows.select(COUNTED_COLUMNS)]), rule.count_flow(rows)
        self._read = rule.distinct(rows)
        self._used = rule.analysed(rows) | (self.usable & ~known(rows["person"]))
        self._everybody = Members(self.people, np.zeros(len(rows), int), 1)
        self._columns = {column.name: column for column in store.info.declared}
        filled = [name for name in rows.column_names if rows[name].null_count < len(rows)]
        self.key_names = in_best_unit(KEY_MEASURES, filled)
        self.keys, self.further, self.qualities = (
            [found for name in in_best_unit(some, filled) if (found := self._summary(name))]
            for some in (KEY_MEASURES, _FURTHER, _QUALITIES)
        )

    def values(self, name: str) -> Array:
        """A column, NaN in the rows that its figures leave out."""
        kept = self._read if name in _QUALITIES else self._used
        return np.where(kept, self.rows[name].to_numpy(), np.nan)

    def flagged(self, *flags: str) -> Mask:
        """The rows that have any of these flags."""
        words, codes = self._flags
        return np.array([*(not set(flags).isdisjoint(one) for one in words), False])[codes]

    def flag_counts(self) -> dict[str, int | None]:
        """Photographs with each flag, the commonest first; None if they are of too few people."""
        raised = {flag for flags in self._flags[0] for flag in flags} & QUALITY_FLAGS.keys()
        done = equal(self.rows["status"], OK)
        counts = {flag: self._count(done & self.flagged(flag)) for flag in sorted(raised)}
        return dict(sorted(counts.items(), key=lambda pair: -(pair[1] or 0)))

    @cached_property
    def deviations(self) -> dict[str, Array]:
        """For each key measure, how many robust SDs each row lies above its site's median."""
        fences = Fences.of_table(self.rows, site_column(self.store))
        return dict(zip(fences.measures, fences.deviations(self.rows).T, strict=True))

    @cached_property
    def outlying(self) -> Mask:
        return self.usable & np.any([abs(one) > DEVIATIONS for one in self.deviations.values()], 0)

    def outlier_count(self) -> int | None:
        return self._count(self.outlying)

    def scale_sources(self) -> list[str]:
        return self.rows["scale_source"].filter(self.usable).drop_null().unique().to_pylist()

    def breakdown(self, name: str) -> Breakdown:
        split = split_by(name, self.rows[name], self.people)
        size = len(split.labels)
        photographs, usable = (
            np.bincount(codes, minlength=size).tolist()
            for codes in (split.codes, split.codes[self.usable])
        )
        people, usable_people = split.members.counts(), split.members.counts(self.usable)
        groups = list(map(Group, split.labels, people, photographs, usable, usable_people))
        comparisons = {}
        for column, overall, _ in (*self.keys, *self.qualities) if groups else ():
            if column.name in (*self.key_names, *KEY_QUALITIES):
                means = split.members.means(self.values(column.name))[:size]
                boxes = [overall, *map(Box.of, means)]
                comparisons[column.name] = Comparison(column, boxes, Axis.around(boxes))
        return Breakdown(name, split.pooled, groups, comparisons)

    def repeatability(self) -> list[tuple[Column, Repeatability]]:
        """Of each key measure that enough people have twice for one eye."""
        known_eye = known(self.rows["person"]) & known(self.rows["laterality"])
        if self.flow.analysed == self.flow.eye_visits:
            return []
        eyes, found = self.people.eyes, []
        for name, one in repeats_in(self.rows, self.key_names).usable.items():
            there = known_eye & np.isfinite(self.values(name))
            if self.people.are_enough(there & (np.bincount(eyes, there) > 1)[eyes]):
                found.append((self._columns[name], one))
        return found

    @cached_property
    def _flags(self) -> tuple[list[list[str]], Array]:
        coded = pc.dictionary_encode(self.rows["quality_flags"].combine_chunks())
        words = [flags.split(";") for flags in coded.dictionary.to_pylist()]
        return words, coded.indices.fill_null(-1).to_numpy()

    def _count(self, rows: Mask) -> int | None:
        return int(rows.sum()) if self.people.are_enough(rows) or not rows.any() else None

    def _summary(self, name: str) -> Summary | None:
        (means,) = self._everybody.means(self.values(name))
        box = Box.of(means)
        return Summary(self._columns[name], box, histogram(means)) if box else None
