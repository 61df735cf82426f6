"""Agreement with labels, on a sample small enough for any archive."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from retina_dask.basics.errors import DamageError, UsageError
from retina_dask.basics.files import Location
from retina_dask.decoding.photographs import load_mask
from retina_dask.evaluation.summary import Evaluation
from retina_dask.parallel.workers import map_in_order
from retina_dask.runs.evaluate import Pair, pair_up, score_pairs
from retina_dask.store.columns import OK
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.views.gallery import rows_at
from retina_dask.views.pictures import data_url, embedded, error_map, stored_masks
from retina_dask.views.roc import plot_roc

MOST_SCORED = 50


@dataclass(frozen=True)
class Accuracy:
    """Scores on `sampled` of the `labelled` images, as `Evaluation.to_dict` gives them.

    `seen` of the labelled images trained the model. They are left out unless there is no other.
    `error_maps` holds a rank, the image's scores and its picture.
    """

    labelled: int
    seen: int
    sampled: int
    scores: dict[str, Any] | None = None
    roc: str | None = None
    error_maps: Sequence[tuple[str, dict[str, Any], str]] = ()
    fault: str = ""


def assess_accuracy(
    store: Store, labels: Location | None, workers: int | None, progress: bool
) -> Accuracy | None:
    """Score against the data set `labels`, or else the rows' own labels; None without either."""
    trained_on = set(store.info.model.trained_on if store.info.model else ())
    if labels is None:
        seen = {
            row.number: row.checksum in trained_on
            for row in store.table.records(["label_path"])
            if "label_path" in row.values
        }
        sample = list(map(_with_own_label, rows_at(store, _sample(seen))))
    else:
        pairs = [one for one in pair_up(store, os.fspath(labels))[0] if one.result.status == OK]
        seen = {number: one.result.checksum in trained_on for number, one in enumerate(pairs)}
        sample = [pairs[number] for number in _sample(seen)]
    if not sample and labels is None:
        return None
    found = partial(Accuracy, len(seen), sum(seen.values()), len(sample))
    try:
        evaluation = score_pairs(
            store,
            sample,
            allow_training_images=True,
            workers=workers,
            progress=progress and len(sample) > 1,
        )
    except DamageError:
        return found(fault="a stored map is damaged; run retina-dask verify")
    except UsageError:
        return found(fault="no finished image has a label that can be read and fits it")

    scores = evaluation.to_dict()
    ranked = sorted(scores["per_image"], key=lambda image: image["dice"] or 0)
    ranks = {len(ranked) - 1: "Highest Dice", 0: "Lowest Dice"} if len(ranked) > 1 else {}
    ranks.setdefault(len(ranked) // 2, "Median Dice" if ranks else "Error map")
    by_id = {one.result.id: one for one in sample}
    shown = [by_id[ranked[rank]["id"]] for rank in sorted(ranks)]
    pictures = map_in_order(partial(_draw_errors, store), shown, "report", workers=workers)
    error_maps = [
        (ranks[rank], ranked[rank], picture)
        for rank, picture in zip(sorted(ranks), pictures, strict=True)
    ]
    return found(scores, _roc_picture(evaluation) if evaluation.auc else None, error_maps)


def _sample(seen: dict[int, bool]) -> list[int]:
    """The same random few each time, from the images that the model has not seen if any."""
    pool = [number for number, trained in seen.items() if not trained] or list(seen)
    return sorted(np.random.default_rng(0).permutation(pool)[:MOST_SCORED].tolist())


def _with_own_label(row: Record) -> Pair:
    return Pair(
        row, {n: row.values.get(n) for n in ("label_path", "fov_path", "second_label_path")}
    )


def _draw_errors(store: Store, one: Pair) -> str:
    row = one.result
    placement = Maps(store, row).placement
    label = load_mask(one.files["label_path"], (placement.height, placement.width), row.path)
    mask, fov = stored_masks(store, row)
    on_grid = placement.region_to_grid(label)
    return embedded(error_map(mask, on_grid, fov), "png")


def _roc_picture(evaluation: Evaluation) -> str:
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=(5, 5), dpi=160), io.BytesIO()
    plot_roc(evaluation, figure.add_axes((0.13, 0.11, 0.82, 0.82)))
    figure.savefig(file, format="png", metadata={"Software": None})
    return data_url(file.getvalue(), "png")
