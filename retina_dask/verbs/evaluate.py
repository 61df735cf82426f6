"""The `evaluate` verb."""

import io
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import DATASET, InputStore, Overwrite, Progress, Workers

if TYPE_CHECKING:
    from retina_dask.evaluation.summary import Evaluation


@verb("score a store against labels", json=True)
def evaluate(
    store: InputStore,
    dataset: Annotated[Location, Option(DATASET, "DATASET", path=True)],
    *,
    roc: Annotated[Location | None, Option("plot the ROC curve", "FILE.png", path=True)] = None,
    overwrite: Overwrite = False,
    allow_training_images: Annotated[
        bool, Option("score images that the model was trained on")
    ] = False,
    workers: Workers = None,
    progress: Progress = True,
) -> "Evaluation":
    """Score a store against the labels of a data set folder or a manifest.

    The maps are those that `export` writes, at the labels' own resolution. Pixels count inside
    the data set's FOV mask, or else the store's. Images that failed, are pending or have no pair
    are named and left out. The model's own training images are refused unless allowed.
    Marked centres and outlined discs score the landmarks that the model finds unaided.
    """
    from retina_dask.cohort.outputs import check_output, write_output
    from retina_dask.evaluation.summary import Evaluation
    from retina_dask.runs.evaluate import pair_up, score_pairs
    from retina_dask.runs.landmark_scoring import LANDMARK_TRUTHS, with_landmarks
    from retina_dask.store.reader import Store

    if roc is not None and not os.fspath(roc).lower().endswith((".png", ".svg", ".pdf")):
        raise UsageError(f"cannot plot to {roc}; give a name that ends in .png, .svg or .pdf")
    store = Store.open(store, "segment", "measure")
    if roc is not None:
        check_output(store, roc, overwrite)
    truths = ("label_path", *LANDMARK_TRUTHS)
    pairs, unpaired_results, unpaired_files = pair_up(store, os.fspath(dataset), truths)
    scored = Evaluation({})
    if labelled := [one for one in pairs if one.files["label_path"]]:
        scored = score_pairs(
            store,
            labelled,
            allow_training_images=allow_training_images,
            workers=workers,
            progress=progress,
        )
    elif roc is not None:
        raise UsageError(f"{dataset} has no vessel labels, and so no ROC curve; leave out --roc")
    scored = with_landmarks(scored, store, pairs, allow_training_images, workers, progress)
    if roc is not None:
        from retina_dask.views.roc import plot_roc

        picture, suffix = io.BytesIO(), os.fspath(roc)[-3:].lower()
        plot_roc(scored).figure.savefig(picture, format=suffix)  # type: ignore[union-attr]
        write_output(store, roc, picture.getvalue(), overwrite)
    return replace(scored, unpaired_results=unpaired_results, unpaired_files=unpaired_files)
