"""The ROC plot of an evaluation."""

from typing import TYPE_CHECKING

from retina_dask.evaluation.scores import decision_scores, roc
from retina_dask.evaluation.summary import Evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 100
_BLUE, _ORANGE = "#0072B2", "#D55E00"


def plot_roc(evaluation: Evaluation, ax: "Axes | None" = None) -> "Axes":
    """Draw the pooled curve over each image's, with the threshold's point and the second observer.

    Without `ax` the plot is on a new figure that needs no display: save it with
    `plot_roc(evaluation).figure.savefig("roc.png")`.
    """
    from matplotlib.figure import Figure

    ax = ax or Figure(figsize=(5, 5), dpi=150, layout="constrained").add_subplot()
    images = list(evaluation.image_counts.values())
    if evaluation.auc is not None:
        for index, counts in enumerate(images if 1 < len(images) <= _MOST_CURVES else []):
            ax.plot(*roc(counts), color="0.8", linewidth=0.6, label=None if index else "Each image")
        ax.plot(*roc(evaluation.counts), color=_BLUE, label=f"Pooled, AUC {evaluation.auc:.4f}")
    chosen = decision_scores(evaluation.counts, evaluation.threshold)
    for name, point, marker, colour in (
        (f"Threshold {evaluation.threshold:.3g}", chosen, "o", _BLUE),
        ("Second observer", evaluation.second_observer, "D", _ORANGE),
    ):
        if point and None not in (point["specificity"], point["sensitivity"]):
            label = f"{name}, Dice {point['dice']:.3f}"
            ax.plot(
                1 - point["specificity"], point["sensitivity"], marker, color=colour, label=label
            )
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    ax.set(xlabel="False positive rate (1 - specificity)", ylabel="Sensitivity")
    ax.set_title(f"{len(images):,} image{'s' * (len(images) > 1)}, inside the field of view")
    ax.grid(color="0.93")
    ax.legend(loc="lower right")
    return ax
