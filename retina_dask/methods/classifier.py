"""The papers' classifier: standardised features, optionally selected, and a kNN vote among them."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.knn.search import PROBES, CellVote
from retina_dask.knn.selection import Selection
from retina_dask.methods.protocol import Corpus, Count, Parameters, Samples
from retina_dask.methods.selecting import rank_features


class VoteSettings(Parameters, frozen=True, kw_only=True):
    """`probes` is how many cells of 64 samples the fast search looks at for each query.

    With `select`, the method's features are only candidates for forward selection.
    """

    k: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 101
    probes: Count = PROBES
    select: Selection | None = None


def learn(
    corpus: Corpus, samples: Samples, settings: VoteSettings, prefix: str = ""
) -> dict[str, Array]:
    """The arrays of a `Classifier`, with names that start with `prefix`."""
    if settings.k > len(samples.labels):
        raise UsageError(
            f"k is {settings.k} with {len(samples.labels)} training samples; lower k or add images"
        )
    columns, record = list(range(len(samples.mean))), {}
    if settings.select is not None:
        ranking = rank_features(corpus, samples, settings.k, settings.select, settings.seed)
        columns, record = list(ranking.best), ranking.arrays(prefix)
    arrays = {
        "columns": np.array(columns, np.int32),
        "points": np.ascontiguousarray(samples.features[:, columns]),
        "labels": samples.labels.astype(np.float32),
        "image": samples.image.astype(np.int32),
        "mean": samples.mean[columns],
        "scale": samples.scale[columns],
    }
    return {prefix + name: array for name, array in arrays.items()} | record


class Classifier:
    """The vessel probability n / k of rows that hold the features in `names`.

    `candidates` names the columns of the samples that `learn` was given.
    """

    def __init__(
        self,
        arrays: Mapping[str, Array],
        candidates: Sequence[str],
        settings: VoteSettings,
        prefix: str = "",
    ) -> None:
        self.names = kept_names(arrays, candidates, prefix)
        points, labels, image, self._mean, self._scale = (
            arrays[prefix + name] for name in ("points", "labels", "image", "mean", "scale")
        )
        self._vote = CellVote(points, labels, settings.k, image, settings.probes)

    def __call__(self, rows: Floats, exact: bool = False, without_image: int = -1) -> Floats:
        """Vote for each row, leaving out the samples of one training image if it is given."""
        standardised: Array = (rows - self._mean) / self._scale
        return self._vote(standardised, exact=exact, skip=without_image)


def kept_names(
    arrays: Mapping[str, Array], candidates: Sequence[str], prefix: str = ""
) -> tuple[str, ...]:
    """The candidates that `learn` kept."""
    return tuple(candidates[column] for column in arrays[prefix + "columns"])


def check_names(key: str, names: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a list of features that is empty, repeats one, or has one that is not `known`."""
    if not names or len(set(names) & set(known)) != len(names):
        raise ValueError(f"`{key}` is {list(names)}; list, once each, any of {', '.join(known)}")
