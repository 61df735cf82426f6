"""The `evaluate` verb."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.photographs import load_mask, load_vessels
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.kinds import count_kinds
from retina_dask.evaluation.pairing import Named, pair
from retina_dask.evaluation.summary import Evaluation, some_of
from retina_dask.inputs.listing import list_labelled
from retina_dask.parallel.clusters import reading
from retina_dask.parallel.workers import progress_bar, run_tasks
from retina_dask.store import maps
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.store.records import RECORD_COLUMNS, Record, records_of


class Pair(NamedTuple):
    """A store's row, and the data set's row for the same photograph."""

    result: Record
    files: Mapping[str, Any]


class _Counts(NamedTuple):
    levels: Array
    second: Array | None
    kinds: Array | None


def score_pairs(
    store: Store,
    pairs: Sequence[Pair],
    *,
    allow_training_images: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> Evaluation:
    """Score some of the pairs that `pair_up` gives."""
    ready = [one for one in pairs if one.result.status == OK]
    not_scored = {
        row.id: ": ".join(filter(None, (row.status, row.values.get("reason"))))
        for row, _ in pairs
        if row.status != OK
    }
    trained_on = set(store.info.model.trained_on if store.info.model else ())
    seen = tuple(row.id for row, _ in ready if row.checksum in trained_on)
    if seen and not allow_training_images:
        raise UsageError(
            f"the model was trained on {len(seen)} of these images ({some_of(seen, 3)}); "
            "score other images, or pass --allow-training-images"
        )

    counted: dict[str, _Counts] = {}
    with (
        reading(len(ready), workers, progress),
        progress_bar(len(ready), "evaluate", progress) as bar,
    ):
        for one, outcome in run_tasks(partial(_count, store), ready, "evaluate", workers=workers):
            if isinstance(outcome, str):
                not_scored[one.result.id] = outcome
            else:
                counted[one.result.id] = outcome
            bar.update()
    ids = [row.id for row, _ in pairs]
    not_scored = {id_: not_scored[id_] for id_ in ids if id_ in not_scored}
    if not counted:
        reasons = some_of((f"{id_} ({why})" for id_, why in not_scored.items()), 3)
        raise UsageError(f"no image could be scored: {reasons}; mend these, or finish the run")
    return Evaluation(
        image_counts={id_: counted[id_].levels for id_ in ids if id_ in counted},
        threshold=maps.threshold_of(store),
        soft=store.info.kind == "segment" and maps.has_probabilities(store),
        observer_counts={id_: c.second for id_, c in counted.items() if c.second is not None},
        kind_counts={id_: c.kinds for id_, c in counted.items() if c.kinds is not None},
        not_scored=not_scored,
        training_images=seen,
    )


def pair_up(
    store: Store, dataset: str, truths: Sequence[str] = ("label_path",)
) -> tuple[list[Pair], tuple[str, ...], tuple[str, ...]]:
    """The pairs in the store's order, then what is left over in the store and in the data set."""
    listing = list_labelled(dataset, truths)
    labelled = listing.table.to_pylist()
    table = store.table.read([*RECORD_COLUMNS, "reason"])
    results = list(map(Named, table["id"].to_pylist(), table["path"].fill_null("").to_pylist()))
    found = pair(results, [Named(row["id"], row["path"]) for row in labelled])
    if not found:
        raise UsageError(
            f"no image in the store ({some_of((image.id for image in results), 2)}) pairs with one "
            f"in {dataset} ({some_of((row['id'] for row in labelled), 2)}); "
            "give the data set that was segmented"
        )
    rows, used = records_of(table.take(list(found))), set(found.values())
    return (
        [Pair(row, labelled[index]) for row, index in zip(rows, found.values(), strict=True)],
        tuple(image.id for index, image in enumerate(results) if index not in found),
        (*listing.unpaired, *(row["id"] for n, row in enumerate(labelled) if n not in used)),
    )


def _count(store: Store, one: Pair) -> _Counts | str:
    """The counts of the map, of any second observer and of any kinds, or why there are none."""
    row, files = one
    found = maps.Maps(store, row, corrected=False)
    shape = (found.placement.height, found.placement.width)
    paths = [files[f"{role}_path"] for role in ("label", "second_label", "artery_vein")]
    try:
        drawn = {path: load_vessels(path, shape, row.path) for path in dict.fromkeys(paths) if path}
        fov = load_mask(files["fov_path"], shape, row.path) if files["fov_path"] else None
    except ImageError as error:
        return str(error)
    except OSError as error:
        return f"label or mask cannot be read: {error}"
    fov = found.fov_on_photograph if fov is None else fov
    if not fov.any():
        return f"empty field of view: {files['fov_path']}"
    for path, vessels in drawn.items():
        if not (vessels.mask & fov).any():
            return f"blank label: {path} marks no vessel in the field of view"
    label, second, kinds = drawn[paths[0]], drawn.get(paths[1]), drawn.get(paths[2])
    if kinds and not kinds.artery.any():
        return f"no arteries and veins: {paths[2]} is not drawn in red and blue"
    kinds = kinds or label
    return _Counts(
        count_levels(found.levels_on_photograph, label.mask, fov),
        count_levels(second.mask * np.uint8(255), label.mask, fov) if second else None,
        count_kinds(kinds, found.on_photograph, fov)
        if found.has_kinds and kinds.artery.any()
        else None,
    )
