"""Sequential forward selection of features, by leave-one-image-out Az (Staal et al. 2004)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import PROBES, CellVote

Subset: TypeAlias = tuple[int, ...]
Each: TypeAlias = Callable[[Callable[[Subset], float], Iterable[Subset]], Iterable[float]]

_EVERY_ROW = slice(None)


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


def left_out_counts(
    points: Floats,
    labels: Array,
    image: Array,
    k: int,
    rows: Array | slice = _EVERY_ROW,
    probes: int = PROBES,
) -> Array:
    """For each image, the (2, 256) counts of its `rows`, voted on by the other images' points."""
    own, vessel = image[rows], labels[rows] > 0.5
    levels = to_levels(CellVote(points, labels, k, image, probes)(points[rows], skip=own))
    return np.array([count_levels(levels, vessel, own == one) for one in np.unique(own)])


def mean_auc(counts: Iterable[Array]) -> float:
    """The mean of each image's Az. An image with one class only has none, and is passed over."""
    return float(np.nanmean([auc(one) for one in counts]))


def forward_selection(
    features: Floats,
    labels: Array,
    image: Array,
    k: int,
    selection: Selection,
    seed: int = 0,
    each: Each = map,
) -> Ranking:
    """Add, step by step, the column of standardised `features` that raises Az most.

    `image` numbers each row's image. `each` maps the criterion over one step's candidates.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(labels))[: selection.queries])
    vessel = labels[rows] > 0.5
    if len(np.intersect1d(image[rows][vessel], image[rows][~vessel])) < 2:
        raise UsageError(
            "feature selection leaves one image out at a time; "
            "give at least two images that show both vessel and background"
        )
    criterion = partial(_criterion, features, labels, image, k, rows)
    everything = tuple(range(features.shape[1]))
    order: Subset = ()
    best_az = []
    for _ in everything[: selection.steps]:
        candidates = [(*order, column) for column in everything if column not in order]
        az = list(each(criterion, candidates))
        order = candidates[int(np.argmax(az))]
        best_az.append(max(az))
    return Ranking(order, tuple(best_az), criterion(everything))


def _criterion(
    features: Floats, labels: Array, image: Array, k: int, rows: Array, columns: Subset
) -> float:
    return mean_auc(left_out_counts(features[:, columns], labels, image, k, rows))
