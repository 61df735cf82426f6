"""ROC curves and scores from (2, 256) counts. A score that is undefined is NaN."""

import math

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.imaging.levels import first_vessel_level

# The specificities, in percent, at which Salem and Nandi report sensitivity.
SPECIFICITIES = (95, 90, 85, 80)


def roc(counts: Array) -> tuple[Array, Array]:
    """False and true positive rates from (0, 0) to (1, 1), as the threshold falls."""
    above = np.pad(counts[:, ::-1], ((0, 0), (1, 0))).cumsum(axis=1)
    with np.errstate(invalid="ignore"):
        false_rate, true_rate = above / above[:, -1:]
    return false_rate, true_rate


def auc(counts: Array) -> float:
    """The area under the ROC curve; pixels of one level count as ties."""
    false_rate, true_rate = roc(counts)
    return float(np.trapezoid(true_rate, false_rate))


def sensitivity_at(counts: Array, specificity: float) -> float:
    """The sensitivity at a specificity between 0 and 1, interpolated along the ROC curve."""
    if not counts.sum(axis=1).all():
        return math.nan
    return float(np.interp(1 - specificity, *roc(counts)))


def decision_scores(counts: Array, threshold: float = 0.5) -> dict[str, float]:
    """Dice, accuracy, sensitivity and specificity when vessel means above `threshold`."""
    level = first_vessel_level(threshold)
    true_negative, false_negative = counts[:, :level].sum(axis=1).tolist()
    false_positive, true_positive = counts[:, level:].sum(axis=1).tolist()
    return {
        "dice": _share(2 * true_positive, false_positive + false_negative),
        "accuracy": _share(true_positive + true_negative, false_positive + false_negative),
        "sensitivity": _share(true_positive, false_negative),
        "specificity": _share(true_negative, false_positive),
    }


def scores(counts: Array, threshold: float = 0.5) -> dict[str, float]:
    """`auc`, the `decision_scores`, and `sensitivity_at_95` and the like for `SPECIFICITIES`."""
    along = {f"sensitivity_at_{at}": sensitivity_at(counts, at / 100) for at in SPECIFICITIES}
    return {"auc": auc(counts)} | decision_scores(counts, threshold) | along


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else math.nan
