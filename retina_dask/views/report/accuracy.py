"""Agreement with labels, on a sample small enough for any archive."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DamageError, UsageError
from retina_dask.basics.files import Location
from retina_dask.decoding.photographs import load_vessels
from retina_dask.evaluation.scores import roc
from retina_dask.inputs.columns import ROLES
from retina_dask.parallel.workers import map_in_order
from retina_dask.runs.evaluate import Pair, pair_up, score_pairs
from retina_dask.store.columns import OK
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.tables import equal, known
from retina_dask.views.pictures import embedded, error_map
from retina_dask.views.report.examples import showable
from retina_dask.views.report.figures import Figures
from retina_dask.views.report.people import FEWEST

MOST_SCORED = 50
# What `assess_accuracy` reads beyond the figures' own columns.
COLUMNS = ("label_path",)
_FILES = [f"{role}_path" for role in ROLES]


class ErrorMap(NamedTuple):
    rank: str
    number: int
    id: str
    dice: float | None
    picture: str


@dataclass(frozen=True)
class Accuracy:
    """Scores on `sampled` of the `labelled` images, as `Evaluation.to_dict` gives them.

    `seen` of the labelled images trained the model. They are left out unless there is no other.
    `curve` is the pooled ROC curve: false and true positive rates.
    """

    labelled: int
    seen: int
    sampled: int
    scores: dict[str, Any] | None = None
    curve: Sequence[Sequence[float]] = ()
    error_maps: Sequence[ErrorMap] = ()
    fault: str = ""


def assess_accuracy(
    figures: Figures, labels: Location | None, examples: bool, workers: int | None, progress: bool
) -> Accuracy | None:
    """Score against the data set `labels`, or else the rows' own labels; None without either."""
    store, rows = figures.store, figures.rows
    numbers = rows["row_number"].to_numpy()
    if labels is None:
        given, labelled = {}, numbers[equal(rows["status"], OK) & known(rows["label_path"])]
        if not len(labelled):
            return None
    else:
        pairs = pair_up(store, os.fspath(labels))[0]
        given = {one.result.number: one.files for one in pairs if one.result.status == OK}
        labelled = np.array(list(given), int)
    seen = np.isin(labelled, _training_rows(store))
    pool = labelled if seen.all() else labelled[~seen]
    drawn = np.sort(np.random.default_rng(0).permutation(pool)[:MOST_SCORED]).tolist()
    sample = [
        Pair(row, given.get(row.number) or {name: row.values.get(name) for name in _FILES})
        for row in store.table.records_at(drawn, _FILES)
    ]
    found = partial(Accuracy, len(labelled), int(seen.sum()), len(sample))
    try:
        evaluation = score_pairs(
            store, sample, allow_training_images=True, workers=workers, progress=progress
        )
    except DamageError:
        return found(fault="a stored map is damaged; run retina-dask verify")
    except UsageError:
        return found(fault="no finished image has a label that can be read and fits it")

    def places_of(ids: Container[str]) -> Array:
        return np.searchsorted(numbers, [row.number for row, _ in sample if row.id in ids])

    def may_show(ids: Container[str]) -> bool:
        return examples or figures.people.are_enough(places_of(ids))

    if not may_show(evaluation.image_counts):
        return found(fault=f"the labels are of under {FEWEST} people; run retina-dask evaluate")
    parts = {"second_observer": evaluation.observer_counts, "artery_vein": evaluation.kind_counts}
    scores = evaluation.to_dict() | {part: None for part in parts if not may_show(parts[part])}
    scored = [one for one in sample if one.result.id in evaluation.image_counts]
    places = places_of(evaluation.image_counts)
    curve = np.column_stack(roc(evaluation.counts)).tolist() if evaluation.auc else []
    shown = [scored[n] for n in np.flatnonzero(showable(figures)[places])] if examples else []
    return found(scores, curve, _error_maps(store, shown, scores, workers))


def _training_rows(store: Store) -> Array:
    trained_on = pa.array(store.info.model.trained_on if store.info.model else (), pa.string())
    blocks = store.table.blocks(["row_number", "checksum"])
    found = (rows["row_number"].filter(pc.is_in(rows["checksum"], trained_on)) for rows in blocks)
    return np.concatenate([numbers.to_numpy() for numbers in found])


def _error_maps(
    store: Store, pairs: list[Pair], scores: dict[str, Any], workers: int | None
) -> list[ErrorMap]:
    dice = {image["id"]: image.get("dice") for image in scores["per_image"]}
    ranked = sorted(pairs, key=lambda one: dice[one.result.id] or 0)
    ranks = {len(ranked) - 1: "Highest Dice", 0: "Lowest Dice"} if len(ranked) > 1 else {}
    if ranked:
        ranks.setdefault(len(ranked) // 2, "Median Dice" if ranks else "Error map")
    shown = {ranks[rank]: ranked[rank] for rank in sorted(ranks)}
    pictures = map_in_order(partial(_draw, store), list(shown.values()), "report", workers=workers)
    return [
        ErrorMap(rank, row.number, row.id, dice[row.id], picture)
        for (rank, (row, _)), picture in zip(shown.items(), pictures, strict=True)
    ]


def _draw(store: Store, one: Pair) -> str:
    maps = Maps(store, one.result, corrected=False)
    shape = (maps.placement.height, maps.placement.width)
    label = load_vessels(one.files["label_path"], shape, one.result.path).mask
    on_grid = maps.placement.region_to_grid(label)
    return embedded(error_map(maps.vessels.mask, on_grid, maps.fov), "png")
