"""Counting people, so that no figure describes fewer than five."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from retina_dask.basics.arrays import Array, Mask
from retina_dask.cohort.rule import EYE, group_numbers
from retina_dask.store.tables import known

FEWEST = 5


@dataclass(frozen=True)
class People:
    """Each row's person, and its eye at its visit, as numbers. Only `counted` rows add people."""

    codes: Array
    eyes: Array
    counted: Mask

    @classmethod
    def of(cls, rows: pa.Table) -> "People":
        """A photograph of no known person is taken for a person, but a copy of it is not."""
        codes, unnamed = group_numbers(rows, ["person"]), ~known(rows["person"])
        codes[unnamed] = codes.max(initial=0) + 1 + np.arange(unnamed.sum())
        return cls(codes, group_numbers(rows, EYE), ~known(rows["duplicate_of"]))

    @cached_property
    def size(self) -> int:
        return int(self.codes.max(initial=0)) + 1

    def count(self, rows: Mask | Array) -> int:
        seen = np.zeros(self.size, bool)
        seen[self.codes[rows][self.counted[rows]]] = True
        return int(seen.sum())

    def are_enough(self, rows: Mask | Array) -> bool:
        return self.count(rows) >= FEWEST


class Members:
    """Each person once in each group that they have a photograph in, one group after another."""

    def __init__(self, people: People, groups: Array, group_count: int) -> None:
        pairs, self._of_row = np.unique(groups * people.size + people.codes, return_inverse=True)
        self._size, self._people = len(pairs), people
        self._starts = np.searchsorted(pairs, people.size * np.arange(1, group_count))

    def counts(self, rows: Mask | bool = True) -> list[int]:
        """How many people each group has among some rows."""
        seen = np.zeros(self._size, bool)
        seen[self._of_row[rows & self._people.counted]] = True
        return [int(part.sum()) for part in np.split(seen, self._starts)]

    def means(self, values: Array) -> list[Array]:
        """For each group, its people's means over their eyes, rising. NaN is left out."""
        eye_of_row, member_of_eye = self._eyes
        means = _means(member_of_eye, _means(eye_of_row, values), self._size)
        return [np.sort(part[~np.isnan(part)]) for part in np.split(means, self._starts)]

    @cached_property
    def _eyes(self) -> tuple[Array, Array]:
        size = len(self._of_row)
        pairs, of_row = np.unique(self._of_row * size + self._people.eyes, return_inverse=True)
        return of_row, pairs // size


def _means(owners: Array, values: Array, size: int = 0) -> Array:
    there = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(owners, np.where(there, values, 0), size) / np.bincount(
            owners, there, size
        )
