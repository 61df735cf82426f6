"""The part of `evaluate` that scores the disc and the fovea."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from retina_dask.basics.errors import ImageError, Unavailable, UsageError
from retina_dask.decoding.photographs import load_mask
from retina_dask.decoding.sources import patiently
from retina_dask.evaluation.landmarks import Scores, landmark_scores
from retina_dask.evaluation.summary import Evaluation, some_of
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.methods.model import Model
from retina_dask.parallel.workers import map_in_order
from retina_dask.runs.evaluate import Pair
from retina_dask.stages.case import Case
from retina_dask.store.columns import OK
from retina_dask.store.models import landmark_model
from retina_dask.store.reader import Store

LANDMARK_TRUTHS = ("stated_disc_x", "stated_fovea_x", "disc_path")


def with_landmarks(
    scored: Evaluation,
    store: Store,
    pairs: Sequence[Pair],
    allow_training_images: bool,
    workers: int | None,
    progress: bool,
) -> Evaluation:
    """Add the scores of the pairs that have marked centres or an outlined disc."""
    marked = [one for one in pairs if any(one.files[name] is not None for name in LANDMARK_TRUTHS)]
    if not marked or (scored.image_counts and not store.info.settings.measures):
        return scored
    if not store.info.settings.measures:
        raise UsageError("this store has no landmarks; run `segment` again without --no-measures")
    model = landmark_model(store) if store.info.kind == "segment" else None
    trained_on = set(model.trained_on if model else ())
    seen = [row.id for row, _ in marked if row.checksum in trained_on]
    if seen and not allow_training_images:
        raise UsageError(
            f"the landmarks model was trained on {len(seen)} of these images ({some_of(seen, 3)}); "
            "score other images, or pass --allow-training-images"
        )
    columns = [column.name for column in store.info.declared]
    records = {r.number: r for r in store.table.records_at([r.number for r, _ in marked], columns)}
    whole = [Pair(records[row.number], files) for row, files in marked]
    outcomes = map_in_order(partial(_score, store, model), whole, "landmarks", progress, workers)
    by_id = {row.id: outcome for (row, _), outcome in zip(marked, outcomes, strict=True)}
    faults = {id_: why for id_, why in by_id.items() if isinstance(why, str)}
    if len(faults) == len(by_id) and not scored.image_counts:
        reasons = some_of((f"{id_} ({why})" for id_, why in faults.items()), 3)
        raise UsageError(f"no image could be scored: {reasons}; mend these, or finish the run")
    return replace(
        scored,
        landmark_scores={id_: one for id_, one in by_id.items() if not isinstance(one, str)},
        not_scored=faults | dict(scored.not_scored),
        training_images=tuple(dict.fromkeys([*scored.training_images, *seen])),
    )


def _score(store: Store, model: Model | None, one: Pair) -> Scores | str:
    """One image's scores, or why it has none."""
    row, files = one
    if row.status != OK:
        return ": ".join(filter(None, (row.status, row.values.get("reason"))))
    case = Case(store, row, operator.call)
    shape, url = (case.placement.height, case.placement.width), files["disc_path"]
    try:
        outlined = patiently(load_mask, url, shape, row.path) if url else None
        found = _unaided(case, model) if model else Landmarks.of_row(row.values)
    except (ImageError, Unavailable) as error:
        return f"landmarks: {error}"
    return landmark_scores(found, Landmarks.of_row(files, "stated_"), outlined)


def _unaided(case: Case, model: Model) -> Landmarks:
    """The model's own landmarks. `segment` takes a manifest's, which may be the very truth."""
    sources = {case.row.get("disc_source"), case.row.get("fovea_source")} - {None, "image"}
    looked = "no_photograph" not in case.row.get("landmarks_reason", "")
    if (
        "landmarks" in case.record.stages
        and looked
        and not sources
        and "disc" not in case.record.corrections
    ):
        return Landmarks.of_row(case.row)
    from retina_dask.methods.landmarks.finder import finder_of

    return finder_of(model).find(case.image).landmarks.on_photograph(case.placement)
