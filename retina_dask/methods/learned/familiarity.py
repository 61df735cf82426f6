"""How unlike the training photographs a photograph is, to the network."""

import numpy as np

from retina_dask.basics.arrays import Array, Floats

_NEIGHBOURS = 3
# A channel that hardly varies over the training photographs must not decide alone.
_LEAST_SPREAD = 0.25


class Unfamiliarity:
    """The mean distance from a summary to the nearest of the training `summaries`.

    The unit is the median of that distance from one training photograph to the others.
    """

    def __init__(self, summaries: Array) -> None:
        known = _roots(summaries)
        spread = known.std(axis=0)
        self._scale = np.maximum(spread, _LEAST_SPREAD * spread.mean() + 1e-6)
        self._known = known / self._scale
        others = [self._distance(one, skip=1) for one in self._known[:: len(known) // 200 + 1]]
        self._unit = float(np.median(others))

    def __call__(self, summary: Floats) -> float | None:
        """None if the model has seen only one photograph, which gives no unit."""
        return self._distance(_roots(summary) / self._scale) / self._unit if self._unit else None

    def _distance(self, point: Array, skip: int = 0) -> float:
        nearest = np.sort(np.linalg.norm(self._known - point, axis=1))[skip : skip + _NEIGHBOURS]
        return float(nearest.sum() / max(len(nearest), 1))


def _roots(summaries: Array) -> Array:
    """Mean activations are skewed like counts, and their roots are not."""
    return np.sqrt(np.maximum(summaries, 0, dtype=np.float32))
