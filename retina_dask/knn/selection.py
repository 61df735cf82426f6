"""Sequential forward selection of features (Staal et al. 2004)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array

Subset: TypeAlias = tuple[int, ...]
Each: TypeAlias = Callable[[Callable[[Subset], float], Iterable[Subset]], Iterable[float]]


class Selection(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Each subset is scored on the same `queries` rows; `steps` stops before the last feature."""

    queries: Annotated[int, msgspec.Meta(ge=100)] = 40_000
    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None


@dataclass(frozen=True)
class Ranking:
    """Columns in the `order` of their addition, the `az` after each, and that of all columns."""

    order: Subset
    az: tuple[float, ...]
    az_of_all: float

    @property
    def best(self) -> Subset:
        """The best prefix: Az may dip and recover, so selection does not stop at a dip."""
        return self.order[: int(np.argmax(self.az)) + 1]

    def arrays(self, prefix: str = "") -> dict[str, Array]:
        """The ranking as named arrays, for a model file."""
        return {
            f"{prefix}selection_order": np.array(self.order, np.int32),
            f"{prefix}selection_az": np.array([*self.az, self.az_of_all]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> "Ranking":
        """The ranking that `arrays` gave, under the same `prefix`."""
        *az, az_of_all = arrays[f"{prefix}selection_az"].tolist()
        return cls(tuple(arrays[f"{prefix}selection_order"].tolist()), tuple(az), az_of_all)


def forward_selection(
    criterion: Callable[[Subset], float], columns: int, steps: int | None, each: Each = map
) -> Ranking:
    """Add, step by step, the one of `columns` features that raises `criterion` most.

    `each` maps the criterion over one step's candidates.
    """
    everything = tuple(range(columns))
    order: Subset = ()
    best_az = []
    for _ in everything[:steps]:
        candidates = [(*order, column) for column in everything if column not in order]
        az = list(each(criterion, candidates))
        order = candidates[int(np.argmax(az))]
        best_az.append(max(az))
    return Ranking(order, tuple(best_az), criterion(everything))
