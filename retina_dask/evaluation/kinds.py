"""How well arteries are told from veins, from counts that add across images."""

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.imaging.artery_vein import Vessels

# The rows and columns of the counts.
BACKGROUND, UNKNOWN, ARTERY, VEIN, CROSSING = range(5)


def count_kinds(truth: Vessels, found: Vessels, fov: Mask) -> Array:
    """(5, 5) counts of the pixels in `fov`: the label's kind by row, and the map's by column."""
    marked = fov & (truth.mask | found.mask)
    rows, columns = (
        mask[marked] * (1 + artery[marked] + 2 * vein[marked])
        for mask, artery, vein in (truth, found)
    )
    counts = np.bincount(5 * rows + columns, minlength=25).reshape(5, 5)
    counts[BACKGROUND, BACKGROUND] = np.count_nonzero(fov) - len(rows)
    return counts


def kind_scores(counts: Array) -> dict[str, float | None]:
    """`accuracy`, `artery_dice` and `vein_dice`; None where there is nothing to score.

    Accuracy is over pixels labelled as just one kind that were found as vessel, and only that
    kind alone is right. For Dice a crossing is both, and vessels of unknown kind are left out.
    """
    known = counts * (np.arange(5) != UNKNOWN)[:, None]

    def dice(kind: int) -> float | None:
        either = [kind, CROSSING]
        return _share(
            2 * known[either][:, either].sum(), known[either].sum() + known[:, either].sum()
        )

    right = counts[ARTERY, ARTERY] + counts[VEIN, VEIN]
    return {
        "accuracy": _share(right, counts[[ARTERY, VEIN], UNKNOWN:].sum()),
        "artery_dice": dice(ARTERY),
        "vein_dice": dice(VEIN),
    }


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
